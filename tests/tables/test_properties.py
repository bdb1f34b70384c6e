"""Seeded random tables, written in random dialects, come back as they were."""

import contextlib
import csv
import io
import random
from datetime import datetime, timedelta

import pytest

from agents.errors import FileError
from tests.tables.samples import pdf, workbook

WORDS = ["Oslo", "Málaga", "NA", "서울", "a, b", "c; d", 'say "hi"', "two\nlines", "x | y", "กรุงเทพ"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y/%m/%d %H:%M"]
MARKS = [(".", ""), (".", ","), (",", "."), (",", " "), (".", "'"), (",", "")]
SEEDS = range(40)


def random_table(chance):
    size = chance.randint(2, 25)
    days = [datetime(2026, 1, 1) + timedelta(chance.randrange(700)) for _ in range(size - 1)]
    return {
        "place": chance.choices(WORDS, k=size),
        "code": ["007"] + [str(chance.randrange(10**20)) for _ in range(size - 1)],
        "day": [datetime(2026, 1, 25), *days],  # The 25th shows which comes first, the day or the month.
        "amount": [chance.randint(-(10 ** chance.randint(2, 9)), 10**8) / 100 for _ in range(size)],
    }


def write(table, chance, total):
    (mark, group), dates, currency = chance.choice(MARKS), chance.choice(DATES), chance.choice(["{}", "${}", "{} €"])
    negative = chance.choice(["-{}", "({})", "{}-", "−{}"])

    def amount(value):
        text = currency.format(f"{abs(value):,.2f}".translate({ord(","): group, ord("."): mark}))
        return negative.format(text) if value < 0 else text

    rows = [[place, code, f"{day:{dates}}", amount(n)] for place, code, day, n in zip(*table.values(), strict=True)]
    for _ in range(chance.randint(0, 2)):
        rows.insert(chance.randint(0, len(rows)), [])
    rows += [["Total", "", "", amount(sum(table["amount"]))]] * total
    writer = csv.writer(
        out := io.StringIO(),
        delimiter=chance.choice(",;\t|"),
        quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=chance.choice(["\n", "\r\n"]),
    )
    titles = [["Report of the year"], []][: chance.randint(0, 2)]
    writer.writerows([*titles, list(table), *rows])
    return out.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"]))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_table_survives_any_dialect(upload, seed):
    chance = random.Random(seed)
    table, total = random_table(chance), chance.random() < 0.5
    file = upload(write(table, chance, total))
    assert file.columns() == table
    assert len(file.warnings) == total


@pytest.mark.parametrize("seed", SEEDS)
def test_any_text_is_read_or_refused_in_words(upload, seed):
    chance = random.Random(seed)
    pieces = [*',,,;;\t\n\n\n"".-/ (){}[]:$%0019a', "Total", "2026", "e5", "NA", "sep=", "1,234", "03/04/26", "#", "²"]
    for name in ("data.csv", "data.csv", "data.txt", "data.json"):
        with contextlib.suppress(FileError):
            file = upload("".join(chance.choices(pieces, k=chance.randint(1, 60))), name)
            for sheet, names in file.report.columns.items():
                assert tuple(file.load(sheet)) == names


@pytest.mark.parametrize(
    ("name", "content"), [("a.xlsx", workbook(S=[["a"], [1]])), ("a.pdf", pdf("Text"))], ids=["xlsx", "pdf"]
)
def test_damage_anywhere_is_survived_or_named(upload, name, content):
    chance = random.Random(name)
    for _ in range(25):
        damaged = bytearray(content)
        damaged[chance.randrange(len(damaged))] ^= 0xFF
        with contextlib.suppress(FileError):
            assert upload(bytes(damaged), name).report.receipt
