"""Deciding what goes on each slide, and where. Lengths are in inches."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from wcwidth import width

from .content import Block, Picture, Table, Text

WIDTH, HEIGHT, MARGIN, GAP = 13.333, 7.5, 0.7, 0.3
BODY_TOP, BODY_BOTTOM, FOOT = 1.55, 6.75, 7.2
TEXT_SHARE = 0.34  # Of the width, for text beside a chart or a table.
TEXT_POINTS = (22, 20, 18, 16)  # The largest that fits is used. What does not fit in the last goes on another slide.
TABLE_POINTS = (18, 16, 14, 12)
NOTE_POINTS = 11
LEAD_CHARACTERS = 130  # Text this short goes above a chart, not beside it.
CHARACTER_WIDTH, LINE_HEIGHT, ITEM_GAP = 0.52, 1.2, 0.6  # As shares of the type's size.
MAX_SLIDES = 100


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    wide: float
    high: float


@dataclass(frozen=True)
class Placed:
    what: Sequence[Text] | Table | Picture
    box: Box
    points: int = 0


@dataclass(frozen=True)
class Slide:
    title: Text | None
    items: list[Placed] = field(default_factory=list)
    notes: Placed | None = None
    subtitle: Sequence[Text] | None = None  # Set for the cover.


def paginate(blocks: Sequence[Block]) -> list[Slide]:
    sections: list[tuple[Text | None, list[Block]]] = [(None, [])]
    for block in blocks:
        if isinstance(block, Text) and block.kind == "heading" and block.level <= 2:
            sections.append((block, []))
        else:
            sections[-1][1].append(block)
    sections = [(title, body) for title, body in sections if title or body]
    slides = []
    if len(sections) > 1 and (title := sections[0][0]) and title.level == 1:
        lines = [each for each in sections[0][1] if isinstance(each, Text) and each.kind in ("paragraph", "note")]
        if len(lines) == len(sections[0][1]) and _text_height(lines, WIDTH - 2 * MARGIN, TEXT_POINTS[1]) < 2:
            slides, sections = [Slide(title, subtitle=lines)], sections[1:]
    slides += itertools.islice((slide for section in sections for slide in _slides(*section)), MAX_SLIDES + 1)
    if len(slides) > MAX_SLIDES:
        raise ValueError(f"That would take more than {MAX_SLIDES} slides. Put long tables in a workbook.")
    return slides


def column_widths(table: Table, wide: float, points: int) -> list[float]:
    return [wide * share for share in table.shares(wide * 72 / (points * CHARACTER_WIDTH))]


def row_heights(table: Table, wide: float, points: int) -> list[float]:
    widths = [each - 0.2 for each in column_widths(table, wide, points)]
    lines = (max(_lines(cell, room, points) for cell, room in zip(row, widths, strict=True)) for row in table.rows)
    return [(count * LINE_HEIGHT + 0.9) * points / 72 for count in lines]


def _slides(title: Text | None, blocks: Sequence[Block]) -> Iterator[Slide]:
    texts = [block for block in blocks if isinstance(block, Text) and block.kind != "note"]
    notes = [block for block in blocks if isinstance(block, Text) and block.kind == "note"]
    visuals = [block for block in blocks if not isinstance(block, Text)]
    wide = WIDTH - 2 * MARGIN
    high = sum(_lines(note, wide - 1, NOTE_POINTS) for note in notes) * LINE_HEIGHT * NOTE_POINTS / 72
    if high > 1.5:  # Too much for the foot of a slide.
        texts, notes, high = texts + notes, [], 0
    foot = Placed(notes, Box(MARGIN, FOOT - high, wide - 1, high), NOTE_POINTS) if notes else None
    body = Box(MARGIN, BODY_TOP, wide, min(BODY_BOTTOM, FOOT - high - 0.15) - BODY_TOP)
    while True:
        yield Slide(title, _fill(body, texts, visuals), foot)
        if not (texts or visuals):
            return


def _fill(body: Box, texts: list[Text], visuals: list[Table | Picture]) -> list[Placed]:
    """Takes what fits on one slide out of the two lists."""
    placed = []
    half = (body.wide - GAP) / 2
    count = 2 if len(visuals) > 1 and all(_fits(visual, half, body.high - 1) for visual in visuals[:2]) else 1
    if texts:
        side = replace(body, wide=body.wide * TEXT_SHARE)
        rest = Box(side.left + side.wide + GAP, body.top, body.wide - side.wide - GAP, body.high)
        above = _text_height(texts, body.wide, TEXT_POINTS[2])
        is_lead = sum(width(text.plain) for text in texts) <= LEAD_CHARACTERS and len(texts) == 1
        fits_beside = _text_height(texts, side.wide, TEXT_POINTS[-1]) <= body.high
        if visuals and count == 1 and not is_lead and fits_beside and _fits(visuals[0], rest.wide, rest.high):
            placed, body = [_take_text(texts, side, TEXT_POINTS[1:])], rest
        elif visuals and above < body.high * 0.4:
            placed = [_take_text(texts, replace(body, high=above), TEXT_POINTS[2:])]
            body = replace(body, top=body.top + above + 0.1, high=body.high - above - 0.1)
        else:
            return [_take_text(texts, body, TEXT_POINTS)]
    for place in range(min(count, len(visuals))):
        box = replace(body, left=body.left + place * (half + GAP), wide=half) if count == 2 else body
        placed.append(_take_visual(visuals, box))
    return placed


def _take_text(texts: list[Text], box: Box, sizes: Sequence[int]) -> Placed:
    points = next((size for size in sizes if _text_height(texts, box.wide, size) <= box.high), sizes[-1])
    heights = itertools.accumulate(_text_height([text], box.wide, points) for text in texts)
    count = max(1, sum(high <= box.high + 1e-6 for high in heights))
    taken, texts[:] = texts[:count], texts[count:]
    return Placed(taken, box, points)


def _take_visual(visuals: list[Table | Picture], box: Box) -> Placed:
    if isinstance(table := visuals.pop(0), Picture):
        return Placed(table, box)
    points = next((size for size in TABLE_POINTS if _fits(table, box.wide, box.high, size)), TABLE_POINTS[-1])
    count = max(2, sum(high <= box.high for high in itertools.accumulate(row_heights(table, box.wide, points))))
    if rest := table.rows[count:]:
        count = 1 + math.ceil((len(table.rows) - 1) / math.ceil((len(table.rows) - 1) / (count - 1)))  # Even parts.
        rest = table.rows[count:]
        visuals.insert(0, replace(table, rows=[table.rows[0], *rest]))
    return Placed(replace(table, rows=table.rows[:count], has_total=table.has_total and not rest), box, points)


def _fits(visual: Table | Picture, wide: float, high: float, points: int = TABLE_POINTS[2]) -> bool:
    if isinstance(visual, Picture):
        return True
    return (
        sum(visual.widths()) * CHARACTER_WIDTH * points / 72 <= wide and sum(row_heights(visual, wide, points)) <= high
    )


def _text_height(texts: Sequence[Text], wide: float, points: int) -> float:
    lines = sum(_lines(text, wide - 0.35 * (text.level + 1), points) for text in texts)
    return (lines * LINE_HEIGHT + len(texts) * ITEM_GAP) * points / 72


def _lines(text: Text, wide: float, points: int) -> int:
    room = max(1, wide * 72 / (points * CHARACTER_WIDTH))
    return sum(math.ceil(width(line) / room) or 1 for line in text.plain.split("\n"))
