"""What an agent is shown of the thread: only what its role needs, within the room that there is."""

import asyncio
import base64
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from agents.files import LocalFile
from agents.memory.conversation import KEPT_EXCHANGES, MAX_TEXT_CHARS, NO_ANSWER, asked, latest, transcribe
from agents.text import block, clip
from agents.turn import FileCard
from agents.work import prompts
from agents.work.ledger import Result, in_order
from agents.work.step import Step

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


async def brief(step: Step, found: str, room: float) -> list[BaseMessage]:
    """The messages that follow the system prompt. `found` holds the results of the step's opening queries."""
    run, tools, piece = step.run, step.agent.tools, int(PIECE_CHARS * room)
    shared = step.task is None or step.agent.context == "shared"
    code = run.history.get("code") if "run_python" in tools else None
    inputs = _inputs(step)
    history, earlier = _conversation(step, room) if shared else ([], _earlier(step, room))
    parts = [
        earlier,
        block("last_code", clip(code, int(CODE_CHARS * room))) if code else "",
        _files(step, room),
        asked(run.question, piece),
        *(_result(result, step, piece) for result in inputs),
        clip(found, piece),
        f"{block('task', clip(step.task, piece))}\n{_destination(step, bool(inputs))}".strip() if step.task else "",
        step.note,
    ]
    text = "\n".join(filter(None, parts))
    images = await _images(step)
    return [*history, HumanMessage([{"type": "text", "text": text}, *images] if images else text)]


def _inputs(step: Step) -> Sequence[Result]:
    if step.agent.context != "shared":
        return step.inputs
    return list(dict.fromkeys([*in_order(step.run.ledger.results), *step.inputs]))


def _result(result: Result, step: Step, limit: int) -> str:
    text = clip(result.text, limit)
    if result.code and "run_python" in step.agent.tools:
        text += "\n" + block("code", clip(result.code, limit))
    attached = "; ".join(f"{file.name} ({file.alt})" if file.alt else file.name for file in result.files)
    return block("result", text, by=result.agent, status="" if result.ok else "failed", attached=attached)


def _destination(step: Step, has_inputs: bool) -> str:
    if step.passes_on:
        return ""
    if not step.final:
        return prompts.TO_COLLEAGUE
    computes = has_inputs and "run_python" in step.agent.tools
    extras = [prompts.ELSE_GIVE_BACK if step.escalates else "", prompts.SHOWN_BELOW if computes else ""]
    return " ".join(filter(None, [prompts.TO_PERSON, *extras]))


def _opening(step: Step, room: float, left_out: bool) -> str:
    summary = step.run.history.get("summary")
    parts = [block("summary", clip(summary, int(PIECE_CHARS * room))) if summary else "", LEFT_OUT if left_out else ""]
    return "\n".join(filter(None, parts))


def _conversation(step: Step, room: float) -> tuple[list[BaseMessage], str]:
    """The thread as alternating messages, which some chat templates insist on, and its latest findings."""
    exchanges, limit = step.run.history.get("exchanges", []), int(SHARED_CHARS * room)
    shown = latest(exchanges, limit)
    messages: list[BaseMessage] = []
    if opening := _opening(step, room, len(shown) < len(exchanges)):
        messages += [HumanMessage(opening), AIMessage("Noted.")]
    findings = ""
    for exchange in shown:
        # Findings go with the next question: a model would copy their form if they seemed to be its own words.
        messages.append(HumanMessage(findings + clip(exchange["asked"], limit // 3)))
        messages.append(AIMessage(clip(exchange.get("answer", NO_ANSWER), limit // 3)))
        findings = block("findings", clip(exchange["findings"], limit // 3)) + "\n" if "findings" in exchange else ""
    return messages, findings.strip()


def _earlier(step: Step, room: float) -> str:
    exchanges, tools = step.run.history.get("exchanges", []), step.agent.tools
    if (
        step.queries and "web_search" in tools and "run_python" not in tools
    ):  # Whoever wrote the queries has read the thread for it.
        text = "\n".join(transcribe(exchange, GLANCE_CHARS) for exchange in exchanges[-1:])
    else:
        limit = int((BACKGROUND_CHARS if step.inputs else FILTERED_CHARS) * room)
        shown = latest(exchanges, limit)
        opening = _opening(step, room, len(shown) < len(exchanges))
        text = "\n".join([opening, *(transcribe(exchange, int(MAX_TEXT_CHARS * room)) for exchange in shown)]).strip()
    return block("earlier", text) if text else ""


def _files(step: Step, room: float) -> str:
    """Profiles for the agent that can open the file, as far as there is room, and a line for each of the rest."""
    question, tools, left = step.run.question, step.agent.tools, int(PROFILES_CHARS * room)
    cards = sorted(question.files, key=lambda card: card.new or _is_named(card, step))[::-1]
    previews, entries = step.run.ledger.previews, []
    for card in cards[:MAX_LISTED_FILES]:
        if report := card.report:
            opens = "run_python" in tools or ("read_file" in tools and report.kind == "document")
            details = [clip(report.profile, left), *report.warnings] if opens and left > 0 else []
            entries.append("\n".join([f"{card.name}: {report.receipt}", *details]))
            left -= len(entries[-1])
        elif card.name not in previews and ("run_python" in tools or _is_named(card, step)):
            entries.append(f"{card.name}: made earlier")
    if len(cards) > MAX_LISTED_FILES:
        entries.append(f"…and {len(cards) - MAX_LISTED_FILES} older files")
    for name, preview in previews.items():
        entries.append(f"{name}: made just now" + (f"\n{preview}" if preview and "run_python" in tools else ""))
    return block("files", "\n\n".join(entries)) if entries else ""


def _is_named(card: FileCard, step: Step) -> bool:
    return card.name.casefold() in f"{step.run.question.text}\n{step.task}".casefold()


async def _images(step: Step) -> list[dict[str, Any]]:
    """Uploaded pictures that are new, recent or named. They are read for each call and stored nowhere."""
    exchanges = step.run.history.get("exchanges", [])[-KEPT_EXCHANGES:]
    recent = {name for exchange in exchanges for name in exchange.get("files", ())}
    names = [
        card.name
        for card in step.run.question.files
        if card.report and card.report.kind == "image" and (card.new or card.name in recent or _is_named(card, step))
    ]
    if not names:
        return []
    if len(names) > MAX_IMAGES:
        step.run.ledger.notices[(0,)] = f"Only the last {MAX_IMAGES} images were looked at."
    files = [file for file in await step.run.host.open_files() if file.name in names[-MAX_IMAGES:]]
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
