"""Cuts long Markdown into parts that each fit a message and each render correctly alone."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass

from wcwidth import grapheme_boundary_before

from bot.markdown.blocks import PIPE, Block, Fence, Table, blocks, replaced
from bot.markdown.inline import scan

# From the best place for a cut to the worst. The cut falls after the match.
_PARAGRAPH = re.compile(r"\n[ \t]*\n|\n(?=#{1,6} )")
_LINE = re.compile(r"\n")
_SENTENCE = re.compile(r"""(?<!\d)[.!?]["'”’)]? +|[。！？][」』”）]?""")
_WORD = re.compile(r"[ \t]++(?!```|~~~|[-+*>#]+ )|[、，；]")
_BOLD = re.compile(r"\*\*[^*\n]{1,200}\*\*")
_LAST_HEADING = re.compile(r"^#{1,6} .*\s*\Z", re.M)
_BLANK_LINES = re.compile(r"\s*")

# A better kind of cut is taken only if it leaves the part at least this full.
_MIN_FILL = 1 / 3
# Text after an opening fence that is longer than this is code on the wrong line, not the name of a language.
_MAX_INFO = 40


def split(
    text: str, limit: int, *, render: Callable[[str], str] = lambda part: part, one_table: bool = False
) -> list[str]:
    """Markdown parts with `len(render(part)) <= limit`, and with `one_table` no more than one table in each.

    Nothing is lost but white space at the cuts. Code is closed and opened again, and a table repeats its header.
    A blank text has no parts.
    """
    if not text.strip():
        return []
    parsed = blocks(text)
    if any(isinstance(block, Fence) and not block.closed for block in parsed):
        text = "".join(_unnested(b) if isinstance(b, Fence) and not b.closed else b.source for b in parsed)
    too_many_tables = one_table and sum(isinstance(block, Table) for block in parsed) > 1
    if len(text) <= limit and not too_many_tables and len(render(text)) <= limit:
        return [text]
    return _Packer("".join(map(_unnested, parsed)), limit, render, one_table).parts()


def _unnested(block: Block) -> str:
    """Code and tables are taken out of their lists and quotes, since a part may start in the middle of one."""
    if isinstance(block, Table):
        return replaced(block, "\n".join(block.lines))
    if isinstance(block, Fence):
        info, content = block.info, block.content
        if len(info) > _MAX_INFO:
            info, content = "", f"{info}\n{content}"
        marker = block.marker if block.marker[:3] in content else block.marker[:3]
        return replaced(block, f"{marker}{info}\n{content}{marker}")
    return block.source


@dataclass(frozen=True)
class _Region:
    """A fence, table or code span: a cut inside it needs `closing` before it and `opening` after it."""

    start: int
    end: int
    opening: str
    closing: str

    @property
    def is_table(self) -> bool:
        return not self.closing


def _around(regions: list[_Region], at: int) -> _Region | None:
    index = bisect_left(regions, at, key=lambda region: region.start) - 1
    return regions[index] if index >= 0 and at < regions[index].end else None


class _Packer:
    def __init__(self, text: str, limit: int, render: Callable[[str], str], one_table: bool) -> None:
        self.text, self.limit, self.render = text.rstrip(), limit, render
        self.blocks: list[_Region] = []
        parsed, start = blocks(self.text), 0
        for block in parsed:
            end = start + len(block.source.rstrip())
            if isinstance(block, Fence):
                self.blocks.append(_Region(start, end, block.source.partition("\n")[0] + "\n", f"\n{block.marker}"))
            elif isinstance(block, Table):
                self.blocks.append(_Region(start, end, "\n".join(block.lines[:2]) + "\n", ""))
            start += len(block.source)
        self.lone_tables = [region for region in self.blocks if region.is_table and one_table]

        markup = scan(self.text, parsed)
        fences = {region.start for region in self.blocks if not region.is_table}
        self.spans = [self._span(start, end) for start, end in markup.code if start not in fences]
        # Cutting before a character that is marked here would break a link, a code span or bold text.
        self.joined = bytearray(len(self.text) + 1)
        wholes = [(link.start, link.end) for link in markup.links] + [(span.start, span.end) for span in self.spans]
        for start, end in wholes + [bold.span() for bold in _BOLD.finditer(self.text)]:
            if end - start <= limit:
                self.joined[start + 1 : end] = b"\1" * (end - start - 1)

    def _span(self, start: int, end: int) -> _Region:
        code = self.text[start:end]
        ticks = code[: len(code) - len(code.lstrip("`"))]
        return _Region(start, end, ticks, ticks)

    def parts(self) -> list[str]:
        parts: list[str] = []
        at, opening, room = 0, "", self.limit
        while at < len(self.text):
            if not _around(self.blocks, at) and (blank := _BLANK_LINES.match(self.text, at)):
                at = blank.end()
            # A header or marker that leaves no room for anything else is dropped.
            found = self._fit(at, opening, room, enclosed=True) or self._fit(at, "", room, enclosed=False)
            if not found:
                raise ValueError(f"A limit of {self.limit} leaves no room for a single character.")
            part, cut, room = found
            if part.strip():
                parts.append(part)
            at, opening, room = cut, self._reopening(cut, part), min(2 * room, self.limit)
        return parts

    def _fit(self, at: int, opening: str, room: int, *, enclosed: bool) -> tuple[str, int, int] | None:
        """The next part, where it ends, and how much source there was room for. Only `render` can tell what fits."""
        room = min(room, self.limit - len(opening))
        while room > 0:
            cut = self._cut(at, min(at + room, self._table_bound(at)), enclosed)
            if cut <= at:
                return None
            part = self._closed(opening + self.text[at:cut], cut) if enclosed else self.text[at:cut]
            size = len(self.render(part))
            if size <= self.limit:
                return part, cut, room
            room = min(room - 1, max((cut - at) * self.limit // size, 1))
        return None

    def _table_bound(self, at: int) -> int:
        second = bisect_right(self.lone_tables, at, key=lambda region: region.end) + 1
        return self.lone_tables[second].start if second < len(self.lone_tables) else len(self.text)

    def _cut(self, at: int, most: int, enclosed: bool) -> int:
        if most == len(self.text):
            return most
        if (region := _around(self.blocks, most)) and enclosed:  # The next part needs more than the closing marker.
            most = min(most, region.end - len(region.closing) - 1)
        cut = self._best_cut(at, most) if most > at else at
        for regions in (self.spans, self.blocks) if enclosed else ():
            if region := _around(regions, cut):
                if cut <= region.start + len(region.opening) < region.end:
                    cut = region.start if len(region.opening) < self.limit else cut
                elif cut >= region.end - len(region.closing):
                    cut = region.end if region.end <= most else region.end - len(region.closing) - 1
        heading = None if _around(self.blocks, cut) else _LAST_HEADING.search(self.text, at + 1, cut)
        return heading.start() if heading and not _around(self.blocks, heading.start()) else cut

    def _best_cut(self, at: int, most: int) -> int:
        region = _around(self.blocks, most) or _around(self.blocks, most + 1)
        if region and region.start > at and (region.end - region.start <= self.limit or region.start == most):
            return region.start
        # A row or a line of code is kept whole, however empty that leaves the part.
        if region and (line_end := self.text.rfind("\n", max(at, region.start + len(region.opening)), most)) > at:
            return line_end + 1
        least = at + int((most - at) * _MIN_FILL)
        for pattern in (_PARAGRAPH, _LINE, _SENTENCE, _WORD):
            for match in reversed(list(pattern.finditer(self.text, least, most))):
                cut = match.end()
                if not self.joined[cut] and _around(self.blocks, cut) in (None, region):
                    return cut
        cut = self.joined.rfind(0, at + 1, most + 1)
        if at < cut < most:
            return cut
        cut = at + grapheme_boundary_before(self.text[at : most + 1], most + 1 - at)
        if self.text[cut - 1] == "\\":
            cut -= 1
        return cut if cut > at else most

    def _closed(self, part: str, cut: int) -> str:
        block, span = _around(self.blocks, cut), _around(self.spans, cut)
        if block and not block.is_table:
            return part.removesuffix("\n") + block.closing
        return part + span.closing if span else part.rstrip()

    def _reopening(self, cut: int, part: str) -> str:
        block, span = _around(self.blocks, cut), _around(self.spans, cut)
        opening = ""
        if block and len(block.opening) < self.limit * (1 - _MIN_FILL) and cut > block.start + len(block.opening):
            opening = block.opening
            if block.is_table and self.text[cut - 1] != "\n":  # The rest of a row stays in its columns.
                row = part.rpartition("\n")[2]
                opening += "| " * (len(PIPE.findall(row)) + (not row.startswith("|")))
        return opening + (span.opening if span else "")
