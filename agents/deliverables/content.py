"""Markdown, tables and charts as one list of blocks, which each kind of file lays out in its own way."""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from matplotlib.figure import Figure
from PIL import Image
from wcwidth import width

from .columns import Column, is_number, like_prose
from .markdown import is_table, shown_columns

MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("code")  # Code often indents its strings.
AMOUNT = re.compile(r"[^\w]{0,3}\d[\d.,\s]*[^\d]{0,4}")
IMAGE = re.compile(r".{1,80}\.(?:png|jpe?g)", re.IGNORECASE)
CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")  # XML cannot hold these.
RIGHT_TO_LEFT = re.compile(r"[\W\d_]*[\u0590-\u08ff]")
LINK = re.compile(r"\[([^\[\]]+)\]\((\S+)\)")
MINUS = re.compile(r"(?<=[ (])-(?=\d)")  # A line may break after a hyphen, which would part a number from its sign.
TITLE_CHARS = 100
MAX_WIDENING = 1.5  # A chart that is stretched further looks flat.

Sources = Mapping[str, str]  # Titles by address, or an empty title for the name of a file or a database.


@dataclass(frozen=True)
class Span:
    text: str
    bold: bool = False
    italic: bool = False
    link: str | None = None


@dataclass(frozen=True)
class Text:
    kind: Literal["heading", "paragraph", "bullet", "number", "note"]
    spans: Sequence[Span]
    level: int = 0  # Of a heading, from 1. Of a list's item, from 0.
    number: int = 0

    @property
    def plain(self) -> str:
        return "".join(span.text for span in self.spans)

    @property
    def is_right_to_left(self) -> bool:
        return bool(RIGHT_TO_LEFT.match(self.plain))


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[Text]]  # The header first.
    numeric: Sequence[bool]
    has_total: bool = False

    def widths(self) -> list[int]:
        """What each column needs, in characters. A header may wrap, and so may long text."""
        header, *body = ([cell.plain for cell in row] for row in self.rows)
        return [
            max(*map(width, name.split() or [""]), width(name) // 2 + 1, *(min(width(cell), 50) for cell in cells)) + 3
            for name, *cells in zip(header, *body, strict=True)
        ]

    def shares(self, room: float) -> list[float]:
        """Of a width of `room` characters. Only the widest columns give way, so that no figure or name is split."""
        needed = self.widths()
        most = next((n for n in range(max(needed), 1, -1) if sum(min(each, n) for each in needed) <= room), 1)
        given = [min(each, most) for each in needed]
        return [each / sum(given) for each in given]


@dataclass(frozen=True)
class Picture:
    source: Figure | Path

    def fitted(self, most_wide: float, most_high: float) -> tuple[io.BytesIO, float, float, str]:
        """The image, its width and height within that box, and its description."""
        data = io.BytesIO(self.source.read_bytes()) if isinstance(self.source, Path) else io.BytesIO()
        if isinstance(figure := self.source, Figure):
            wide, high = figure.get_size_inches()
            figure.set_size_inches(min(max(wide, high * most_wide / most_high), wide * MAX_WIDENING), high)
            figure.savefig(data, format="png")
            figure.set_size_inches(wide, high)
        with Image.open(data) as image:
            scale = min(most_wide / image.width, most_high / image.height)
            return data, image.width * scale, image.height * scale, str(image.info.get("Description", ""))


Block = Text | Table | Picture


def read(parts: Sequence[Any], sources: Sources) -> Iterator[Block]:
    prose = " ".join(part for part in parts if isinstance(part, str))
    for part in parts:
        if isinstance(part, list | tuple):
            yield from read(part, sources)
        elif is_table(part):
            yield from [_table(like_prose(columns, prose), sources)] if (columns := shown_columns(part)) else []
        elif isinstance(figure := getattr(part, "figure", part), Figure):  # Axes and seaborn's grids have one.
            yield Picture(figure)
        elif isinstance(part, Path) or (isinstance(part, str) and IMAGE.fullmatch(part) and Path(part).is_file()):
            yield Picture(Path(part))
        elif isinstance(part, str):
            yield from _blocks(SyntaxTreeNode(MARKDOWN.parse(CONTROL.sub(" ", part))), Text("paragraph", (), -1))
        else:
            raise TypeError(f"A part is Markdown, a DataFrame or a figure, not {type(part).__name__}.")


def ends_in_total(columns: Sequence[Column]) -> bool:
    """Whether the last row has a label, and the sums of the others, in at least half of the columns of amounts."""
    amounts = [
        column for column in columns if column.is_numeric and len(column.numbers) > 2 and is_number(column.values[-1])
    ]
    sums = [math.isclose(sum(column.numbers[:-1]), column.numbers[-1], rel_tol=1e-4) for column in amounts]
    return bool(sums) and 2 * sum(sums) >= len(sums) and isinstance(columns[0].values[-1], str)


def cited(source: str, title: str) -> Span:
    is_page = source.startswith(("http://", "https://"))
    return Span(CONTROL.sub(" ", title or source)[:TITLE_CHARS], link=source if is_page else None)


def cell_span(cell: str, sources: Sources) -> Span:
    """A cell is data, and stays as it is, unless it only links to a page that the data is from."""
    label, address = found.groups() if (found := LINK.fullmatch(cell)) else ("", cell)
    return cited(address, label or sources[address]) if address in sources else Span(CONTROL.sub(" ", cell))


def _table(columns: Sequence[Column], sources: Sources) -> Table:
    rows = zip(*([column.name, *column.texts()] for column in columns), strict=True)
    table = _aligned([[Text("paragraph", [cell_span(cell, sources)]) for cell in row] for row in rows])
    pairs = zip(columns, table.numeric, strict=True)
    numeric = [column.is_numeric or (looks_numeric and not column.numbers) for column, looks_numeric in pairs]
    return Table(table.rows, numeric, ends_in_total(columns))


def _aligned(rows: Sequence[Sequence[Text]]) -> Table:
    columns = [[cell.plain for cell in cells if re.search(r"\w", cell.plain)] for _, *cells in zip(*rows, strict=True)]
    return Table(rows, [bool(n and cells) and all(map(AMOUNT.fullmatch, cells)) for n, cells in enumerate(columns)])


def _blocks(parent: SyntaxTreeNode, style: Text) -> Iterator[Block]:
    for node in parent.children:
        match node.type:
            case "heading":
                yield Text("heading", list(_spans(node)), int(node.tag[1]))
            case "paragraph":
                if "".join(span.text for span in _spans(node)).strip():
                    yield replace(style, spans=list(_spans(node)), level=max(style.level, 0))
                yield from (Picture(Path(_file(each))) for each in node.walk() if each.type == "image")
            case "fence" | "code_block":
                yield Text("paragraph", [Span(node.content.rstrip())])
            case "blockquote":
                yield from _blocks(node, replace(style, kind="note"))
            case "bullet_list" | "ordered_list":
                for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                    listed = Text("bullet" if node.type == "bullet_list" else "number", (), style.level + 1, number)
                    yield from _blocks(item, style if style.kind == "note" else listed)
            case "table":
                rows = (row for row in node.walk() if row.type == "tr")
                yield _aligned([[Text("paragraph", list(_spans(cell))) for cell in row.children] for row in rows])


def _file(image: SyntaxTreeNode) -> str:
    return MARKDOWN.normalizeLinkText(str(image.attrs["src"]))


def _spans(parent: SyntaxTreeNode, style: Span = Span("")) -> Iterator[Span]:
    for node in parent.children:
        match node.type:
            case "code_inline":
                yield replace(style, text=node.content)
            case "text":
                yield from [replace(style, text=MINUS.sub("−", node.content))] if node.content else []
            case "softbreak" | "hardbreak":
                yield Span("\n")
            case "link" if re.match("https?://|mailto:", address := str(node.attrs["href"])):
                yield from _spans(node, replace(style, link=address))
            case "strong" | "em":
                yield from _spans(
                    node, replace(style, bold=True) if node.type == "strong" else replace(style, italic=True)
                )
            case "inline" | "link":
                yield from _spans(node, style)
