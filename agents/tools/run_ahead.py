"""Starting a call's program once all but its answer has been written."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pydantic_core import from_json

from agents.sandbox.early_run import ANSWER, EarlyRun, before_answer
from agents.state import Step
from agents.tools.code import run_python, submit
from agents.tools.context import Context

WATCHED_CHARS = 20_000  # Of a call, since each new piece has all of it parsed again.


def run_ahead(context: Context, step: Step, name: str, arguments: str, last_program: Callable[[], str]) -> None:
    """Given a call as far as it has been written. A busy sandbox has no room for a run that waits."""
    if step["id"] in context.early_runs or len(arguments) > WATCHED_CHARS:
        return
    with suppress(ValueError, LookupError, TypeError, AttributeError):  # The whole call is checked once it is there.
        written = from_json(arguments, allow_partial="trailing-strings")
        code = written["code"].lstrip() if name == run_python.name else _edited(last_program(), *written["edits"])
        if ANSWER in code:
            start = context.clients.sandbox.idle and before_answer(code)
            run = partial(submit, context, step["earlier"].values())
            context.early_runs[step["id"]] = EarlyRun(start, run) if start else None


def _edited(code: str, *edits: list[str]) -> str:
    """The program with the edits so far, if the one that is being written can only lie in its answer."""
    for old, new in edits[:-1]:
        code = code.replace(old, new)
    return code if code.find(edits[-1][0]) > code.find(ANSWER) else ""
