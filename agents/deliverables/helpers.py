"""The three functions with which code makes a finished file."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

from . import content, document, slides, workbook
from .content import Block, Picture, Sources, Span, Table, Text
from .formulas import formula
from .markdown import is_styled, is_table


class Helpers:
    """`sources` gives those of the data that the code has read so far."""

    def __init__(self, sources: Callable[[], Sources] = dict) -> None:
        self._sources = sources
        self.placed: list[Figure] = []  # The charts that are now inside a file.

    def by_name(self) -> dict[str, Any]:
        """What code can use with no import."""
        functions: Any = (
            datetime.date,
            datetime.timedelta,
            formula,
            self.save_document,
            self.save_slides,
            self.save_workbook,
        )
        return {"np": np, "pd": pd, "plt": pyplot} | {each.__name__: each for each in functions}

    def save_document(self, name: str, *parts: Any) -> None:
        """A Word file. Each part is Markdown, a DataFrame or a figure."""
        blocks = self._read(parts)
        document.write(_named(name, ".docx"), blocks + self._unnamed_sources(blocks))

    def save_slides(self, name: str, *parts: Any) -> None:
        """A PowerPoint file, from the same parts. Each heading starts a slide."""
        blocks = self._read(parts)
        slides.write(_named(name, ".pptx"), blocks + self._unnamed_sources(blocks))

    def save_workbook(self, name: str, sheets: Any, formats: Mapping[str, str] | None = None) -> None:
        """An Excel file. A sheet is a DataFrame, or a list of parts. `formats` has Excel's number formats by column."""
        read = []
        for title, given in (sheets if isinstance(sheets, Mapping) else {"Sheet1": sheets}).items():
            parts = given if isinstance(given, list | tuple) else [given]
            tables = [part.data if is_styled(part) else part for part in parts if is_table(part)]
            others = self._read([part for part in parts if not is_table(part)])
            read.append(workbook.Sheet(str(title), tables, others, self._sources()))
        if not read:
            raise ValueError("A workbook needs at least one sheet.")
        read[0].blocks.extend(self._unnamed_sources([block for sheet in read for block in sheet.blocks]))
        workbook.write(_named(name, ".xlsx"), read, {str(column): code for column, code in (formats or {}).items()})

    def _read(self, parts: Sequence[Any]) -> list[Block]:
        blocks = list(content.read(parts, self._sources()))
        self.placed += [b.source for b in blocks if isinstance(b, Picture) and isinstance(b.source, Figure)]
        return blocks

    def _unnamed_sources(self, blocks: Sequence[Block]) -> list[Block]:
        """A note with the sources that the blocks neither name nor link."""
        texts = [block for block in blocks if isinstance(block, Text)]
        texts += [cell for block in blocks if isinstance(block, Table) for row in block.rows for cell in row]
        said = " ".join(f"{span.text} {span.link}" for text in texts for span in text.spans)
        spans = [
            span
            for source, title in self._sources().items()
            if source not in said and content.MARKDOWN.normalizeLink(source) not in said
            for span in (Span("; "), content.cited(source, title))
        ]
        return [Text("note", [Span("Sources: " if spans[2:] else "Source: "), *spans[1:]])] if spans else []


def _named(name: str, suffix: str) -> str:
    return str(name) if str(name).lower().endswith(suffix) else f"{name}{suffix}"
