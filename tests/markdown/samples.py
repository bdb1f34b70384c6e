"""Seeded random Markdown, and a full CommonMark parser to judge results by."""

import random
import re

from markdown_it import MarkdownIt

from bot.markdown import escape

COMMONMARK = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])

SCRAPS = [
    *'[]()<>`*_!|\\"#-:.,&~ \n\n ',
    *["](", "![", "``", "```", "\n```\n", "\n~~~\n", "\n\n", "\n> ", "\n- ", "\n    ", "\r\n", "\n1. ", "]: ", "[1]"],
    *["word", "ht", "tp://", "www", "中文", "。", "\n|a|b|\n|-|-|\n", "&amp;", "<@U1>", "👍🏽"],
    *["https://a.org/x", "HTTP://b.org", "www.c.org", "[label](https://d.org)", "<https://e.org|f>", "mailto:g@h.org"],
]


def jumbles(count, scraps=SCRAPS, longest=25):
    """Text that is dense in markup, and mostly malformed."""
    rng = random.Random(count)
    return ["".join(rng.choices(scraps, k=rng.randint(1, longest))) for _ in range(count)]


def document(rng):
    """A well-formed answer whose words are w0, w1, w2 and so on. Headers and links have other names."""
    numbers = iter(range(1_000_000))

    def words(most):
        return " ".join(f"w{next(numbers)}" for _ in range(rng.randint(1, most)))

    def lines(make):
        return "".join(make() + "\n" for _ in range(rng.randint(1, 15)))

    kinds = [
        lambda: f"## {words(3)}\n",
        lambda: f"{words(40)}. [see this](https://a.org/page) {words(9)} `{words(3)}` **{words(3)}**. {words(30)}\n",
        lambda: lines(lambda: f"- {words(8)}"),
        lambda: "```python\n" + lines(lambda: "    " + words(6)) + "```\n",
        lambda: f"1. {words(3)}\n   - {words(3)}\n     ~~~\n" + lines(lambda: "     " + words(4)) + "     ~~~\n",
        lambda: "| name | 値 |\n|---|--:|\n" + lines(lambda: f"| {words(3)} | {words(2)} |"),
        lambda: "> | name | 値 |\n> |---|---|\n" + lines(lambda: f"> | {words(2)} | {words(1)} |"),
    ]
    return "\n".join(rng.choice(kinds)() for _ in range(rng.randint(1, 8)))


def tokens(text, *types):
    """The tokens of these types, at any depth."""

    def walk(found):
        for token in found:
            yield token
            yield from walk(token.children or [])

    return [token for token in walk(COMMONMARK.parse(text)) if token.type in types]


def shown(text):
    """The characters that a reader sees outside code, without white space."""
    return "".join("".join(token.content for token in tokens(text, "text")).split())


def table(header, rows):
    def cell(value):
        return re.sub(
            r"\\.|\|", lambda mark: "\\|" if mark[0] == "|" else mark[0], escape(" ".join(str(value).split()))
        )

    first, *rest = (f"| {' | '.join(map(cell, row))} |" for row in (header, *rows))
    return "\n".join([first, f"| {' | '.join('---' for _ in header)} |", *rest])
