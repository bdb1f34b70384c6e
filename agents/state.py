"""The state of a team's graph. It is plain JSON, so any checkpointer can store it without knowing our classes."""

import operator
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Annotated, Any, Literal, NotRequired, cast

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from langgraph.graph.state import CompiledStateGraph
from typing_extensions import TypedDict  # The one that pydantic accepts on Python 3.11.

from agents.conversation import Conversation, Origin, Traced
from agents.spec import Agent

Graph = CompiledStateGraph[Any, Any, Any, Any]
News = Literal["day", "week", "month", "year", "any"]  # The last period whose news is searched, or the whole web.
# The tag of a subgraph whose own checkpoints need not be stored: one model call as a rule, and never an interrupt.
TRANSIENT = "threadcrew:transient"
# Opens the last paragraph of a step that found every fact, but gave the task back for work that it cannot do.
LEFT_TO_DO = "Left for a colleague:"


class FileRef(TypedDict):
    """A file that is stored with the thread."""

    id: int
    name: str
    alt: str | None  # Only images have one.
    heading: str  # A chart's kind and title.
    doubted: bool  # Something seemed wrong with the run that made it.
    caveat: NotRequired[str]  # What the person must be told if they get it.


class Excerpt(TypedDict):
    """Evidence: text that a tool gave. `kind`, `ref` and `title` are those of a `Trace`."""

    kind: str
    ref: str
    title: str
    text: str


class Halt(TypedDict):
    """Why the whole turn has to end: a limit, or a model service that fails."""

    reason: str
    error: bool


class Result(TypedDict):
    """How a step ended."""

    id: str
    teams: list[str]
    agent: str
    task: str | None
    inputs: list[str]
    announced: bool  # It was shown as a hand-off.
    counts: bool  # It belongs in the answer, unlike a plan, a review or a draft that was replaced.
    text: str
    ok: bool  # If not, `text` says what went wrong or is lacking, or holds what was found before the `halt`.
    halt: Halt | None
    decisions: list[Any]  # Plans, hand-offs or requests for a revision: the pattern knows which.
    caveats: list[str]
    sources: dict[str, str]  # Titles by address.
    looked_up: bool  # A tool had run in the thread, so its figures were checked.
    figures: list[Traced]  # Those of its text and its code that were traced.
    evidence: list[Excerpt]  # What it used of its tools' output, shortened.
    pictures: list[str]  # As in `Answer`.
    repeats: dict[str, list[str]]  # Likewise.
    code: str  # The last of the step that worked.
    warnings: list[str]  # What `load_table` assumed for that code.
    files: list[FileRef]  # To deliver.
    previews: dict[str, str]  # New data files by name, for later steps.
    origins: dict[str, Origin]  # Of those that hold retrieved data.
    work: list[dict[str, Any]]  # Its tool calls, as the fields of `Work`.
    notices: list[str]  # What the person must be told, whatever the models say.
    choices: list[str] | None  # Set if `text` is a question back to the person.
    silent: bool  # The person's message wants no reply.
    proposals: list[dict[str, Any]]  # As the fields of `Proposal`.


class Step(TypedDict):
    """A piece of work for one member. Every member's graph takes one, and returns `results` and its `outcome`."""

    id: str  # Its parent's id, a dot, and a name that is unique under that parent.
    teams: list[str]  # The nested teams that it is in, outermost first.
    agent: str
    task: str | None  # None for an agent that takes the person's message itself. Empty if the question is its task.
    queries: list[str]  # Searched before the first model call.
    news_of_last: NotRequired[News]  # For those queries.
    earlier: dict[str, Result]  # The turn's results so far.
    inputs: list[str]  # The ids of those that it works from.
    announced: bool  # It is shown as a hand-off at once. Otherwise only if it uses a tool.
    final: bool  # Its text is expected to be the answer.
    streams: bool  # If so, that text may be shown while it is written.
    passes_on: bool  # Its pattern tells it what to do with work that is not its own.
    escalates: bool  # Someone above it can act on what it lacks.
    checks: bool  # It is shown the evidence behind its inputs.
    note: str  # Said last rather than in the system prompt, which stays the same so that it can be cached.
    request: NotRequired[dict[str, Any]]  # Outside the bot, the question and the conversation before it.


class PlannedStep(TypedDict):
    id: str
    agent: str
    task: str | None
    queries: list[str]
    news_of_last: NotRequired[News]
    after: list[str]  # The ids of the steps that it waits for.
    final: bool


Results = Annotated[dict[str, Result], operator.or_]  # By id, in the order in which they were added.


class TeamState(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]  # Outside the bot, the conversation.
    step: Step  # What the team was asked.
    plan: list[PlannedStep]
    results: Results
    outcome: str  # The id of the result that ended the team's work.


def first_step() -> Step:
    """The person's question, as the step that the outermost team is given."""
    return Step(
        id="0",
        teams=[],
        agent="",
        task=None,
        queries=[],
        earlier={},
        inputs=[],
        announced=False,
        final=True,
        streams=True,
        passes_on=False,
        escalates=False,
        checks=False,
        note="",
    )


def substep(
    state: TeamState, name: object, agent: Agent, task: str | None = None, inputs: Sequence[str] = (), **fields: Any
) -> Step:
    """A step for a member of the team. Without a `task` it takes over the team's own."""
    parent = state["step"]
    results = {key: result | {"work": []} for key, result in state["results"].items()}
    step: Any = parent | {
        "id": f"{parent['id']}.{name}",
        "teams": [*parent["teams"], parent["agent"]] if parent["agent"] else [],
        "agent": agent.name,
        "earlier": parent["earlier"] | results,
        "inputs": [*parent["inputs"], *inputs],
        "passes_on": False,
        "note": "",
    }
    if task is not None:
        step |= {"task": task, "queries": [], "escalates": False}
    step["announced"] = bool(agent.team or agent.graph or (step["task"] is not None and not agent.reviewer))
    step |= fields | {"final": parent["final"] and fields.get("final", False)}
    return cast(Step, step)


def new_result(step: Step, text: str = "", **fields: Any) -> Result:
    given: Any = {key: step[key] for key in ("id", "teams", "agent", "task", "inputs", "announced")}
    given |= {"counts": True, "text": text, "ok": True, "halt": None, "code": "", "looked_up": False}
    given |= {"choices": None, "silent": False, "proposals": []}
    given |= {key: {} for key in ("sources", "previews", "origins", "repeats")}
    given |= {key: [] for key in ("decisions", "caveats", "figures", "evidence", "pictures")}
    given |= {key: [] for key in ("warnings", "files", "work", "notices")}
    return cast(Result, given | fields)


def goes_on(result: Result) -> bool:
    """Whether a later step can build on it. A question back and a silence end the turn."""
    return result["ok"] and result["choices"] is None and not result["silent"]


def children(parent: str, results: dict[str, Result]) -> list[Result]:
    """The results of a team's own steps, without those of the teams inside it."""
    return [result for key, result in results.items() if key.rpartition(".")[0] == parent]


def file_origins(history: Conversation, results: Iterable[Result]) -> dict[str, Origin]:
    """Of the thread's files that hold retrieved data, by name."""
    holders = [history.get("origins", {}), *(exchange.get("origins", {}) for exchange in history.get("exchanges", []))]
    return {name: origin for held in (*holders, *(r["origins"] for r in results)) for name, origin in held.items()}


def supersede(earlier: Iterable[FileRef], later: Sequence[FileRef]) -> list[FileRef]:
    """The files of two runs at one task, without charts that were redrawn and files that were written again."""

    def replaces(new: FileRef, old: FileRef) -> bool:
        if not (old["alt"] and new["alt"]):
            is_other_format = bool(old.get("caveat")) and PurePath(old["name"]).stem == PurePath(new["name"]).stem
            return old["name"] == new["name"] or is_other_format
        return old["doubted"] or (old["heading"] or old["alt"]) == (new["heading"] or new["alt"])

    return [*(old for old in earlier if not any(replaces(new, old) for new in later)), *later]
