"""Writing slides. Titles, text and tables are PowerPoint's own, so that they can be edited."""

import copy
import datetime
from collections.abc import Sequence
from typing import Any

from . import theme
from .content import Block, Picture, Table, Text
from .pagination import (
    BODY_BOTTOM,
    BODY_TOP,
    FOOT,
    HEIGHT,
    ITEM_GAP,
    MARGIN,
    NOTE_POINTS,
    WIDTH,
    Box,
    Placed,
    Slide,
    column_widths,
    paginate,
    row_heights,
)
from .theme import EMU, POINT

COVER, TITLE_AND_TEXT, TITLE_ONLY = 0, 1, 5  # Layouts of python-pptx's template.
LONG_TITLE = 60  # Characters that fit on one line at the full size.
PLAIN_TABLE = "{2D5ABB26-0587-4C30-8999-92F81FD0307C}"  # PowerPoint's "No Style, No Grid".
DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
WIDE = WIDTH - 2 * MARGIN


def write(name: str, blocks: Sequence[Block]) -> None:
    deck = _blank()
    for slide in paginate(blocks):
        if slide.subtitle is None:
            _add_slide(deck, slide)
        else:
            _add_cover(deck, slide)
    deck.save(name)


def _blank() -> Any:
    """The library's template is 4:3 with centred titles. Its master is changed, so slides that people add match."""
    import pptx

    deck: Any = pptx.Presentation()
    master, properties, stretch = deck.slide_master, deck.core_properties, WIDTH * EMU / deck.slide_width
    properties.author = properties.last_modified_by = properties.comments = properties.title = ""
    properties.created = properties.modified = datetime.datetime.now(datetime.UTC)
    deck.slide_width, deck.slide_height = round(WIDTH * EMU), round(HEIGHT * EMU)
    for shape in (shape for layout in deck.slide_layouts for shape in layout.placeholders):
        if shape.element.xpath("p:spPr/a:xfrm"):
            shape.left, shape.width = round(shape.left * stretch), round(shape.width * stretch)
    boxes = [Box(MARGIN, 0.4, WIDE, 1), Box(MARGIN, BODY_TOP, WIDE, BODY_BOTTOM - BODY_TOP)]
    boxes += [
        Box(left, FOOT - 0.25, wide, 0.3) for left, wide in ((MARGIN, 3), (4.5, 4.3), (WIDTH - MARGIN - 0.8, 0.8))
    ]
    for shape, box in zip(master.placeholders, boxes, strict=True):
        _move(shape, box)
        shape.text_frame.margin_left = shape.text_frame.margin_right = 0
    (titles,) = master.element.xpath("p:txStyles/p:titleStyle/a:lvl1pPr")
    titles.set("algn", "l")
    (font,) = titles.findall(f"{DRAWING}defRPr")
    font.attrib.update({"sz": "2800", "b": "1"})
    font[0].clear()
    _add(font[0], "srgbClr", val=theme.HEADING)
    return deck


def _add_cover(deck: Any, slide: Slide) -> None:
    page = deck.slides.add_slide(deck.slide_layouts[COVER])
    _paint(page.background.fill, theme.HEADING)
    title, subtitle = page.placeholders
    assert slide.title
    deck.core_properties.title = slide.title.plain[:255]
    _move(title, Box(MARGIN + 0.3, 1.4, WIDE - 0.6, 2.4))
    title.text_frame.vertical_anchor = 4  # Bottom.
    _fill(title.text_frame.paragraphs[0], slide.title, 44, theme.WHITE)
    _move(subtitle, Box(MARGIN + 0.3, 4, WIDE - 0.6, 2.2))
    _add_text(subtitle.text_frame, slide.subtitle or (), 20, theme.RULE)
    if not slide.subtitle:
        subtitle.element.getparent().remove(subtitle.element)


def _add_slide(deck: Any, slide: Slide) -> None:
    layout = deck.slide_layouts[TITLE_AND_TEXT if any(_is_text(item) for item in slide.items) else TITLE_ONLY]
    page = deck.slides.add_slide(layout)
    if slide.title:
        points = 28 if len(slide.title.plain) <= LONG_TITLE else 24
        _fill(page.shapes.title.text_frame.paragraphs[0], slide.title, points, theme.HEADING)
    for item in slide.items:
        if isinstance(item.what, Table):
            _add_table(page, item.what, item.box, item.points)
        elif isinstance(item.what, Picture):
            data, wide, high, description = item.what.fitted(item.box.wide, item.box.high)
            box = Box(item.box.left + (item.box.wide - wide) / 2, item.box.top, wide, high)
            page.shapes.add_picture(data, *_emu(box)).element.xpath(".//p:cNvPr")[0].set("descr", description)
        else:
            _move(page.placeholders[1], item.box)
            _add_text(page.placeholders[1].text_frame, item.what, item.points, theme.TEXT)
    if slide.notes and isinstance(slide.notes.what, Sequence):
        frame = page.shapes.add_textbox(*_emu(slide.notes.box)).text_frame
        frame.word_wrap, frame.margin_left, frame.margin_top, frame.margin_bottom = True, 0, 0, 0
        _add_text(frame, slide.notes.what, NOTE_POINTS, theme.MUTED, gap=0)
    number = copy.deepcopy(layout.placeholders[len(layout.placeholders) - 1].element)
    number.xpath(".//p:cNvPr")[0].set("id", str(max(shape.shape_id for shape in page.shapes) + 1))
    number.xpath(".//a:fld/a:t")[0].text = str(len(deck.slides))
    page.shapes.element.append(number)


def _is_text(item: Placed) -> bool:
    return isinstance(item.what, Sequence)


def _add_text(frame: Any, texts: Sequence[Text], points: int, colour: str, gap: float = ITEM_GAP) -> None:
    for place, text in enumerate(texts):
        paragraph = frame.add_paragraph() if place else frame.paragraphs[0]
        paragraph.alignment = 1  # Left.
        paragraph.space_before, paragraph.space_after = 0, round(points * gap * POINT)
        layout = paragraph._p.get_or_add_pPr()
        if text.kind in ("bullet", "number"):
            paragraph.level = min(text.level, 4)
        else:
            layout.attrib.update({"marL": "0", "indent": "0"})
            _add(layout, "buNone")
        if text.kind == "number":
            first = text.number - next(
                (n for n, each in enumerate(texts[place::-1]) if not _is_like(each, text)), place + 1
            )
            _add(layout, "buAutoNum", type="arabicPeriod", startAt=str(max(first + 1, 1)))
        _fill(paragraph, text, points, colour, bold=text.kind == "heading")


def _is_like(text: Text, other: Text) -> bool:
    return (text.kind, text.level) == (other.kind, other.level)


def _fill(paragraph: Any, text: Text, points: int, colour: str, *, bold: bool = False) -> None:
    from pptx.dml.color import RGBColor

    paragraph.font.size = points * POINT
    if text.is_right_to_left:
        paragraph._p.get_or_add_pPr().attrib.update({"rtl": "1", "algn": "r"})
    for span in text.spans or ():
        for place, line in enumerate(span.text.split("\n")):
            if place:
                paragraph.add_line_break()
            run = paragraph.add_run()
            run.text, run.font.size, run.font.color.rgb = line, points * POINT, RGBColor.from_string(colour)  # type: ignore[no-untyped-call]
            run.font.bold, run.font.italic = bold or span.bold or None, span.italic or None
            run.hyperlink.address = span.link


def _add_table(page: Any, table: Table, box: Box, points: int) -> None:
    widths, heights = column_widths(table, box.wide, points), row_heights(table, box.wide, points)
    grid = page.shapes.add_table(len(heights), len(widths), *_emu(box)).table
    grid._tbl.tblPr[0].text, grid.horz_banding = PLAIN_TABLE, False
    for column, wide in zip(grid.columns, widths, strict=True):
        column.width = round(wide * EMU)
    for number, (row, texts, high) in enumerate(zip(grid.rows, table.rows, heights, strict=True)):
        row.height = round(high * EMU)
        is_total = table.has_total and number == len(heights) - 1
        for cell, text, numeric in zip(row.cells, texts, table.numeric, strict=True):
            cell.vertical_anchor = 3  # Middle.
            _add(_add(_add(cell._tc.tcPr, "lnB", w=str(POINT)), "solidFill"), "srgbClr", val=theme.RULE)
            if is_total or not number:
                fill = _add(cell._tc.tcPr, "solidFill")
                _add(fill, "srgbClr", val=theme.BAND if number else theme.HEADING)
            paragraph = cell.text_frame.paragraphs[0]
            paragraph.alignment = 3 if numeric else 1  # Right or left.
            _fill(paragraph, text, points, theme.TEXT if number else theme.WHITE, bold=is_total or not number)


def _paint(fill: Any, colour: str) -> None:
    from pptx.dml.color import RGBColor

    fill.solid()
    fill.fore_color.rgb = RGBColor.from_string(colour)  # type: ignore[no-untyped-call]


def _move(shape: Any, box: Box) -> None:
    shape.left, shape.top, shape.width, shape.height = _emu(box)


def _emu(box: Box) -> list[int]:
    return [round(inches * EMU) for inches in (box.left, box.top, box.wide, box.high)]


def _add(parent: Any, tag: str, **attributes: str) -> Any:
    """python-pptx has no interface for bullets or borders."""
    parent.append(element := parent.makeelement(DRAWING + tag, attributes))
    return element
