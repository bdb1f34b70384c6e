"""Finds code and links in Markdown, with their positions in the source, which markdown-it's inline tokens lack."""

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
_TOKEN = re.compile(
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
class Markup:
    code: list[Span] = field(default_factory=list)  # Code spans and fences, in order.
    links: list[Link] = field(default_factory=list)  # In order of their starts. One may hold another in its label.


def scan(text: str, parsed: Iterable[Block] | None = None) -> Markup:
    """Where in doubt, it takes text for prose and not for code, and for a link and not for text."""
    markup = _scan_markup(text, blocks(text) if parsed is None else parsed)
    targets = {link.name: link.url for link in reversed(markup.links) if link.form == "definition"}
    found = [link for link in markup.links if link.form != "reference"]
    hidden = [*markup.code, *(link.target for link in found if is_remote(link.url))]
    hidden += [(link.label[1], link.target[0]) for link in found if link.form == "inline"]
    found += [
        link._replace(url=targets[link.name])
        for link in markup.links
        if link.form == "reference" and link.name in targets
    ]
    found += [
        Link("bare", start, end, (end, end), unescapeAll(text[start:end]), (start, end))
        for start, end in bare_addresses(edit(text, ((start, end, "\0" * (end - start)) for start, end in hidden)))
    ]
    markup.links = sorted(found, key=lambda link: link.start)
    return markup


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


def _scan_markup(text: str, parsed: Iterable[Block]) -> Markup:
    markup, start = Markup(), 0
    for block in parsed:
        end = start + len(block.source)
        match block:
            case Fence():
                markup.code.append((start, end))
            case Table():
                for cell in _CELL.finditer(text, start, end):
                    _scan_run(text, *cell.span(), markup, with_code=True)
            case Prose():
                _scan_run(text, start, end, markup, with_code=block.parsed)
        start = end
    return markup


def _scan_run(text: str, start: int, end: int, markup: Markup, *, with_code: bool) -> None:
    """One paragraph or cell, from left to right."""
    token = _TOKEN.search(text, start, end)
    if not token:
        return
    ticks = defaultdict(list)
    for run in _TICKS.finditer(text, start, end):
        ticks[len(run[0])].append(run.start())
    line_leads = {lead.end(): lead[0] for lead in _LINE_LEAD.finditer(text, start, end)}
    opened: list[Span] = []
    while token:
        at, link = token.end(), None
        if token[0][0] == "`":
            closers = ticks[len(token[0])]
            if with_code and (index := bisect_right(closers, at)) < len(closers):
                at = closers[index] + len(token[0])
                markup.code.append((token.start(), at))
        elif token["url"]:
            label = token.span("label") if token["label"] else (at, at)
            link = Link("angled", token.start(), at, label, token["url"], token.span("url"))
        elif token[0] in ("[", "!["):
            opened.append(token.span())
        elif token[0] == "]" and opened:
            opener = opened.pop()
            link = next(_link_candidates(text, opener, at, end, line_leads.get(opener[0])), None)
        if link:
            markup.links.append(link)
            # Parsers disagree on whether a backtick in a link's target opens code, and so on all code after it.
            with_code = with_code and text.find("`", token.start(), link.end) < 0
            at = token.start() + 1
        token = _TOKEN.search(text, at, end)


def _link_candidates(text: str, opener: Span, at: int, end: int, line_lead: str | None) -> Iterator[Link]:
    """The links that the brackets closing before `at` could form, by precedence."""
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
