"""Finds code and links in Markdown, with their places in the source, which markdown-it's inline tokens lack."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from markdown_it.common.utils import normalizeReference, unescapeAll

from bot.markdown.blocks import PIPE, Block, Fence, Prose, Table, blocks
from bot.markdown.urls import bare_addresses, is_remote

Span = tuple[int, int]

# CommonMark's own bounds. They also keep the scan linear.
_MAX_PARENTHESES = 32
_MAX_REFERENCE = 999


def _balanced(depth: int) -> str:
    inner = rf"|\({_balanced(depth - 1)}\)" if depth else ""
    return rf"(?:[^\x00-\x20()\\]++|\\[!-~]?{inner})*+"


_GAP = r"[ \t]*+(?:(?:\r\n?|\n)[ \t>]*+)?"
_TARGET = rf"{_GAP}(?:<(?P<angled>(?:[^<>\n\\]|\\.)*+)>|(?P<plain>{_balanced(_MAX_PARENTHESES)}))"
_TITLE = rf"""(?:{_GAP}(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\((?:[^()\\]|\\.)*+\)))?"""
_INLINE_TAIL = re.compile(rf"\({_TARGET}{_TITLE}{_GAP}\)", re.S)
_DEFINITION_TAIL = re.compile(rf":{_TARGET}{_TITLE}[ \t]*+(?:\r\n?|\n|\Z)", re.S)
_REFERENCE_TAIL = re.compile(r"\[([^\[\]`]*+)\]")
_LINE_LEAD = re.compile(r"(?:^|(?<=\r))[ \t>*+\-\d.)]*+(?=\[)", re.M)
_MARK = re.compile(
    r"\\[!-/:-@\[-`{-~]|`+|!?\[|\]|<(?P<url>[A-Za-z][A-Za-z0-9+.-]+:[^\s<>|]++)(?:\|(?P<label>[^<>\n]*+))?>"
)
_TICKS = re.compile("`+")
_CELL = re.compile(rf"(?:(?!{PIPE.pattern})[^\r\n])++")


class Link(NamedTuple):
    form: Literal["inline", "reference", "definition", "angled", "bare"]
    start: int
    end: int
    label: Span  # What is left of it without the link: empty if nothing.
    url: str
    name: str = ""  # What ties a reference to its definition.


@dataclass
class Marks:
    code: list[Span] = field(default_factory=list)  # Code spans and fences, in order.
    links: list[Link] = field(default_factory=list)  # In order of their starts. One may hold another in its label.


def scan(text: str, parsed: Iterable[Block] | None = None) -> Marks:
    """Where in doubt, it takes text for prose and not for code, and for a link and not for text."""
    marks = _scan_markup(text, blocks(text) if parsed is None else parsed)
    targets = {link.name: link.url for link in reversed(marks.links) if link.form == "definition"}
    found = [link for link in marks.links if link.form != "reference"]
    hidden = [*marks.code, *(_target(text, link) for link in found)]
    found += [
        link._replace(url=targets[link.name])
        for link in marks.links
        if link.form == "reference" and link.name in targets
    ]
    found += [
        Link("bare", start, end, (end, end), unescapeAll(text[start:end]))
        for start, end in bare_addresses(edit(text, ((start, end, "\0" * (end - start)) for start, end in hidden)))
    ]
    marks.links = sorted(found, key=lambda link: link.start)
    return marks


def map_prose(text: str, change: Callable[[str], str]) -> str:
    """Applies `change` to each stretch of text outside code spans and fences."""
    if "`" not in text and "~~~" not in text:
        return change(text)
    pieces, done = [], 0
    for start, end in _scan_markup(text, blocks(text)).code:
        pieces += [change(text[done:start]), text[start:end]]
        done = end
    return "".join(pieces) + change(text[done:])


def edit(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """Replaces each range. Of two that overlap, the later is only removed."""
    pieces, done = [], 0
    for start, end, new in sorted(changes, key=lambda change: (change[0], -change[1])):
        if start >= done:
            pieces += [text[done:start], new]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _target(text: str, link: Link) -> Span:
    """The part of a link that is not searched for bare addresses. Its label and title are."""
    if link.form == "angled":
        return link.start, link.label[0]
    if not is_remote(link.url):
        return link.start, link.start
    close = link.label[1] if link.form == "inline" else text.index("]:", link.start)
    tail = (_INLINE_TAIL if link.form == "inline" else _DEFINITION_TAIL).match(text, close + 1, link.end)
    return close, max(tail.end("angled"), tail.end("plain")) if tail else close


def _scan_markup(text: str, parsed: Iterable[Block]) -> Marks:
    marks, start = Marks(), 0
    for block in parsed:
        end = start + len(block.source)
        match block:
            case Fence():
                marks.code.append((start, end))
            case Table():
                for cell in _CELL.finditer(text, start, end):
                    _scan_run(text, *cell.span(), marks, with_code=True)
            case Prose():
                _scan_run(text, start, end, marks, with_code=block.parsed)
        start = end
    return marks


def _scan_run(text: str, start: int, end: int, marks: Marks, *, with_code: bool) -> None:
    """One paragraph or cell, from left to right."""
    mark = _MARK.search(text, start, end)
    if not mark:
        return
    ticks = defaultdict(list)
    for run in _TICKS.finditer(text, start, end):
        ticks[len(run[0])].append(run.start())
    line_starts = {lead.end() for lead in _LINE_LEAD.finditer(text, start, end)}
    opened: list[Span] = []
    while mark:
        at, link = mark.end(), None
        if mark[0][0] == "`":
            closers = ticks[len(mark[0])]
            if with_code and (index := bisect_right(closers, at)) < len(closers):
                at = closers[index] + len(mark[0])
                marks.code.append((mark.start(), at))
        elif mark["url"]:
            label = mark.span("label") if mark["label"] else (at, at)
            link = Link("angled", mark.start(), at, label, mark["url"])
        elif mark[0] in ("[", "!["):
            opened.append(mark.span())
        elif mark[0] == "]" and opened:
            opener = opened.pop()
            link = next(_closings(text, opener, at, end, opener[0] in line_starts), None)
        if link:
            marks.links.append(link)
            # Parsers disagree on whether a backtick in a link's target opens code, and so on all code after it.
            with_code = with_code and text.find("`", mark.start(), link.end) < 0
            at = mark.start() + 1
        mark = _MARK.search(text, at, end)


def _closings(text: str, opener: Span, at: int, end: int, starts_line: bool) -> Iterator[Link]:
    """The readings of the brackets that close before `at`, the strongest first."""
    label = (opener[1], at - 1)
    if tail := _INLINE_TAIL.match(text, at, end):
        yield Link("inline", opener[0], tail.end(), label, unescapeAll(tail["angled"] or tail["plain"] or ""))
    if label[1] - label[0] > _MAX_REFERENCE:
        return
    name = normalizeReference(text[slice(*label)])
    if starts_line and (tail := _DEFINITION_TAIL.match(text, at, end)):
        url = unescapeAll(tail["angled"] or tail["plain"] or "")
        yield Link("definition", opener[0], tail.end(), (tail.end(), tail.end()), url, name)
    if tail := _REFERENCE_TAIL.match(text, at, end):
        yield Link("reference", opener[0], tail.end(), label, "", normalizeReference(tail[1]) or name)
