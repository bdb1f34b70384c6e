"""Markdown for Slack: without mentions or remote images, and split into parts that each fit one message."""

import re

from bot import markdown
from bot.markdown.blocks import Prose, Table, blocks, cells

PART_CHARACTERS = 10_000  # A message takes 12,000 of Markdown, but a table in it only 10,000.
# Slack makes a block of each heading or rule, and of the text after it. It allows 50 with a table, footer and buttons.
PART_DIVIDERS = 22
TABLE_ROWS, TABLE_COLUMNS = 100, 20  # Slack's limits.

_BREAK = "\u200b"  # A zero-width space.
_MENTION = re.compile(r"<(?=\\?(?:@[UWB][A-Z0-9]|@\w+\\?[|>]|!(?:here|channel|everyone|group|subteam)\b))", re.I)
_BROADCAST = re.compile(r"(?<![^\W_])(?<!/)@(?=(?:here|channel|everyone)(?![^\W_]))", re.I)
_BEFORE_DIVIDER = re.compile(r"^(?= {0,3}(?:#{1,6}[ \t]|[-=*_][-=*_ ]{2,}$))", re.MULTILINE)


def defuse_mentions(text: str) -> str:
    """Plain text that looks the same and notifies nobody."""
    return _BROADCAST.sub("@" + _BREAK, _MENTION.sub("<" + _BREAK, text))


def render(text: str) -> str:
    """Markdown that notifies nobody and shows no remote image.

    Mention tokens are broken in code too: Slack does not say how it reads them there, and an entity would show as
    written. All other code stays exact.
    """
    text = _MENTION.sub("<" + _BREAK, markdown.defuse_images(text))
    return markdown.map_prose(text, defuse_mentions) if _BROADCAST.search(text) else text


def _too_large(table: Table) -> bool:
    return len(table.lines) - 1 > TABLE_ROWS or len(cells(table.lines[0])) > TABLE_COLUMNS


def _sections(text: str) -> list[str]:
    """Runs of text with few enough headings and rules. A table that Slack would refuse becomes aligned code."""
    sections: list[list[str]] = [[]]
    dividers = 0
    for block in blocks(text):
        if not isinstance(block, Prose):
            too_large = isinstance(block, Table) and _too_large(block)
            sections[-1].append(markdown.align_tables(block.source) if too_large else block.source)
            continue
        first, *rest = _BEFORE_DIVIDER.split(block.source)
        sections[-1].append(first)
        for piece in rest:
            if dividers and dividers % PART_DIVIDERS == 0:
                sections.append([])
            sections[-1].append(piece)
            dividers += 1
    return ["".join(section) for section in sections]


def split(text: str) -> list[str]:
    """Slack takes one table in a message."""
    return [
        part
        for section in _sections(text)
        for part in markdown.split(section, PART_CHARACTERS, render=render, one_table=True)
    ]
