"""Tracing figures, with no model, on the tables and paragraphs of real annual reports.

The data is TAT-QA (Zhu et al., ACL 2021), under CC BY 4.0. It is not part of this project. Download
`dataset_raw/tatqa_dataset_dev.json` from https://github.com/NExTplusplus/TAT-QA, and set TATQA_FILE to its path.

The true figures are its annotators' answers that quote a number from the report. They are read here by a pattern of
the benchmark's own, so a figure that the library overlooks counts as one that it failed to mark.
"""

import json
import os
import random
import re
import time
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from statistics import median

from agents.figures import Evidence, Index
from benchmarks.report import MeasurementError, Report, Row, Target, at_most, table, under

PAGE = "evidence.md"
PAGES, PAGE_CHARS, ANSWER_CHARS, ROUNDS = 100, 12_000, 3_000, 9
URL = "https://example.com/0"
BESIDE = f" ([source]({URL}))"
QUOTED = re.compile(r"(\$?) ?\(?(\d{1,3}(?:,\d{3})+|[1-9]\d*|0)(\.\d+)?\)? ?(%|thousand|million|billion)?")
POWERS = {"": 0, "thousand": 3, "million": 6, "billion": 9}
GERMAN = {"thousand": "Tsd.", "million": "Mio.", "billion": "Mrd."}
SWEDISH = {"thousand": "tusen", "million": "miljoner", "billion": "miljarder"}  # Words that the library does not know.


async def measure():
    if not (path := os.environ.get("TATQA_FILE")):
        raise MeasurementError(
            "Set TATQA_FILE to dataset_raw/tatqa_dataset_dev.json of https://github.com/NExTplusplus/TAT-QA."
        )
    reports = json.loads(Path(path).read_text(encoding="utf-8"))
    texts, rng = [_text(report) for report in reports], random.Random(0)
    cases = [(text, figure) for text, report in zip(texts, reports, strict=True) for figure in _quoted(report, text)]
    long = [(text, figure) for text, figure in cases if len(_digits(figure[1])) >= 3]
    altered = [(text, _written(*_altered(figure, rng))) for text, figure in long for _ in range(5)]
    least = Target("≥ 97", lambda row: row.ours >= 97)
    rows = [Row(f"Marked, of {len(altered):,} with one digit altered", "0.0%", _marked(altered), target=least)]
    for name, write in WRITERS.items():
        true = [(text, write(*figure)) for text, figure in cases]
        rows.append(Row(f"Marked, of {len(true):,} true ones {name}", "0.0%", _marked(true), target=at_most(1)))
    for name in "as quoted", "rounded to 3 digits", "rounded to 2 digits":
        cited = [_is_traced(Index([Evidence("page", URL, text)]), WRITERS[name](*each), BESIDE) for text, each in cases]
        rows.append(Row(f"Traced, of the same {name}, beside a link", "0.0%", 100 * sum(cited) / len(cited)))
    pages = [_page(texts, number, rng) for number in range(PAGES)]
    cold, warm = _times(pages, [figure for _, figure in cases], rng)
    rows.append(Row(f"An answer against {PAGES} new pages, CPU", "ms", cold, target=Target("< 50", under(0.05).met)))
    rows.append(Row("The same again, CPU", "ms", warm))
    return Report(rows, [_chance(pages, [figure for _, figure in cases], rng)])


def _text(report):
    rows = ["| " + " | ".join(row) + " |" for row in report["table"]["table"]]
    return "\n".join([*rows, *(paragraph["text"] for paragraph in report["paragraphs"])])


def _quoted(report, text):
    """(currency, value, unit) of each answer that is a number in the report, years and small counts aside."""
    for question in report["questions"]:
        for answer in question["answer"] if "span" in question["answer_type"] else ():
            found = QUOTED.fullmatch(answer.strip())
            if found and re.search(rf"(?<![\d.,]){re.escape(found[2] + (found[3] or ''))}(?![.,]?\d)", text):
                value = Decimal(found[2].replace(",", "") + (found[3] or ""))
                unit = found[4] or question["scale"].replace("percent", "%")
                if (found[1] or unit or found[3] or value >= 100) and not re.fullmatch(r"(19|20)\d\d", found[0]):
                    yield "" if unit == "%" else found[1], value, unit


def _digits(value):
    return str(value).replace(".", "").lstrip("0")


def _altered(figure, rng):
    currency, value, unit = figure
    digits = list(value.as_tuple().digits)
    at = rng.randrange(len(digits))
    digits[at] = rng.choice([digit for digit in range(0 if at else 1, 10) if digit != digits[at]])
    return currency, Decimal((0, digits, value.as_tuple().exponent)), unit


def _written(currency, value, unit):
    return f"{currency}{value:,f}{' ' * (unit in GERMAN)}{unit}"


def _round(value, digits):
    if len(_digits(value)) <= digits:
        return value
    return value.quantize(Decimal(1).scaleb(value.adjusted() + 1 - digits), ROUND_HALF_UP)


def _rescaled(currency, value, unit, digits=3):
    """12,437 thousand as 12.4 million, and 12.4% as 0.124."""
    if unit == "%":
        return "", value.scaleb(-2), ""
    value = value.scaleb(POWERS[unit])
    unit = max((name for name in POWERS if value >= 10 ** POWERS[name]), key=POWERS.get, default="")
    return currency, _round(value.scaleb(-POWERS[unit]), digits), unit


def _translated(currency, value, unit, words, group):
    spelt = f"{value:,f}".translate({ord(","): group, ord("."): ","})
    return " ".join(filter(None, [spelt, words.get(unit, unit), currency]))


WRITERS = {
    "as quoted": _written,
    "rounded to 3 digits": lambda currency, value, unit: _written(currency, _round(value, 3), unit),
    "rounded to 2 digits": lambda currency, value, unit: _written(currency, _round(value, 2), unit),
    "rescaled, to 3 digits": lambda *figure: _written(*_rescaled(*figure)),
    "rescaled, to 2 digits": lambda *figure: _written(*_rescaled(*figure, digits=2)),
    "in German": lambda *figure: _translated(*figure, GERMAN, "."),
    "rescaled, in German": lambda *figure: _translated(*_rescaled(*figure), GERMAN, "."),
    "rescaled, in Swedish": lambda *figure: _translated(*_rescaled(*figure), SWEDISH, "\u00a0"),
}


def _traces(index, figure, link="", after=""):
    return index.trace(f"It came to {figure} that year{link}.\n\n{after}")


def _is_marked(index, figure):
    return any(not trace.match for trace in _traces(index, figure))


def _is_traced(index, figure, *links):
    return all(trace.match and not trace.match.loose for trace in _traces(index, figure, *links))


def _marked(cases):
    return 100 * sum(_is_marked(Index([Evidence("page", "", text)]), figure) for text, figure in cases) / len(cases)


def _page(texts, number, rng):
    text = "\n\n".join(rng.sample(texts, 20))[:PAGE_CHARS]
    return Evidence("page", f"https://example.com/{number}", text)


def _times(pages, figures, rng):
    """The answer has no links, and one figure in five is altered, so every page is searched."""
    cold, warm = [], []
    for round_ in range(ROUNDS):
        answer = ""
        while len(answer) < ANSWER_CHARS:
            figure = rng.choice(figures)
            figure = _altered(figure, rng) if rng.random() < 0.2 else _rescaled(*figure)
            answer += f"The company reported {_written(*figure)} for that part of its business. "
        unseen = [Evidence(page.kind, page.ref, f"{page.text}{' ' * (round_ + 1)}") for page in pages]
        for times in cold, warm:
            began = time.process_time()
            Index(unseen).trace(answer)
            times.append(time.process_time() - began)
    return median(cold), median(warm)


def _chance(pages, figures, rng, tries=300):
    """How often an invented figure is traced. It has a true one's size and unit, and random digits."""
    rows, every = [], Index(pages)
    searches = {
        "Beside a link": (every, BESIDE),
        "Ten pages cited elsewhere": (every, "", " ".join(page.ref for page in pages[:10])),
        "No link, 10 pages": (Index(pages[:10]),),
        "No link, 100 pages": (every,),
    }
    for digits in range(2, 7):
        invented = []
        for currency, value, unit in rng.choices(figures, k=tries):
            random_digits = Decimal(rng.randrange(10 ** (digits - 2), 10 ** (digits - 1)) * 10 + rng.randint(1, 9))
            invented.append(_written(currency, random_digits.scaleb(value.adjusted() + 1 - digits), unit))
        traced = [sum(_is_traced(index, each, *links) for each in invented) for index, *links in searches.values()]
        rows.append([digits, *(f"{count / tries:.0%}" for count in traced)])
    return table(["Traced by chance: digits of an invented figure", *searches], rows)
