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
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

import numpy
import pandas

from agents import deliverables, tables
from agents.errors import FileError
from agents.files import NewFile
from agents.sandbox import limits
from agents.sandbox.inside import compatibility, figures, spreadsheets
from agents.sandbox.inside.figures import FigureCollector
from agents.sandbox.inside.links import typed_links
from agents.sandbox.inside.queries import Client
from agents.sandbox.inside.reply import Reply
from agents.sandbox.inside.source import Source
from agents.sandbox.inside.workspace import Workspace, check_count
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
# Matplotlib does not notice every change to a chart, so one that was drawn ahead may be followed only by these.
LEAVES_CHARTS = re.compile(r"(answer|alert|print|plt\.show|plt\.close)\(")
KEPT_AS_TEXT = (
    "Text that starts with = was saved in the workbook as text, such as {!r}. That is right for data. "
    "A live formula must be written as formula(text)."
)


def preload() -> None:
    numpy.set_printoptions(legacy="1.25")  # 2.5 rather than np.float64(2.5)
    pandas.set_option("display.width", 200, "display.max_columns", 50, "display.max_colwidth", 100)
    # On several threads, `read_csv` maps a large file as shared memory, which the system-call filter refuses.
    pandas.set_option("mode.max_threads", 1)
    deliverables.use_readable_markdown()
    compatibility.adapt()


def warm_up() -> Iterator[None]:
    """Answers with a table and draws a chart, for nobody, pausing wherever it is safe to abandon."""
    table = pandas.DataFrame({"a": ["x", "x"], "b": [1.5, 2.5]}).groupby("a").agg(n=("b", "count"), b=("b", "sum"))
    yield
    (reply := Reply()).answer(table.sort_values("b").reset_index())
    reply.texts()
    yield from figures.warm_up()


class Cell:
    def __init__(self, job: Job, workspace: Workspace, bot: Client) -> None:
        self._job = job
        self._workspace = workspace
        self._source = Source(job.subject)
        self._used: dict[str, bool] = {}  # Whether the code uses each column that `load_table` doubted.
        self._bot = bot
        self._reply = Reply()
        self._warnings: list[str] = []
        self._doubts: list[str] = []
        self._helpers = deliverables.Helpers(self._sources)
        self._kept_as_text: list[str] = []

    def run(self) -> tuple[dict[str, Any], list[bytes]]:
        """The reply's header and attachments."""
        collector = FigureCollector(self._doubt)
        error = self._execute(collector)
        if collector.outdated or any(self._source.uses(column) != used for column, used in self._used.items()):
            return {"outdated": True}, []
        hints = [KEPT_AS_TEXT.format(text[:80]) for text in self._kept_as_text[:1]]
        hint = partial(_note, hints)
        files, opened, links = list[NewFile](), list(self._workspace.opened), list[str]()
        try:
            made = self._workspace.made()
            files = collector.without_charts(made) if error else collector.with_charts(made, self._helpers.placed)
            files = [file if error or file.alt else spreadsheets.finish(file, self._doubt, hint) for file in files]
            links = typed_links(self._source.code, files)
            check_count(len(files) + len(self._reply.files))
            files += [] if error else self._reply.files
        except FileError as refusal:
            error = error or str(refusal)
        except Exception as failure:
            error = error or f"A chart or file could not be collected.\n{self._explain(failure)}"
        answer, alert = self._reply.texts()
        if answer and (found := NOT_A_NUMBER.search(self._source.without_own_words(answer))):
            self._doubt(f"The answer contains {found[0]!r}: a value is missing or a calculation failed.")
        with suppress(ValueError, OSError):
            sys.stdout.flush()
        header = {
            "error": error and error[: limits.ERROR_CHARS],
            "answer": answer,
            "alert": alert,
            "warnings": self._warnings,
            "doubts": self._doubts,
            "hints": hints,
            "opened": opened,
            "links": [url[: limits.NOTE_CHARS] for url in links[: limits.LINKS]],
            "files": [{field: value for field, value in vars(file).items() if field != "data"} for file in files],
        }
        return header, [file.data for file in files]

    def _execute(self, collector: FigureCollector) -> str | None:
        module = sys.modules["__main__"] = ModuleType("__main__")
        sys.argv = [FILENAME]
        load_table = tables.table_loader(self._workspace, self._job.encodings, self._warn, self._uses)
        vars(builtins).update(load_table=load_table, display=print, exit=sys.exit, quit=sys.exit)
        vars(builtins).update(answer=self._reply.answer, alert=self._reply.alert, **self._helpers.by_name())
        deliverables.keep_text_as_text(self._kept_as_text.append)
        if self._job.zone:
            os.environ["TZ"] = self._job.zone
            time.tzset()
        warnings.showwarning = self._show_warning
        try:
            tree = ast.parse(self._source.code, FILENAME)
            if self._job.unfinished:
                exec(compile(tree, FILENAME, "exec"), vars(module))
                collector.draw_ahead(self._helpers.placed)
                code, done = self._source.code + self._bot.rest_of_code(), len(tree.body)
                tree = ast.Module(ast.parse(code, FILENAME).body[done:], [])
                self._source = Source(code)
                if not all(LEAVES_CHARTS.match(ast.unparse(statement)) for statement in tree.body):
                    collector.distrust_ahead()
                if collector.outdated:
                    return None
            last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
            exec(compile(tree, FILENAME, "exec"), vars(module))
            if isinstance(last, ast.Expr):
                value = eval(compile(ast.Expression(last.value), FILENAME, "eval"), vars(module))
                if value is not None and not _is_drawing(value):
                    print(deliverables.as_markdown(value) if deliverables.is_styled(value) else repr(value))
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

    def _uses(self, column: str) -> bool:
        return self._used.setdefault(column, self._source.uses(column))

    def _sources(self) -> dict[str, str]:
        held = (self._job.sources.get(name, {name: ""}) for name in self._workspace.opened)
        databases = {f"the {name or ', '.join(self._job.databases)} database": "" for name in self._bot.queried}
        return {source: title for sources in held for source, title in sources.items()} | databases

    def _explain(self, error: BaseException) -> str:
        """A traceback with only the code's own lines."""
        source = re.split(r"\r\n?|\n", self._source.code)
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
    if type(value).__module__.startswith(("matplotlib.", "seaborn.")):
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
