import random
from decimal import ROUND_HALF_UP, Decimal

import pytest
from markdown_it import MarkdownIt

from agents.figures import Evidence, Index, find_figures, mark, without_marked

LOCALES = [(",", "."), (".", ","), ("\u202f", ","), (" ", ","), ("'", "."), ("’", ".")]
DIGITS = ["0123456789", "٠١٢٣٤٥٦٧٨٩", "०१२३४५६७८९", "０１２３４５６７８９"]
FRAMES = ["{}", "**{}**", "*up {}*", "**{}人**", "~~{}~~", "_{}_", "[{}](https://a.org)", "({})", "`{}`", "***{}***"]
BLOCKS = ["{} and {}.", "## {} or {}", "- {}\n  - {}", "> {}\n> {}", "| a | b |\n|---|---|\n| {} | {} |"]
PIECES = [*"0123456789" * 3, *".,'-–+%$€()[]*_`|#e万億千 \n\r", " million", "k", " (unverified)", "https://a.org/"]
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def amount(rng):
    return Decimal(rng.randrange(101, 10 ** rng.randint(3, 9))).scaleb(-rng.randint(0, 2))


def spelt(value, rng):
    group, point = rng.choice(LOCALES)
    return f"{value:,f}".translate(str.maketrans(",.0123456789", group + point + rng.choice(DIGITS)))


def traced(figure, source):
    [trace] = Index([Evidence("page", "", f"some {source} or so")]).trace(f"about {figure} then")
    return bool(trace.match)


@pytest.mark.parametrize("seed", range(3))
def test_a_number_reads_back_and_is_traced_in_any_spelling(seed):
    rng = random.Random(seed)
    for _ in range(200):
        value = amount(rng)
        source = "$" + spelt(value, rng)
        [figure] = find_figures(source)
        assert value in figure.number.values, source
        rounded = value.quantize(Decimal(1).scaleb(value.adjusted() - rng.randint(1, 2)), ROUND_HALF_UP)
        assert traced("$" + spelt(rounded, rng), source), (rounded, source)
        assert traced(spelt(value.scaleb(-3).quantize(Decimal("1e-5")), rng) + " thousand", source), source
        assert not traced("$" + spelt(value * 2, rng), source), source


@pytest.mark.parametrize("seed", range(3))
def test_marking_adds_only_marks_and_keeps_the_markdown(seed):
    rng = random.Random(seed)
    for _ in range(100):
        cells = [rng.choice(FRAMES).format(spelt(amount(rng), rng) + rng.choice(["", "%", " million"])) for _ in "ab"]
        text = rng.choice(BLOCKS).format(*cells)
        figures = find_figures(text)
        chosen = [rng.random() < 0.7 for _ in figures]
        marked = mark(text, [figure for figure, choose in zip(figures, chosen, strict=True) if choose])
        assert MARKDOWN.render(marked).replace(" (unverified)", "") == MARKDOWN.render(text), text
        again = find_figures(marked)
        assert [(f.text, f.marked) for f in again] == [(f.text, c) for f, c in zip(figures, chosen, strict=True)], text
        assert mark(marked, [figure for figure in again if figure.marked]) == marked
        assert not any(figure.marked for figure in find_figures(without_marked(marked))), text


@pytest.mark.parametrize("seed", range(3))
def test_any_text_gives_figures_in_order_and_is_marked_once(seed):
    rng = random.Random(seed)
    for _ in range(300):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 25)))
        figures = [trace.figure for trace in Index([Evidence("page", "", text)]).trace(text)]
        assert all(figure.text == text[figure.start : figure.end] for figure in figures), text
        assert [figure.start for figure in figures] == sorted(figure.start for figure in figures), text
        marked = mark(text, figures)
        assert mark(marked, find_figures(marked)) == marked, text
