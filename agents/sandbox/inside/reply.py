"""What `answer()` and `alert()` have said in a run."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace

from agents.deliverables.columns import Column, is_number, like_prose, text
from agents.deliverables.markdown import is_styled, is_table, markdown_table, shown_columns
from agents.files import NewFile
from agents.sandbox import limits
from agents.spreadsheets import ESCAPED, Preview, needs_escaping

Part = str | Sequence[Column]


class Reply:
    def __init__(self) -> None:
        self._parts: dict[str, Part] = {}  # By their Markdown, so that each is said once.
        self._alerts: dict[str, None] = {}
        self.files: list[NewFile] = []  # The tables that are too large for chat, with their values unrounded.

    def answer(self, markdown: object) -> None:
        """Makes `markdown` the reply. The code goes on, and further calls add paragraphs."""
        self._add(markdown)

    def alert(self, markdown: object = "") -> None:
        """Says that a watched condition holds. A schedule posts `markdown`; in a thread it is part of the answer."""
        self._alerts |= dict.fromkeys(self._add(markdown) or self._add("The condition holds."))

    def texts(self) -> tuple[str | None, str | None]:
        """The answer and the alert. Their tables write numbers as the words around them do."""
        prose = " ".join(part for part in self._parts.values() if isinstance(part, str))
        shown = {key: _markdown(p if isinstance(p, str) else like_prose(p, prose)) for key, p in self._parts.items()}
        return "\n\n".join(shown.values()) or None, "\n\n".join(shown[key] for key in self._alerts) or None

    def _add(self, value: object) -> list[str]:
        parts = self._table(value) if is_table(value) else [str(value).strip()]
        new = {key: part for part in parts if (key := _markdown(part))}
        if sum(len(key) + 2 for key in self._parts | new) > limits.ANSWER_CHARS:
            raise ValueError(f"An answer may have {limits.ANSWER_CHARS:,} characters. Write long results to a file.")
        self._parts |= new
        return list(new)

    def _table(self, table: object) -> list[Part]:
        columns = shown_columns(table)
        if not columns or not (preview := Preview.of(len(columns[0].values), len(columns))):
            return [columns]
        file = _as_csv(shown_columns(getattr(table, "data")) if is_styled(table) else columns)  # noqa: B009
        self.files += [file] if file not in self.files else []
        return [
            [replace(each, values=each.values[: preview.rows]) for each in columns[: preview.columns]],
            preview.note,
        ]


def _markdown(part: Part) -> str:
    return part if isinstance(part, str) else str(markdown_table(part)).strip()


def _as_csv(columns: Sequence[Column]) -> NewFile:
    cells = ([c.name, *(v if isinstance(v, str) or is_number(v) else text(v) for v in c.values)] for c in columns)
    csv.writer(content := io.StringIO()).writerows(zip(*cells, strict=True))
    file = NewFile("table.csv", content.getvalue().encode("utf-8-sig", errors="replace"))
    return replace(file, caveat=ESCAPED) if needs_escaping(file) else file
