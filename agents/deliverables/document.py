"""Laying out a Word document, in its named styles, so that it can be edited and restyled."""

import datetime
from collections.abc import Sequence
from typing import Any

from . import theme
from .content import Block, Picture, Span, Table, Text
from .theme import EMU, POINT

PAGE_INCHES = 8.27, 11.69  # A4
MARGIN_INCHES = 1
TEXT_INCHES = PAGE_INCHES[0] - 2 * MARGIN_INCHES
CHART_INCHES = 3.6  # Two charts fit on a page.
MAX_ROWS = 2000  # Some fifty pages.
KEPT_ROWS = 15  # A table of this length is never split between pages.
ROOMY_CHARACTERS = 90  # A wider table gets smaller type.
DIGIT_WIDTH = 0.6  # As a share of the type's size, in the wider fonts that stand in where ours is missing.
# Size, colour, and the space before and after, in points.
STYLES = {
    "Normal": (11, theme.TEXT, 0, 8),
    "Title": (26, theme.HEADING, 0, 14),
    "Heading 1": (16, theme.HEADING, 18, 6),
    "Heading 2": (13, theme.ACCENT, 14, 4),
    "Heading 3": (11, theme.TEXT, 10, 2),
    "Caption": (9, theme.MUTED, 2, 8),
    "Footer": (9, theme.MUTED, 0, 0),
}


def write(name: str, blocks: Sequence[Block]) -> None:
    document = _blank()
    headings = [block for block in blocks if isinstance(block, Text) and block.kind == "heading"]
    # A first heading that stands above all others is the title.
    has_title = bool(headings) and headings[0] is blocks[0] and all(h.level > headings[0].level for h in headings[1:])
    top = min((heading.level for heading in headings[has_title:]), default=1)
    for before, block in zip([None, *blocks], blocks, strict=False):
        if isinstance(block, Table):
            _add_table(document, block)
        elif isinstance(block, Picture):
            _add_picture(document, block)
        elif has_title and before is None:
            _fill(document.add_paragraph(style="Title"), block)
            document.core_properties.title = block.plain[:255]
        else:
            paragraph = _add_text(document, block, top)
            if isinstance(before, Table) and block.kind != "heading":
                paragraph.paragraph_format.space_before = (6 if block.kind == "note" else 12) * POINT
    document.save(name)


def _blank() -> Any:
    import docx
    from docx.shared import RGBColor

    document: Any = docx.Document()
    properties, page = document.core_properties, document.sections[0]
    properties.author = properties.comments = ""
    properties.created = properties.modified = datetime.datetime.now(datetime.UTC)
    page.page_width, page.page_height = (round(inches * EMU) for inches in PAGE_INCHES)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = MARGIN_INCHES * EMU
    for name, (size, colour, before, after) in STYLES.items():
        style = document.styles[name]
        style.element.get_or_add_rPr().clear()  # The template's theme fonts would win over ours.
        style.font.name, style.font.size, style.font.color.rgb = theme.FONT, size * POINT, RGBColor.from_string(colour)
        style.font.bold = name.startswith(("Title", "Heading"))
        style.paragraph_format.space_before, style.paragraph_format.space_after = before * POINT, after * POINT
    footer = page.footer.paragraphs[0]
    footer.alignment = 2  # Right.
    _add(footer._p, "fldSimple", instr="PAGE").append(footer.add_run("1")._r)
    return document


def _add_text(document: Any, block: Text, top: int) -> Any:
    if block.kind == "heading":
        paragraph = document.add_paragraph(style=f"Heading {min(block.level - top + 1, 3)}")
    elif block.kind in ("bullet", "number"):
        depth = f" {min(block.level + 1, 3)}" if block.level else ""
        paragraph = document.add_paragraph(style=f"List {block.kind.capitalize()}{depth}")
        if block.kind == "number":  # Left alone, Word would number all of a document's lists as one.
            numbering, own = document.part.numbering_part.element, paragraph.style.element.pPr.numPr.numId.val
            restart = numbering.add_num(numbering.num_having_numId(own).abstractNumId.val)
            restart.add_lvlOverride(0).add_startOverride(block.number)
            paragraph._p.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = restart.numId
    else:
        paragraph = document.add_paragraph(style="Caption" if block.kind == "note" else "Normal")
    _fill(paragraph, block)
    return paragraph


def _fill(paragraph: Any, block: Text) -> list[Any]:
    if block.is_right_to_left:
        _add(paragraph._p.get_or_add_pPr(), "bidi")
    return [_add_run(paragraph, span, block.is_right_to_left) for span in block.spans]


def _add_run(paragraph: Any, span: Span, right_to_left: bool) -> Any:
    from docx.opc.constants import RELATIONSHIP_TYPE
    from docx.oxml.ns import qn
    from docx.shared import RGBColor

    run = paragraph.add_run(span.text)
    run.bold, run.italic, run.font.rtl = span.bold or None, span.italic or None, right_to_left or None
    if span.link:
        run.font.color.rgb, run.underline = RGBColor.from_string(theme.ACCENT), True
        link = _add(paragraph._p, "hyperlink")
        link.set(qn("r:id"), paragraph.part.relate_to(span.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True))
        link.append(run._r)
    return run


def _add_table(document: Any, table: Table) -> None:
    from docx.shared import RGBColor

    if len(table.rows) > MAX_ROWS:
        raise ValueError(f"A table of {len(table.rows):,} rows is too long for a document. Put it in a workbook.")
    if document.element.body[-2:-1] and document.element.body[-2].tag.endswith("}tbl"):
        document.add_paragraph()  # Word would join the two tables.
    needed = table.widths()
    size = max(7, min(10, round(10 * ROOMY_CHARACTERS / sum(needed))))
    widths = [round(TEXT_INCHES * EMU * share) for share in table.shares(TEXT_INCHES * 72 / size / DIGIT_WIDTH)]
    grid = document.add_table(len(table.rows), len(needed))
    grid.autofit = False
    for column, wide in zip(grid.columns, widths, strict=True):
        column.width = wide
    for number, (row, texts) in enumerate(zip(grid.rows, table.rows, strict=True)):
        is_last = number == len(table.rows) - 1
        fill = theme.HEADING if not number else theme.BAND if is_last and table.has_total else None
        _add(row._tr.get_or_add_trPr(), "cantSplit" if number else "tblHeader")
        for cell, text, wide, numeric in zip(row.cells, texts, widths, table.numeric, strict=True):
            cell.width = wide
            _add(_add(cell._tc.tcPr, "tcBorders"), "bottom", val="single", sz="4", color=theme.RULE)
            if fill:
                _add(cell._tc.tcPr, "shd", val="clear", fill=fill)
            paragraph = cell.paragraphs[0]
            for run in _fill(paragraph, text):
                run.font.size, run.bold = size * POINT, bool(fill) or run.bold
                if not number:
                    run.font.color.rgb = RGBColor.from_string(theme.WHITE)
            layout = paragraph.paragraph_format
            layout.space_before = layout.space_after = 3 * POINT
            layout.line_spacing, layout.alignment = 1, 2 if numeric else None
            layout.keep_with_next = not is_last and (not number or len(table.rows) <= KEPT_ROWS)


def _add_picture(document: Any, picture: Picture) -> None:
    data, wide, _, description = picture.fitted(TEXT_INCHES, CHART_INCHES)
    paragraph = document.add_paragraph()
    paragraph.alignment, paragraph.paragraph_format.space_before = 1, 10 * POINT  # Centred.
    paragraph.add_run().add_picture(data, width=round(wide * EMU))._inline.docPr.set("descr", description)


def _add(parent: Any, tag: str, **attributes: str) -> Any:
    """python-docx has no interface for links, fields, borders or shading."""
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    parent.append(element := OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()}))
    return element
