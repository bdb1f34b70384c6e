"""`threadcrew ask` and `threadcrew chat`."""

import asyncio
import json
import re
import shlex
import signal
import sys
import threading
import uuid
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from agents.errors import CrewError, FileError
from bot.core.messages import Outgoing
from bot.markdown.pasted import trimmed
from bot.services import Services
from bot.storage.records import Reply
from bot.terminal.session import Session

EXIT_STATUS = {"answered": 0, "stopped": 130}
WELCOME = "Ask a question. `/file PATH` attaches a file, Ctrl-C stops a run, Ctrl-D leaves, `help` says more."


async def ask(
    services: Services, question: str, files: Sequence[Path], team: str | None, thread: str | None, as_json: bool
) -> int:
    session = await _session(services, team, thread, replies=not as_json)
    if question == "-":
        question = (await asyncio.to_thread(sys.stdin.read)).lstrip("\ufeff")
    reply = await _say(session, trimmed(question), files) or Reply.plain("Forgotten.")
    if as_json:
        print(json.dumps(_as_json(session, reply), ensure_ascii=False), flush=True)
    elif reply.answer.choices is not None:
        print(f"Reply with: threadcrew ask --thread {shlex.quote(session.thread.id)} REPLY", file=sys.stderr)
    return EXIT_STATUS.get(reply.outcome, 1)


async def chat(services: Services, team: str | None, thread: str | None) -> int:
    session = await _session(services, team, thread, replies=True)
    if sys.stdin.isatty():
        session.platform.print(f"Thread `{session.thread.id}`. {WELCOME}")
    files: list[Path] = []
    while (line := await _read_message()) is not None and line.strip().lower().lstrip("/") not in ("quit", "exit"):
        first, _, rest = line.strip().partition(" ")
        try:
            if first.lower() == "/file":
                files.append(_path(rest))
            elif first.lower() == "/crew":
                await _command(session, rest)
            elif first:
                attached, files = files, []
                await _say(session, trimmed(line), attached)
        except CrewError as error:
            session.platform.print(str(error))
    return 0


async def _session(services: Services, team: str | None, thread: str | None, replies: bool) -> Session:
    async def confirm(offer: Outgoing) -> bool:
        if not replies:
            print(offer.text, file=sys.stderr)
        print(f"{offer.buttons[0].label}? [y/N]", file=sys.stderr, flush=True)
        return (await _read_line("") or "").strip().lower() in ("y", "yes", offer.buttons[0].label.lower())

    session = Session(services, thread or uuid.uuid4().hex[:8], confirm)
    if team:
        await session.use(team)
    return session


async def _say(session: Session, text: str, files: Sequence[Path]) -> Reply | None:
    """Ctrl-C stops the run rather than the program."""
    loop, interrupted = asyncio.get_running_loop(), asyncio.Event()
    saying = asyncio.create_task(session.say(text, files))
    saying.add_done_callback(lambda _: interrupted.set())
    previous = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(interrupted.set))
    try:
        await interrupted.wait()
    finally:
        signal.signal(signal.SIGINT, previous)
    if not saying.done():
        await session.stop()
    return await saying


async def _command(session: Session, text: str) -> None:
    response = await session.command(text)
    lines = [response.text, *(f"- `/crew {choice.command}`" for choice in response.choices)]
    if response.form:
        lines.append("Forms open in Slack and Discord. Here, give the command its arguments, or edit the team's file.")
    session.platform.print("\n".join(lines).strip())
    if response.image:
        print(f"Saved {session.platform.save(session.thread, response.image)}")


async def _read_message() -> str | None:
    """A line, and as many more as it takes to close a code fence. At a terminal, a paste is read as one line."""
    lines = [await _read_line("› ")]
    fences = (lines[0] or "").count("```")
    while fences % 2 and (line := await _read_line("… ")):
        lines.append(line)
        fences += line.count("```")
    return "".join(filter(None, lines)) if lines[0] is not None else None


async def _read_line(prompt: str) -> str | None:
    """With its line end. Empty after Ctrl-C, and None at the end of the input."""
    if not sys.stdin.isatty():
        line: Future[str] = Future()  # A daemon thread, so that an open pipe cannot hold up the exit.
        threading.Thread(target=lambda: line.set_result(sys.stdin.readline()), daemon=True).start()
        return (await asyncio.wrap_future(line)).lstrip("\ufeff") or None
    try:
        return f"{await _prompter().prompt_async(prompt)}\n"
    except KeyboardInterrupt:
        return ""
    except EOFError:
        return None


def _path(typed: str) -> Path:
    """As it was typed, or as a terminal quotes and escapes a file that is dragged in."""
    bare = typed.strip().strip("\"'")
    for path in (Path(spelling).expanduser() for spelling in (bare, re.sub(r"\\(.)", r"\1", bare))):
        if path.is_file():
            return path
    raise FileError(f"There is no file at {bare}." if bare else "Say `/file PATH`.")


@cache
def _prompter() -> Any:
    from prompt_toolkit import PromptSession

    return PromptSession()


def _as_json(session: Session, reply: Reply) -> dict[str, Any]:
    answer, bill = reply.answer, reply.bill
    return {
        "answer": answer.text,
        "outcome": reply.outcome,
        "choices": answer.choices,
        "thread": session.thread.id,
        "route": answer.route,
        "sources": [asdict(source) for source in answer.sources],
        "traced": [asdict(trace) for trace in answer.traces],
        "unverified": answer.unverified,
        "warnings": answer.warnings,
        "files": [str(path) for path in session.platform.saved],
        "model_calls": bill.calls,
        "tokens": bill.tokens,
        "cost": None if bill.unpriced else bill.cost,
    }
