"""Markdown for tests to work on."""

import re

from bot.markdown import escape


def table(header, rows):
    def cell(value):
        return re.sub(
            r"\\.|\|", lambda mark: "\\|" if mark[0] == "|" else mark[0], escape(" ".join(str(value).split()))
        )

    first, *rest = (f"| {' | '.join(map(cell, row))} |" for row in (header, *rows))
    return "\n".join([first, f"| {' | '.join('---' for _ in header)} |", *rest])
