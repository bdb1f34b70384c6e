"""Running code as one notebook cell, and gathering what it said, made and warned of."""

import ast
import builtins
import io
import os
import re
import sys
import time
import traceback
import warnings
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy
import openpyxl
import pandas

from agents import tables
from agents.errors import FileError
from agents.files import NewFile
from agents.sandbox import limits
from agents.sandbox.inside.figures import FigureCollector
from agents.sandbox.inside.links import typed_links
from agents.sandbox.inside.source import Source
from agents.sandbox.inside.workspace import Workspace
from agents.sandbox.jobs import Job

FILENAME = "<code>"
# The innermost frames say what went wrong. Deep recursion would add hundreds.
FRAMES = 4
PARTS = 3  # Of a result that are looked at to tell a drawing: `hist` returns its bars third.

# Warnings about the code's style or a chart's layout, which cast no doubt on the result.
NOISE = (
    DeprecationWarning,
    PendingDeprecationWarning,
    FutureWarning,
    ImportWarning,
    ResourceWarning,
    SyntaxWarning,
    pandas.errors.PerformanceWarning,
)
NOISY_TEXT = re.compile(
    r"layout|non-interactive|set_ticklabels|FixedFormatter|No artists with labels|missing from font|default style"
    r"|extension is not supported|Boolean Series key|has match groups|Creating legend",
    re.IGNORECASE,
)
NOT_A_NUMBER = re.compile(r"(?<![\w/])(?:nan|NaN|NaT|inf)(?![^\W\dA-Z])|<NA>")


def preload() -> None:
    numpy.set_printoptions(legacy="1.25")  # 2.5 rather than np.float64(2.5)
    pandas.set_option("display.width", 200, "display.max_columns", 50, "display.max_colwidth", 100)
    # On several threads, `read_csv` maps a large file as shared memory, which the system-call filter refuses.
    pandas.set_option("mode.max_threads", 1)
    tables.keep_digits()
    bind = openpyxl.cell.Cell._bind_value

    def bind_text_as_text(cell: Any, value: object) -> None:
        """openpyxl makes a formula of any text that starts with "=", though it may come from a page or an upload."""
        bind(cell, value)
        if cell.data_type == "f" and isinstance(value, str):
            cell.data_type = "s"

    openpyxl.cell.Cell._bind_value = bind_text_as_text


class Cell:
    def __init__(self, job: Job, workspace: Workspace) -> None:
        self._job = job
        self._workspace = workspace
        self._source = Source(job.subject)
        self._answers: list[str] = []
        self._alerts: dict[str, None] = {}
        self._warnings: list[str] = []
        self._doubts: list[str] = []

    def run(self) -> tuple[dict[str, Any], list[bytes]]:
        """The reply's header and attachments."""
        collector = FigureCollector(self._doubt)
        error = self._execute()
        files, opened, links = list[NewFile](), list(self._workspace.opened), list[str]()
        try:
            made = self._workspace.made()
            files = collector.without_charts(made) if error else collector.with_charts(made)
            links = typed_links(self._job.subject, files)
        except FileError as refusal:
            error = error or str(refusal)
        except Exception as failure:
            error = error or f"A chart or file could not be collected.\n{self._explain(failure)}"
        answer = "\n\n".join(self._answers) or None
        if answer and (found := NOT_A_NUMBER.search(self._source.without_own_words(answer))):
            self._doubt(f"The answer contains {found[0]!r}: a value is missing or a calculation failed.")
        with suppress(ValueError, OSError):
            sys.stdout.flush()
        header = {
            "error": error and error[: limits.ERROR_CHARS],
            "answer": answer,
            "alert": "\n\n".join(self._alerts) or None,
            "warnings": self._warnings,
            "doubts": self._doubts,
            "opened": opened,
            "links": [url[: limits.NOTE_CHARS] for url in links[: limits.LINKS]],
            "files": [{"name": file.name, "alt": file.alt, "heading": file.heading} for file in files],
        }
        return header, [file.data for file in files]

    def _execute(self) -> str | None:
        module = sys.modules["__main__"] = ModuleType("__main__")
        sys.argv = [FILENAME]
        load_table = tables.table_loader(self._workspace, self._job.encodings, self._warn, self._source.uses)
        vars(builtins).update(answer=self.answer, load_table=load_table, display=print, exit=sys.exit, quit=sys.exit)
        vars(builtins).update(alert=self.alert)
        if self._job.zone:
            os.environ["TZ"] = self._job.zone
            time.tzset()
        warnings.showwarning = self._show_warning
        try:
            tree = ast.parse(self._job.subject, FILENAME)
            last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
            exec(compile(tree, FILENAME, "exec"), vars(module))
            if isinstance(last, ast.Expr):
                value = eval(compile(ast.Expression(last.value), FILENAME, "eval"), vars(module))
                if value is not None and not _is_drawing(value):
                    print(repr(value))
        except SystemExit as stop:
            return f"The code exited with: {stop.code}" if stop.code else None
        except BaseException as error:
            return self._explain(error)
        finally:
            for value in list(vars(module).values()):
                if isinstance(value, io.IOBase):  # Files that the code left open.
                    with suppress(ValueError, OSError):
                        value.flush()
        return None

    def answer(self, markdown: object) -> None:
        """Makes `markdown` the reply. The code goes on, and further calls add paragraphs."""
        text = tables.as_markdown(markdown).strip()
        if sum(len(part) + 2 for part in self._answers) + len(text) > limits.ANSWER_CHARS:
            raise ValueError(f"An answer may have {limits.ANSWER_CHARS:,} characters. Write long results to a file.")
        if text and text not in self._answers:
            self._answers.append(text)

    def alert(self, markdown: object = "") -> None:
        """Says that a watched condition holds. A schedule posts `markdown`; in a thread it is part of the answer."""
        text = tables.as_markdown(markdown).strip() or "The condition holds."
        self.answer(text)
        self._alerts[text] = None

    def _explain(self, error: BaseException) -> str:
        """A traceback with only the code's own lines."""
        source = re.split(r"\r\n?|\n", self._job.subject)
        frames = traceback.walk_tb(error.__traceback__)
        numbers = [number for frame, number in frames if frame.f_code.co_filename == FILENAME]
        lines = [
            f"Line {number}: {source[number - 1].strip()[:200]}"
            for number in list(dict.fromkeys(numbers))[-FRAMES:]
            if 0 < number <= len(source)
        ]
        lines.append("".join(traceback.format_exception_only(error)).strip())
        if isinstance(error, MemoryError):
            lines.append(f"A run may use {self._job.memory_mb} MB of memory.")
        elif any(isinstance(cause, PermissionError) for cause in (error, error.__context__)):
            lines.append("Code has no network, cannot start programs, and can use only files in its working folder.")
        return "\n".join(lines)

    def _show_warning(self, message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        if not issubclass(category, NOISE) and not NOISY_TEXT.search(str(message)):
            self._doubt(f"{category.__name__}: {message}")

    def _warn(self, text: str) -> None:
        _note(self._warnings, text)

    def _doubt(self, text: str) -> None:
        _note(self._doubts, text)


def _is_drawing(value: Any, depth: int = 2) -> bool:
    """Whether it is what a plotting call returns: a part of a chart, or a few of them in some container."""
    if type(value).__module__.startswith("matplotlib."):
        return True
    if isinstance(value, numpy.ndarray | pandas.Series):
        value = list(numpy.ravel(value)[:PARTS]) if value.dtype == object else None
    elif isinstance(value, dict):
        value = list(value.values())
    return depth > 0 and isinstance(value, list | tuple) and any(_is_drawing(part, depth - 1) for part in value[:PARTS])


def _note(notes: list[str], text: str) -> None:
    text = text.strip()[: limits.NOTE_CHARS]
    if text not in notes and len(notes) < limits.NOTES:
        notes.append(text)
