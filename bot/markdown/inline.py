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
_DEFINITION_TAIL = re.compile(rf":{_TARGET}{_TITLE}[ \t]*+(?![^\r\n])", re.S)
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
    target: Span  # Where the address is written. Labels and titles are searched for more addresses, but this is not.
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
    hidden = [*marks.code, *(link.target for link in found if is_remote(link.url))]
    hidden += [(link.label[1], link.target[0]) for link in found if link.form == "inline"]
    found += [
        link._replace(url=targets[link.name])
        for link in marks.links
        if link.form == "reference" and link.name in targets
    ]
    found += [
        Link("bare", start, end, (end, end), unescapeAll(text[start:end]), (start, end))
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
    line_leads = {lead.end(): lead[0] for lead in _LINE_LEAD.finditer(text, start, end)}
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
            link = Link("angled", mark.start(), at, label, mark["url"], mark.span("url"))
        elif mark[0] in ("[", "!["):
            opened.append(mark.span())
        elif mark[0] == "]" and opened:
            opener = opened.pop()
            link = next(_closings(text, opener, at, end, line_leads.get(opener[0])), None)
        if link:
            marks.links.append(link)
            # Parsers disagree on whether a backtick in a link's target opens code, and so on all code after it.
            with_code = with_code and text.find("`", mark.start(), link.end) < 0
            at = mark.start() + 1
        mark = _MARK.search(text, at, end)


def _closings(text: str, opener: Span, at: int, end: int, line_lead: str | None) -> Iterator[Link]:
    """The readings of the brackets that close before `at`, the strongest first."""
    label = (opener[1], at - 1)
    if tail := _INLINE_TAIL.match(text, at, end):
        yield Link("inline", opener[0], tail.end(), label, *_target(tail))
    if label[1] - label[0] > _MAX_REFERENCE:
        return
    name = normalizeReference(text[slice(*label)])
    if line_lead is not None and (tail := _DEFINITION_TAIL.match(text, at, end)):
        # As an item of a list, "[World Bank]: address" was written to be read, and its name is worth keeping.
        kept = (opener[0], at) if line_lead.strip() else (tail.end(), tail.end())
        yield Link("definition", opener[0], tail.end(), kept, *_target(tail), name)
    if tail := _REFERENCE_TAIL.match(text, at, end):
        yield Link("reference", opener[0], tail.end(), label, "", (at, at), normalizeReference(tail[1]) or name)


def _target(tail: re.Match[str]) -> tuple[str, Span]:
    group = "plain" if tail["angled"] is None else "angled"
    return unescapeAll(tail[group]), tail.span(group)
