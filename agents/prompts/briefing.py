"""What an agent is shown of the thread: only what its role needs, within the room that there is."""

import asyncio
import base64
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from agents.conversation import (
    KEPT_EXCHANGES,
    MAX_TEXT_CHARS,
    NO_ANSWER,
    Conversation,
    asked,
    last_code,
    latest,
    transcribe,
)
from agents.files import LocalFile
from agents.prompts import system as prompts
from agents.spec import Agent
from agents.state import Result, Step
from agents.text import block, clip
from agents.tools.code import describe
from agents.tools.context import Context
from agents.turn import FileCard, Question

# Room in characters. All of it shrinks together for a model that cannot read this much.
SHARED_CHARS = 60_000  # The conversation, for agents that share it. Summaries keep it far below this.
FILTERED_CHARS = 8_000  # Earlier answers and findings, for a worker that builds on them.
BACKGROUND_CHARS = 2_000  # The same, for one that has been handed fresh results to work on.
GLANCE_CHARS = 500  # Of the last exchange, for a worker that only needs to know what "it" refers to.
PIECE_CHARS = 48_000  # One question, result or tool output.
CODE_CHARS = 8_000
PROFILES_CHARS = 16_000
MAX_LISTED_FILES = 40
MAX_IMAGES = 4  # Each costs about a thousand tokens in every call.
LEFT_OUT = "(Older messages are left out for lack of room.)"


async def brief(context: Context, agent: Agent, step: Step, found: str = "", room: float = 1) -> list[BaseMessage]:
    """The messages that follow the system prompt. `found` holds the results of the step's opening queries."""
    history, task, piece = context.history, step["task"], int(PIECE_CHARS * room)
    shared = task is None or agent.context == "shared"
    code = last_code(history) if "run_python" in agent.tools else ""
    inputs = _inputs(agent, step)
    messages, earlier = _conversation(history, room) if shared else ([], _earlier(history, agent, step, room))
    parts = [
        earlier,
        block("last_code", clip(code, int(CODE_CHARS * room))) if code else "",
        _files(context.question, agent, step, room),
        asked(context.question, piece),
        *(_result(result, agent, piece) for result in inputs),
        clip(found, piece),
        f"{block('task', clip(task, piece))}\n{_destination(agent, step, bool(inputs))}".strip() if task else "",
        step["note"],
    ]
    text = "\n".join(filter(None, parts))
    images = await _images(context, step)
    return [*messages, HumanMessage([{"type": "text", "text": text}, *images] if images else text)]


def image_notices(context: Context, step: Step) -> list[str]:
    return [f"Only the last {MAX_IMAGES} images were looked at."] if _image_names(context, step)[MAX_IMAGES:] else []


def _inputs(agent: Agent, step: Step) -> Sequence[Result]:
    inputs = [step["earlier"][key] for key in dict.fromkeys(step["inputs"])]
    if agent.context != "shared":
        return inputs
    return list({r["text"]: r for r in (*(r for r in step["earlier"].values() if r["counts"]), *inputs)}.values())


def _result(result: Result, agent: Agent, limit: int) -> str:
    text = clip(result["text"], limit)
    if result["code"] and "run_python" in agent.tools:
        text += "\n" + block("code", clip(result["code"], limit))
    status = "" if result["ok"] else "failed"
    return block("result", text, by=result["agent"], status=status, attached=describe(result["files"]))


def _destination(agent: Agent, step: Step, has_inputs: bool) -> str:
    if step["passes_on"]:
        return ""
    if not step["final"]:
        return prompts.TO_COLLEAGUE
    computes = has_inputs and "run_python" in agent.tools
    extras = [prompts.ELSE_GIVE_BACK if step["escalates"] else "", prompts.SHOWN_BELOW if computes else ""]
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


def _files(question: Question, agent: Agent, step: Step, room: float) -> str:
    """Profiles for the agent that can open the file, as far as there is room, and a line for each of the rest."""
    codes, left, entries = "run_python" in agent.tools, int(PROFILES_CHARS * room), []
    cards = sorted(question.files, key=lambda card: card.new or _is_named(card, question, step))[::-1]
    previews = {name: text for result in step["earlier"].values() for name, text in result["previews"].items()}
    for card in cards[:MAX_LISTED_FILES]:
        if report := card.report:
            opens = codes or ("read_file" in agent.tools and report.kind == "document")
            details = [clip(report.profile, left), *report.warnings] if opens and left > 0 else []
            entries.append("\n".join([f"{card.name}: {report.receipt}", *details]))
            left -= len(entries[-1])
        elif card.name not in previews and (codes or _is_named(card, question, step)):
            entries.append(f"{card.name}: made earlier")
    if len(cards) > MAX_LISTED_FILES:
        entries.append(f"…and {len(cards) - MAX_LISTED_FILES} older files")
    for name, preview in previews.items():
        entries.append(f"{name}: made just now" + (f"\n{preview}" if preview and codes else ""))
    return block("files", "\n\n".join(entries)) if entries else ""


def _is_named(card: FileCard, question: Question, step: Step) -> bool:
    return card.name.casefold() in f"{question.text}\n{step['task']}".casefold()


def _image_names(context: Context, step: Step) -> list[str]:
    """Uploaded pictures that are new, recent or named."""
    exchanges, question = context.history.get("exchanges", [])[-KEPT_EXCHANGES:], context.question
    recent = {name for exchange in exchanges for name in exchange.get("files", ())}
    pictures = (card for card in question.files if card.report and card.report.kind == "image")
    return [card.name for card in pictures if card.new or card.name in recent or _is_named(card, question, step)]


async def _images(context: Context, step: Step) -> list[dict[str, Any]]:
    """They are read for each call and never checkpointed."""
    names = _image_names(context, step)[-MAX_IMAGES:]
    files = [file for file in await context.host.open_files() if file.name in names] if names else []
    return [part for file in files for part in await asyncio.to_thread(_image, file)]


def _image(file: LocalFile) -> list[dict[str, Any]]:
    try:
        data = file.parsed.read_bytes()
    except FileNotFoundError:
        data = b""
    kind = "png" if data.startswith(b"\x89PNG") else "jpeg" if data.startswith(b"\xff\xd8\xff") else None
    if not kind:
        return [{"type": "text", "text": f"(The image {file.name} could not be opened.)"}]
    address = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return [{"type": "image_url", "image_url": {"url": address}}]
