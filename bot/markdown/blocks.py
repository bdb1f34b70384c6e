"""Cuts Markdown into prose, fenced code and tables, by markdown-it's block rules."""

import re
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

PIPE = re.compile(r"(?<!\\)\|")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

# markdown-it reads ahead over every line that might continue a quote without its ">", once for each quote.
_MAX_UNMARKED_QUOTE_LINES = 4


@dataclass(frozen=True)
class Prose:
    source: str
    parsed: bool = True  # False between blocks, and past the parser's depth, where we cannot tell what is code.


@dataclass(frozen=True)
class Fence:
    source: str
    lead: str  # The indentation, or the list and quote markers, before the opening marker.
    marker: str
    info: str
    content: str  # Without indentation or quote markers.
    closed: bool


@dataclass(frozen=True)
class Table:
    source: str
    lead: str
    lines: tuple[str, ...]  # The header, the rule under it, then the rows.


Block = Prose | Fence | Table


def blocks(text: str) -> list[Block]:
    """The blocks in order. Their sources concatenate to the text."""
    if "`" not in text and "~~~" not in text and not may_have_table(text):
        return [Prose(text)]
    lines = _LINE.findall(text)
    found: list[Block] = []
    done = 0
    # The parser gets a last line end, so that every line of a fence's content has one.
    for token in _parser().parse(text if text.endswith(("\n", "\r")) else text + "\n"):
        if token.map and token.type in ("inline", "code_block", "fence", "table"):
            first, last = token.map
            if done < first:
                found.append(Prose("".join(lines[done:first]), parsed=False))
            found.append(_block(token, lines[first:last]))
            done = last
    if done < len(lines):
        found.append(Prose("".join(lines[done:]), parsed=False))
    return found


def may_have_table(text: str) -> bool:
    return "|" in text and "-" in text


def cells(row: str) -> list[str]:
    """A table row's cells, as Markdown."""
    found = PIPE.split(row)
    inner = found[0 if found[0] else 1 : None if found[-1] else -1]
    return [cell.strip() for cell in inner]


def replaced(block: Fence | Table, text: str) -> str:
    """`text` in the place of a block, lifted out of any list or quote. An item's number or bullet stays."""
    bullet = block.lead.rstrip(" \t>")
    return (f"{bullet}\n" if bullet else "") + text + ("\n" if block.source.endswith(("\n", "\r")) else "")


def _block(token: Token, lines: list[str]) -> Block:
    source = "".join(lines)
    if token.type == "fence":
        closed = len(lines) == token.content.count("\n") + 2
        lead = source[: source.index(token.markup)]
        return Fence(source, lead, token.markup, token.info.strip(), token.content, closed)
    if token.type == "table":
        return Table(source, source[: token.meta["lead"]], token.meta["lines"])
    return Prose(source)


@cache
def _parser() -> MarkdownIt:
    # Chat shows HTML as text, and link definitions have to stay in sight for their addresses to be checked.
    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "text_join", "reference"])
    parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
    parser.block.ruler.at("blockquote", _quote, {"alt": ["paragraph", "blockquote", "list"]})
    return parser


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].strip(" \t")


def _table(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """A table as one token. The stock rule makes three for each cell, and discards cells past the header's count."""
    if not rules_block.table(state, first, end, True):
        return False
    if silent:
        return True
    enders = state.md.block.ruler.getRules("blockquote")
    outer, state.parentType = state.parentType, "table"
    last = first + 2
    while (
        last < end
        and state.sCount[last] >= state.blkIndent
        and not (state.isEmpty(last) or state.is_code_block(last))
        and not any(ends(state, last, end, True) for ends in enders)
    ):
        last += 1
    state.parentType, state.line = outer, last

    # A remark right under a table is formally one more row, but was not meant as one.
    while last > first + 2 and "|" not in _line(state, last - 1):
        last -= 1
    token = state.push("table", "table", 0)
    token.map = [first, last]
    token.meta["lines"] = tuple(_line(state, number) for number in range(first, last))
    start = state.bMarks[first] + state.tShift[first]
    token.meta["lead"] = start - state.src.rfind("\n", 0, start) - 1
    for number in range(last, state.line):
        state.push("inline", "", 0).map = [number, number + 1]
    return True


def _quote(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    if not rules_block.blockquote(state, first, end, True):
        return False
    if silent:
        return True
    last, unmarked = first, 0
    while last < end and unmarked < _MAX_UNMARKED_QUOTE_LINES and not state.isEmpty(last):
        unmarked += state.src[state.bMarks[last] + state.tShift[last]] != ">"
        last += 1
    return rules_block.blockquote(state, first, last, False)
