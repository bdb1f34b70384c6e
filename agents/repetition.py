"""Running kept code again. No model is called, unless one is asked to word the result or to change the code."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException, tool

from agents.answer import WORK, conclude
from agents.conversation import Exchange, storable
from agents.figures import own_words
from agents.figures.numbers import numbers
from agents.meter import Meter
from agents.results import Draft
from agents.sandbox import Outcome
from agents.spec import Agent
from agents.state import Result, Step, first_step
from agents.text import block, clip
from agents.tools.calls import Effects, Output, Text, finish
from agents.tools.code import HELD, MAX_OUTPUT_CHARS, Edits, execute, may_conclude
from agents.tools.context import Context
from agents.turn import Answer, Work
from agents.worker import Role, build_worker

MAX_MODEL_CALLS = 6  # Enough to look at the data, mend the code, slip once, and word the result.
MAX_WORDS_AFTER_A_LOOK = 10  # Of its own, in a plain answer. A coder that has seen the data uses more to conclude.
CODER = Agent(name="coder", prompt="You compute, analyse and draw charts.")  # For a team that has none now.
WORD = (
    "This saved code has just run on today's data. Its wording was written for earlier data. Write the report from "
    "that output alone, with no word of how it came to be run. Charts and files are attached for you."
)
WORD_HELD = "If today's output bears out every word, call send_answer instead."
WORD_FILES = "If it does not bear out a title or a sentence that the code types into a chart or file, call reword."
UNUSABLE = "The model gave no usable reply."
UNREAD = "⚠️ No model could read this, so it is the code's own output, in words that were written for earlier data. {}"
WITHHELD = "⚠️ Its charts and files are left out: their wording no longer holds, and could not be put right."
MEND = (
    "This scheduled code no longer runs. Mend it with the smallest change that keeps its method, filters, periods and "
    "every call of alert(), and run it. Your last run is kept for later days: it must do all that is left, read the "
    "data, and end with answer(). If the data no longer holds what the code needs, call report_missing; do not guess."
)
FOLLOW = (
    "The notes have changed since this scheduled code was written.\n{}\nIf it breaks no note in force, and does "
    "nothing only for a removed one, call keep_code. Otherwise make the smallest change that puts that right, and run "
    "it. Your last run replaces all this code on later days: it must read the data, and end with answer(). If the data "
    "lacks what a note needs, call report_missing."
)

Concluded = tuple[Answer, Exchange]
Scripts = Sequence[tuple[str, bool]]  # Each comes with whether its result is shown.


class Repetition:
    """`run` comes first. Each of the others then gives an answer, with the exchange that records it."""

    def __init__(self, context: Context) -> None:
        limits = context.team.limits
        capped = limits.model_copy(update={"model_calls": min(limits.model_calls, MAX_MODEL_CALLS)})
        self._context = replace(context, meter=Meter(capped, context.host))
        self._coder = next((agent for agent in context.team.everyone() if "run_python" in agent.tools), CODER)

    async def run(self, scripts: Scripts) -> None:
        """The first script that fails is the last to run. Each call starts afresh."""
        self._scripts = scripts
        self._calls: list[Effects] = []
        self._shown: list[str] = []  # What a model is told of the runs.
        self._working_files: set[int] = set()
        self.alert, self._said = "", "Done."
        self.outage = ""  # Why a query gave nothing, if that is no bug or the code went on without it.
        for index, (code, shown) in enumerate(scripts):
            self.last, (report, effects) = await execute(self._context, self._coder.name, code)
            self._calls.append(effects)
            self._shown += [block("code", code), report.removesuffix(HELD)] if shown or self.last.error else []
            self._working_files.update(() if shown else effects["work"][0]["files"])
            self._said = (shown and _own_text(self.last)) or self._said
            self.alert = "\n\n".join(filter(None, [self.alert, self.last.alert]))
            failed = [query for query in effects["work"][0]["queries"] if query["rows"] is None]
            causes = [query["output"] for query in failed if not (query["database"] and self.last.error)]
            self.outage = next(iter([*effects["notices"], *effects["timeouts"], *causes]), "")
            if self.last.error or self.outage:
                self._shown += [block("code", later, status="not reached") for later, _ in scripts[index + 1 :]]
                return

    @property
    def work(self) -> tuple[Work, ...]:
        return WORK.validate_python(self._as_one_call()["work"])

    @property
    def is_plain(self) -> bool:
        """Whether the result only states figures, as far as its length and its signs tell, and nothing seems wrong."""
        codes = [code for code, _ in self._scripts]
        looked_first = any(own_words(code, self._said) > MAX_WORDS_AFTER_A_LOOK for code in codes[1:])
        return not (self.last.doubts or looked_first or any(may_conclude(code, self._said) for code in codes))

    async def say(self, text: str = "") -> Concluded:
        """The text, or else the code's own, as the answer. Its figures are traced to what the code put out."""
        draft = Draft(self._context, self._coder, self._step("say"), self._calls, text or self._said)
        await draft.check()
        return self._conclude(await draft.accept())

    async def word(self) -> tuple[Concluded, str]:
        """The report once a model has read it beside its numbers. Or else the code's own, with a warning."""
        worded = await self._word()
        return (await self.say(), UNREAD.format(worded)) if isinstance(worded, str) else (worded, "")

    async def _word(self) -> Concluded | str:
        """No rule tells a label from a conclusion in every language, so a model reads. It cannot compute."""
        has_files = any(set(call["work"][0]["files"]) - self._working_files for call in self._calls)
        task = " ".join([WORD, *[WORD_HELD] * bool(self.last.answer), *[WORD_FILES] * has_files])
        results = await self._ask(self._step("word", task), (), [_reword_tool(self._scripts)] * has_files)
        if not (result := results["word"])["ok"]:
            return result["halt"]["reason"] if result["halt"] else UNUSABLE
        if not result["decisions"]:
            lost = any(numbers(self.last.answer or "")) and not any(numbers(result["text"]))  # As in an apology.
            return UNUSABLE if lost else self._conclude(results)
        again = Repetition(self._context)
        await again.run(result["decisions"][-1])
        if again.last.error or again.outage or again._findings() != self._findings():
            answer, exchange = self._conclude(results)
            return replace(answer, text=f"{answer.text}\n\n{WITHHELD}", files=()), exchange
        return await again.say(result["text"])

    async def mend(self) -> Concluded | Result:
        results = await self._ask(self._step("mend", MEND) | {"escalates": True}, ("run_python",))
        return self._conclude(results) if results["mend"]["ok"] else results["mend"]

    async def follow(self, added: Sequence[int], removed: Mapping[int, str]) -> Concluded | bool:
        """The result of code that was changed to follow the notes. Or else, whether the code follows them as it is."""
        changes = [*(f"Added: note {n}" for n in added), *(f"Removed: note {n} {text}" for n, text in removed.items())]
        step = self._step("follow", FOLLOW.format("\n".join(changes))) | {"escalates": True}
        # The code's figures and files are in doubt, so they are neither evidence nor sent.
        results = await self._ask(step, ("run_python",), [keep_code], Effects(work=self._as_one_call()["work"]))
        if (result := results["follow"])["ok"] and result["code"] and not result["decisions"]:
            return result["code"].strip() == self._scripts[-1][0].strip() or self._conclude(results)
        return result["ok"] and bool(result["decisions"])

    async def _ask(
        self, step: Step, tools: tuple[str, ...], extra: Sequence[BaseTool] = (), effects: Effects | None = None
    ) -> dict[str, Result]:
        worker = build_worker(Role(self._coder.model_copy(update={"tools": tools}), tools=extra))
        opening = ToolMessage("\n".join(self._shown), artifact=effects or self._as_one_call(), tool_call_id="opening")
        state = await worker.ainvoke({"step": step, "opening": opening}, context=self._context)
        results: dict[str, Result] = state["results"]
        return results

    def _findings(self) -> tuple[list[str], set[object]]:
        """What no change of wording may change: the queries, and the figures that were computed."""
        queries = [query["sql"] for call in self._calls for query in call["work"][0]["queries"]]
        texts = (excerpt["text"] for call in self._calls for excerpt in call["evidence"])
        return queries, {number.values for text in texts for number in numbers(text)}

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


def _own_text(outcome: Outcome) -> str:
    """Its answer, or else what it printed, as a code block."""
    printed = clip(outcome.output.strip(), MAX_OUTPUT_CHARS)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", printed))])
    return outcome.answer or (printed and f"{fence}\n{printed}\n{fence}")


@tool(response_format="content_and_artifact")
async def keep_code() -> Output:
    """The code needs no change."""
    return finish(decision=True)


def _reword_tool(scripts: Scripts) -> BaseTool:
    @tool(response_format="content_and_artifact")
    async def reword(edits: Edits, report: Text) -> Output:
        """Make today's charts and files again with [old, new] pairs of the code's wording, and send `report`."""
        edited = list(scripts)
        for old, new in edits:
            if not (old and any(old in code for code, _ in edited)):
                raise ToolException(f"{clip(old, 80)!r} is not in the code.")
            edited = [(code.replace(old, new), shown) for code, shown in edited]
        if not report or [_shape(code) for code, _ in edited] != [_shape(code) for code, _ in scripts]:
            raise ToolException("Change only words within quotes, and give the whole report.")
        return finish(report, decision=edited)

    return reword


def _shape(code: str) -> str:
    """The code's syntax tree, without the text of its strings."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError):
        return ""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = ""
    return ast.dump(tree)
