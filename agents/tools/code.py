"""`run_python`, and `edit_python`, which changes the last program and runs it again."""

import re
from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Annotated, Any

from langchain_core.tools import ToolException, tool
from pydantic import BeforeValidator, Field

from agents.figures import computed, has_unforeseen_minus, own_words
from agents.sandbox import Outcome
from agents.sandbox.early_run import EarlyRun, Rest
from agents.state import Excerpt, FileRef, Result, file_origins
from agents.text import block, clip, digest, is_clipped, shorten
from agents.tools.calls import Effects, Finish, Output, Run, Runtime, Text, as_list, finish
from agents.tools.context import Context
from agents.tools.sql import Queries
from agents.turn import Work

MAX_OUTPUT_CHARS = 8_000  # What the model sees. Anything longer is data, and belongs in a file.
MAX_EVIDENCE_CHARS = 4_000  # What `show work` keeps of it.
MAX_UNREAD_WORDS = 25  # Of its own, in an `answer()` that is sent unread. Nine in ten plain results have fewer.
MAX_WORDS_BY_A_MINUS = 5  # The same beside a negative result that the code made no provision for: "fell by -3".
HELD = (
    "That answer is not sent yet: read it beside its numbers and any warnings. If it holds, call send_answer. If not, "
    "reply with better wording, or correct the code."
)
UNREAD_TITLE = (
    "An alert's chart is posted on later days, and nobody reads it first. If a title or a label says what only today's "
    "data shows, make it neutral or compute it."
)
NO_ALERT = "alert() was not called, so its condition does not hold now."
ALERT, TITLE = re.compile(r"\balert\("), re.compile(r"title\s*[(=]")
FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)


@tool(response_format="content_and_artifact")
async def run_python(code: Text, runtime: Runtime) -> Output:
    """Run Python in a sandbox."""
    if not (code := fenced[1] if (fenced := FENCED.fullmatch(code)) else code):
        raise ToolException("The argument `code` is empty.")
    return await _run(code, runtime)


def _as_pairs(value: Any) -> list[Any]:
    """Forgives a lone pair, and objects in place of pairs."""
    items = as_list(value)
    pairs = [items] if items and isinstance(items[0], str) else items
    return [[each.get("old"), each.get("new")] if isinstance(each, dict) else each for each in pairs]


# Pairs, since a model takes a twentieth of a second to write each object's keys.
Pair = Annotated[list[Annotated[str, Field(coerce_numbers_to_str=True)]], Field(min_length=2, max_length=2)]
Edits = Annotated[list[Pair], BeforeValidator(_as_pairs)]


@tool(response_format="content_and_artifact")
async def edit_python(edits: Edits, runtime: Runtime) -> Output:
    """For a repair or a follow-up: rerun the last program with [old, new] pairs, each old unique. Keep wording true."""
    code, shown = runtime.state["program"], Effects(announced=True)
    if not code or is_clipped(code):
        return "Not run: there is no whole program to edit. Use run_python.", shown
    for old, new in edits:
        if (count := code.count(old)) != 1:
            return f"Not run, and nothing is changed: {shorten(old, 80)!r} occurs {count} times.", shown
        code = code.replace(old, new)
    return await _run(code, runtime)


async def _run(code: str, runtime: Runtime) -> Output:
    context, step, sandbox = runtime.context, runtime.state["step"], runtime.context.clients.sandbox
    context.announce(step, "running code")
    if problem := await sandbox.problem():
        return problem, {"notices": [problem]}
    early = context.early_runs.pop(step["id"], None)  # Nothing is awaited until it is, so a stop cannot miss it.
    return (await execute(context, step["agent"], code, runtime.state["shown"], step["earlier"].values(), early))[1]


async def submit(
    context: Context, earlier: Collection[Result], code: str, rest: Rest | None = None
) -> tuple[Outcome, Queries]:
    question = context.question
    queries = Queries(context.clients.databases, context.host, question.author, question.person, question.zone)
    sources: dict[str, dict[str, str]] = {card.name: {} for card in question.files if not card.report}
    sources |= {name: each["sources"] for name, each in file_origins(context.history, earlier).items()}
    outcome = await context.clients.sandbox.run(
        code,
        await context.host.open_files(),
        owner=question.person,
        sql=queries.run,
        held=queries.memory,
        zone=question.zone,
        sources=sources,
        databases=list(context.grant.names),
        rest=rest,
    )
    return outcome, queries


async def execute(
    context: Context,
    agent: str,
    code: str,
    told: Collection[str] = (),
    earlier: Collection[Result] = (),
    early: EarlyRun[tuple[Outcome, Queries]] | None = None,
) -> tuple[Outcome, Output]:
    """Run the code, and keep its files and evidence. `told` has the warnings that the model has seen."""
    outcome, queries = (early and await early.finish(code)) or await submit(context, earlier, code)
    new = () if outcome.error else outcome.files
    kept = await context.host.keep_files(new) if new else {}
    unread = [UNREAD_TITLE] if ALERT.search(code) and TITLE.search(code) and not outcome.error else []
    files = [
        FileRef(
            id=number,
            name=name,
            alt=file.alt,
            heading=file.heading,
            doubted=bool(outcome.doubts or unread),
            caveat=file.caveat,
        )
        for (number, name), file in zip(kept.items(), new, strict=True)
    ]

    answer, warnings = (outcome.answer or "").strip(), list(outcome.hinted_warnings)
    gave = "\n".join(filter(None, (clip(outcome.output.strip(), MAX_OUTPUT_CHARS), answer, outcome.error)))
    work = Work(agent, "code", code, clip(gave, MAX_EVIDENCE_CHARS), files=tuple(kept), ok=not outcome.error)
    work = replace(work, queries=await queries.keep(results=work.ok), opened=outcome.opened)
    hints = [*warnings, *queries.warnings, *outcome.hints, *unread]
    warnings += queries.caveats
    effects: Effects = {"work": [asdict(work)], "shown": hints, "held": "", "notices": queries.problems}
    effects["timeouts"] = queries.timeouts
    # The model sees each warning about its data once. Code that it runs after that is its considered reading.
    concerns = [*(hint for hint in hints if hint not in told), *outcome.doubts]
    if not outcome.error:
        ref, opened, links = digest(code), list(outcome.opened), list(outcome.links)
        effects["run"] = Run(ref=ref, code=code, files=files, warnings=warnings, opened=opened, links=links)
        shown = "\n".join([gave, *(file["alt"] for file in files if file["alt"])])
        effects["evidence"] = [Excerpt(kind="code", ref=ref, title="", text=computed(code, shown))]
        effects["found"] = work.output
        effects["previews"] = {
            name: file.preview for name, file in zip(kept.values(), new, strict=True) if not file.alt
        }
        if answer and (concerns or may_conclude(code, answer)):
            effects["held"] = answer
        elif answer:
            effects["finish"] = Finish(text=answer, ok=True, decision=None)
    report = _report(outcome, files, concerns, bool(effects["held"]))
    unreached = not (answer or outcome.error) and ALERT.search(code)
    return outcome, (f"{report}\n{NO_ALERT}" if unreached else report, effects)


@tool(response_format="content_and_artifact")
async def send_answer(runtime: Runtime) -> Output:
    """Send the held answer of the last run as it is."""
    return finish(runtime.state["held"])


def may_conclude(code: str, answer: str) -> bool:
    """Whether the answer's wording, written before its numbers existed, may say more than they bear out."""
    words = own_words(code, answer)
    return words > MAX_UNREAD_WORDS or (words > MAX_WORDS_BY_A_MINUS and has_unforeseen_minus(code, answer))


def describe(files: list[FileRef]) -> str:
    return "; ".join(f"{file['name']} ({file['alt']})" if file["alt"] else file["name"] for file in files)


def _report(outcome: Outcome, files: list[FileRef], concerns: list[str], held: bool) -> str:
    parts = [block("output", clip(outcome.output.strip(), MAX_OUTPUT_CHARS))] if outcome.output.strip() else []
    if outcome.error:
        parts.append(block("error", outcome.error))
    if files:
        parts.append(f"Will be attached: {describe(files)}")
    if concerns:
        parts.append(block("warnings", "\n".join(concerns)))
    if outcome.answer and not outcome.error:
        parts.append(block("answer", clip(outcome.answer.strip(), MAX_OUTPUT_CHARS)))
    if held:
        parts.append(HELD)
    return "\n".join(parts) or "The code ran and printed nothing."
