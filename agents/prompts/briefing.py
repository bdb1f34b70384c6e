"""What an agent is shown of the thread: only what its role needs, within the room that there is."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from agents.conversation import (
    MAX_TEXT_CHARS,
    NO_ANSWER,
    Conversation,
    asked,
    file_previews,
    is_cut,
    last_code,
    latest,
    transcribe,
)
from agents.prompts import system as prompts
from agents.prompts.files import file_entries
from agents.prompts.pictures import View
from agents.spec import Agent
from agents.state import Result, Step
from agents.text import block, clip
from agents.tools.code import describe
from agents.tools.context import Context

# Room in characters. All of it shrinks together for a model that cannot read this much.
SHARED_CHARS = 60_000  # The conversation, for agents that share it. Summaries keep it far below this.
FILTERED_CHARS = 8_000  # Earlier answers and findings, for a worker that builds on them.
BACKGROUND_CHARS = 2_000  # The same, for one that has been handed fresh results to work on.
GLANCE_CHARS = 500  # Of the last exchange, for a worker that only needs to know what "it" refers to.
PIECE_CHARS = 48_000  # One question, result or tool output.
CODE_CHARS = 8_000
CUT = (
    "What was written here is more than the model can read at once, so a part was left out. Attach long text as a file."
)
SCHEDULE_PROPOSED = "The schedule has been offered to the person already. Answer for now, with no word of scheduling."
LEFT_OUT = "(Older messages are left out for lack of room.)"


def brief(
    context: Context, agent: Agent, step: Step, images: View, found: str = "", room: float = 1
) -> list[BaseMessage]:
    """The messages that follow the system prompt. `found` holds the results of the step's opening queries."""
    history, task, piece = context.history, step["task"], int(PIECE_CHARS * room)
    shared = task is None or agent.context == "shared"
    code = last_code(history) if "run_python" in agent.tools else ""
    inputs, files = _inputs(agent, step), file_entries(context.question, agent, step, room, file_previews(history))
    messages, earlier = _conversation(history, room) if shared else ([], _earlier(history, agent, step, room))
    parts = [
        earlier,
        block("last_code", clip(code, int(CODE_CHARS * room))) if code else "",
        block("files", "\n\n".join(f"{name}: {text}" for name, text in files.items())) if files else "",
        asked(context.question, piece),
        *(_result(result, agent, piece) for result in inputs),
        clip(_evidence(step, inputs) if step["checks"] else found, piece),
        block("task", clip(task, piece)) if task else "",
        "" if task is None else _destination(agent, step, bool(inputs)),
        step["note"],
        SCHEDULE_PROPOSED if any(p.get("cron") for r in step["earlier"].values() for p in r["proposals"]) else "",
    ]
    text = "\n".join(filter(None, parts))
    return [*messages, HumanMessage([{"type": "text", "text": text}, *images.parts] if images.parts else text)]


def shown_code(context: Context, agent: Agent, step: Step, room: float) -> str:
    """The last program in the briefing, as it stands there: that of an input, or else of an earlier turn."""
    codes = [result["code"] for result in _inputs(agent, step) if result["code"]]
    if codes:
        return clip(codes[-1], int(PIECE_CHARS * room))
    return clip(last_code(context.history), int(CODE_CHARS * room))


def omissions(context: Context, room: float) -> list[str]:
    """What the person must be told that the model was not shown of their messages."""
    return [CUT] if is_cut(context.question, int(PIECE_CHARS * room)) else []


def _inputs(agent: Agent, step: Step) -> Sequence[Result]:
    inputs = [step["earlier"][key] for key in dict.fromkeys(step["inputs"])]
    if agent.context != "shared":
        return inputs
    return list({r["text"]: r for r in (*(r for r in step["earlier"].values() if r["counts"]), *inputs)}.values())


def _result(result: Result, agent: Agent, limit: int) -> str:
    text = clip(result["text"], limit)
    if result["code"] and "run_python" in agent.tools:
        text += "\n" + block("code", clip(result["code"], limit))
    status = "" if result["ok"] else "unfinished"
    return block("result", text, by=result["agent"], status=status, attached=describe(result["files"]))


def _evidence(step: Step, inputs: Sequence[Result]) -> str:
    """What tools gave in this turn, and the passages behind any figures from earlier ones."""
    excerpts = {each["ref"]: each for result in step["earlier"].values() for each in result["evidence"]}
    texts = {ref: each["text"] for ref, each in excerpts.items()}
    for traced in (traced for result in inputs for traced in result["figures"] if traced["passage"]):
        if traced["passage"].strip("…") not in " ".join(texts.get(traced["ref"], "").split()):
            texts[traced["ref"]] = f"{texts.get(traced['ref'], '')}\n{traced['passage']}".strip()
    return "\n".join(block("evidence", text, source=ref) for ref, text in texts.items())


def _destination(agent: Agent, step: Step, has_inputs: bool) -> str:
    if not (step["final"] or step["task"]):
        return prompts.OWN_PART
    if step["passes_on"]:
        return ""
    if not step["final"]:
        return prompts.TO_COLLEAGUE
    computes = has_inputs and "run_python" in agent.tools
    extras = [prompts.ELSE_GIVE_BACK if step["escalates"] else "", prompts.REPEAT_LITTLE if computes else ""]
    return " ".join(filter(None, [prompts.TO_PERSON, *extras]))


def _opening(history: Conversation, room: float, left_out: bool) -> str:
    summary = history.get("summary")
    parts = [block("summary", clip(summary, int(PIECE_CHARS * room))) if summary else "", LEFT_OUT if left_out else ""]
    return "\n".join(filter(None, parts))


def _conversation(history: Conversation, room: float) -> tuple[list[BaseMessage], str]:
    """The thread as alternating messages, which some chat templates insist on, and its latest findings."""
    exchanges, limit = history.get("exchanges", []), int(SHARED_CHARS * room)
    shown = latest(exchanges, limit)
    messages: list[BaseMessage] = []
    if opening := _opening(history, room, len(shown) < len(exchanges)):
        messages += [HumanMessage(opening), AIMessage("Noted.")]
    findings = ""
    for exchange in shown:
        # Findings go with the next question: a model would copy their form if they seemed to be its own words.
        messages.append(HumanMessage(findings + clip(exchange["asked"], limit // 3)))
        messages.append(AIMessage(clip(exchange.get("answer", NO_ANSWER), limit // 3)))
        findings = block("findings", clip(exchange["findings"], limit // 3)) + "\n" if "findings" in exchange else ""
    return messages, findings.strip()


def _earlier(history: Conversation, agent: Agent, step: Step, room: float) -> str:
    exchanges = history.get("exchanges", [])
    if step["queries"] and "web_search" in agent.tools and "run_python" not in agent.tools:
        # Whoever wrote the queries has read the thread for it.
        text = "\n".join(transcribe(exchange, GLANCE_CHARS) for exchange in exchanges[-1:])
    else:
        shown = latest(exchanges, int((BACKGROUND_CHARS if step["inputs"] else FILTERED_CHARS) * room))
        opening = _opening(history, room, len(shown) < len(exchanges))
        text = "\n".join([opening, *(transcribe(exchange, int(MAX_TEXT_CHARS * room)) for exchange in shown)]).strip()
    return block("earlier", text) if text else ""
