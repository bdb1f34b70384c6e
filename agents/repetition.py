"""Running kept code again. No model is called, unless one is asked to word the result or to mend the code."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage

from agents.answer import conclude
from agents.conversation import Exchange, storable
from agents.figures import has_unforeseen_minus
from agents.meter import Meter
from agents.results import Draft
from agents.sandbox import Outcome
from agents.spec import Agent
from agents.state import Result, Step, first_step
from agents.text import block, clip
from agents.tools.calls import Effects
from agents.tools.code import MAX_OUTPUT_CHARS, execute, may_conclude
from agents.tools.context import Context
from agents.turn import Answer
from agents.worker import Role, build_worker

MAX_MODEL_CALLS = 6  # Enough to look at the data, mend the code, slip once, and word the result.
CODER = Agent(name="coder", prompt="You compute, analyse and draw charts.")  # For a team that has none now.
WORD = (
    "This is a scheduled report, and its code has just run on today's data. Write the report from that output alone, "
    "with no word of scheduling. Charts and files are attached for you."
)
WORD_HELD = "Its answer was worded for earlier data. If every word still holds, call send_answer instead."
MEND = (
    "This scheduled code no longer runs. Mend it with the smallest change that keeps its method, filters, periods and "
    "every call of alert(), and run it. Your last run is kept for later days: it must do all that is left, read the "
    "data, and end with answer(). If the data no longer holds what the code needs, call report_missing; do not guess."
)

Concluded = tuple[Answer, Exchange]


class Repetition:
    """`run` comes first. Each of the others then gives an answer, with the exchange that records it."""

    def __init__(self, context: Context) -> None:
        limits = context.team.limits
        capped = limits.model_copy(update={"model_calls": min(limits.model_calls, MAX_MODEL_CALLS)})
        self._context = replace(context, meter=Meter(capped, context.host))
        self._coder = next((agent for agent in context.team.everyone() if "run_python" in agent.tools), CODER)
        self._calls: list[Effects] = []
        self._shown: list[str] = []  # What a model is told of the runs.
        self._working_files: set[int] = set()
        self._code = ""
        self.last = Outcome()
        self.alert = ""
        self.outage = ""  # Why a database could not be used. The code may have caught that, and gone on without it.

    async def run(self, scripts: Sequence[tuple[str, bool]]) -> None:
        """Each script comes with whether its result is shown. The first that fails is the last to run."""
        for index, (code, shown) in enumerate(scripts):
            self.last, (report, effects) = await execute(self._context, self._coder.name, code)
            self._code = code
            self._calls.append(effects)
            self._shown += [block("code", code), report] if shown or self.last.error else []
            self._working_files.update(() if shown else effects["work"][0]["files"])
            self.alert = "\n\n".join(filter(None, [self.alert, self.last.alert]))
            refused = [query["output"] for query in effects["work"][0]["queries"] if not query["database"]]
            self.outage = next(iter([*effects["notices"], *refused]), "")
            if self.last.error or self.outage:
                self._shown += [block("code", later, status="not reached") for later, _ in scripts[index + 1 :]]
                return

    @property
    def needs_wording(self) -> bool:
        """The code has no answer of its own, or one that today's numbers may not bear out."""
        code, answer = self._code, self.last.answer
        return not answer or bool(self.last.doubts) or may_conclude(code, answer) or has_unforeseen_minus(code, answer)

    @property
    def output(self) -> str:
        """All that the last script printed."""
        return clip(self.last.output.strip(), MAX_OUTPUT_CHARS)

    async def say(self, text: str) -> Concluded:
        """The text as the answer, its figures traced to what the code put out."""
        draft = Draft(self._context, self._coder, self._step("say"), self._calls, text)
        await draft.check()
        return self._conclude(await draft.accept())

    async def word(self) -> Concluded | Result:
        """The report in a model's words, or the step that failed. The model gets no tool with which to compute."""
        return await self._ask(self._step("word", f"{WORD} {WORD_HELD}" if self.last.answer else WORD), ())

    async def mend(self) -> Concluded | Result:
        return await self._ask(self._step("mend", MEND) | {"escalates": True}, ("run_python",))

    async def _ask(self, step: Step, tools: tuple[str, ...]) -> Concluded | Result:
        worker = build_worker(Role(self._coder.model_copy(update={"tools": tools})))
        opening = ToolMessage("\n".join(self._shown), artifact=self._as_one_call(), tool_call_id="opening")
        state = await worker.ainvoke({"step": step, "opening": opening}, context=self._context)
        result: Result = state["results"][step["id"]]
        return self._conclude(state["results"]) if result["ok"] else result

    def _as_one_call(self) -> Effects:
        """A worker opens with one call's effects. Tool calls made up for its transcript would fail on some models."""
        calls, runs = self._calls, [call["run"] for call in self._calls if "run" in call]
        effects = Effects(
            work=[work for call in calls for work in call["work"]],
            evidence=[excerpt for call in calls for excerpt in call.get("evidence", ())],
            held="" if self.last.error else self.last.answer or "",
        )
        if runs:
            effects["run"] = runs[-1] | {
                "files": [file for run in runs for file in run["files"]],
                "warnings": [warning for run in runs for warning in run["warnings"]],
            }
        return effects

    def _step(self, name: str, task: str = "") -> Step:
        return first_step() | {"id": name, "agent": self._coder.name, "task": task, "streams": False}

    def _conclude(self, results: dict[str, Result]) -> Concluded:
        state: Any = {"results": results, "outcome": next(iter(results))}
        answer, exchange = conclude(self._context, state)
        exchange["databases"] = list(self._context.grant.names)
        if len(self._calls) > 1 and not self.last.error:  # A follow-up that ran only the last would read old files.
            exchange["code"] = storable("\n\n".join(call["run"]["code"] for call in self._calls))
        return replace(answer, files=tuple(file for file in answer.files if file not in self._working_files)), exchange
