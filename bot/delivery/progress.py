"""Showing a team's events as they happen. Updates are merged, so a slow or throttled platform only sees fewer."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from agents.events import DraftDropped, Drafted, Event, StepBusy, StepEnded, StepStarted
from agents.tasks import Background
from agents.text import shorten
from bot.core.messages import Button, Outgoing
from bot.delivery.outbox import Outbox
from bot.markdown import drop_links, escape, links
from bot.storage.records import Turn

UPDATE_SECONDS = 1.0  # Between edits. An answer is streamed once the model has been writing it for half this.
IN_FLIGHT_SECONDS = 2.0  # How long an answer waits for a progress call that is under way.
WAIT_SECONDS = 1.5  # A shorter wait is not worth a message.
TASK_CHARS = 140
COMPACT_LINES = 8
STATE_ICONS = {"working": "🔄", "done": "✅", "failed": "⚠️", "stopped": "⏹️"}


@dataclass
class _Step:
    title: str
    state: Literal["working", "done", "failed", "stopped"] = "working"
    activity: str = ""

    def __str__(self) -> str:
        status = self.activity if self.state == "working" else self.state
        return f"{STATE_ICONS[self.state]} {self.title}" + (f" · _{status}_" if status else "")


class Progress:
    def __init__(
        self,
        turn: Turn,
        outbox: Outbox,
        background: Background,
        style: str,
        preview: Callable[[str], Awaitable[str]],
    ) -> None:
        """`preview` gives what may be shown of a draft."""
        self._turn = turn
        self._outbox = outbox
        self._background = background
        self._style = style
        self._preview = preview
        self._steps: dict[str, _Step] = {}
        self._shown: dict[str, tuple[str, bool]] = {}  # By part: its text, and whether that is final.
        self._draft: list[str] = []
        self._draft_began = self._draft_grew = 0.0
        self._drafts_dropped = 0
        self._wake = asyncio.Event()
        self._ended = False
        self._task: asyncio.Task[None] | None = None
        self._working: asyncio.Task[None] | None = None
        self._waits: list[str] = []
        self._wait_notice: asyncio.Task[None] | None = None

    @property
    def draft_part(self) -> str:
        return self._draft_part(self._drafts_dropped)

    def begin(self) -> None:
        """Show the platform's own sign of work until the end. The first step or draft does this too."""
        if not (self._working or self._ended):
            self._working = self._background.start(self._outbox.platform.show_working(self._outbox.thread))

    def emit(self, event: Event) -> None:
        if isinstance(event, StepStarted | Drafted):
            self.begin()
        match event:
            case StepStarted(step, agents, task):
                self._steps[step] = _Step(f"**{escape(' › '.join(agents))}** · {_task_summary(task)}")
                self._wake.set()
            case StepBusy(step, activity) if step in self._steps:
                self._steps[step].activity = escape(activity)
            case StepEnded(step, ok) if step in self._steps:
                self._steps[step].state = "done" if ok else "failed"
            case Drafted(text):
                self._draft_grew = time.monotonic()
                if not self._draft:
                    self._draft_began = self._draft_grew
                self._draft.append(text)
            case DraftDropped() if self._draft:
                self._draft = []
                self._drafts_dropped += 1
        if not self._task and not self._ended and self._style != "quiet":
            self._task = self._background.start(self._update_loop())

    @contextlib.contextmanager
    def waiting(self, text: str) -> Iterator[None]:
        """Some of the turn's work is queued. That is shown in every style, like a queued message."""
        self._waits.append(text)
        if not self._wait_notice or self._wait_notice.done():
            self._wait_notice = self._background.start(self._show_wait())
        try:
            yield
        finally:
            self._waits.remove(text)

    async def _show_wait(self) -> None:
        while self._waits and not self._ended:
            part = f"waiting {time.time()}"  # Discord ignores a post with the key of a deleted one.
            await asyncio.sleep(WAIT_SECONDS)
            while self._waits and not self._ended:
                await self._show(part, f"⏳ {self._waits[0]}", "progress", finished=False)
                await asyncio.sleep(UPDATE_SECONDS)
            await self._outbox.withdraw(part)

    async def end(self, *, waiting: bool) -> None:
        """Stop updating. Steps that ended before they could be posted are posted now, so they precede the reply.

        A turn that is `waiting` for an approval will go on with its open steps, so those are not shown as stopped.
        """
        if waiting:
            self._steps = {key: step for key, step in self._steps.items() if step.state != "working"}
        self._ended = True
        self._wake.set()
        self._stop_working()
        for step in self._steps.values():
            if step.state == "working":
                step.state = "stopped"
        if self._task:
            await asyncio.wait([self._task], timeout=IN_FLIGHT_SECONDS)
            if self._task.cancel():
                await asyncio.wait([self._task])

    async def show_final_status(self) -> None:
        """Edit each step's line to its final status."""
        await self._show_steps(edit=True, post=False)

    def cancel(self) -> None:
        self._stop_working()
        self._ended = True
        if self._task:
            self._task.cancel()

    def _stop_working(self) -> None:
        if self._working and not self._working.cancelling():  # A second time would interrupt its tidying up.
            self._working.cancel()

    async def _update_loop(self) -> None:
        edited_at = time.monotonic()
        while not self._ended:
            self._wake.clear()
            due = time.monotonic() - edited_at >= UPDATE_SECONDS
            await self._show_steps(edit=False, post=True)
            if due:
                await self._show_draft()
                await self._show_steps(edit=not self._ended, post=False)
                edited_at = time.monotonic()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(edited_at + UPDATE_SECONDS - time.monotonic()):
                    if not self._ended:
                        await self._wake.wait()
        if self.draft_part not in self._shown:
            await self._show_steps(edit=False, post=True)

    async def _show_steps(self, *, edit: bool, post: bool) -> None:
        for part, steps in self._messages().items():
            text = "\n".join(map(str, steps))
            finished = self._ended or (self._style == "steps" and steps[0].state != "working")
            if edit if part in self._shown else post:
                await self._show(part, text, "progress", finished)

    def _messages(self) -> dict[str, list[_Step]]:
        if self._style == "compact" and self._steps:
            return {"steps": list(self._steps.values())[-COMPACT_LINES:]}
        return {f"step {key}": [step] for key, step in self._steps.items()}

    async def _show_draft(self) -> None:
        for dropped in range(self._drafts_dropped):
            await self._outbox.withdraw(self._draft_part(dropped))
        part = self.draft_part
        if self._draft and self._draft_grew - self._draft_began >= UPDATE_SECONDS / 2:
            text = await self._preview("".join(self._draft))
            if text and not self._ended:
                await self._show(part, text, "draft", finished=False)

    async def _show(self, part: str, text: str, kind: Literal["progress", "draft"], finished: bool) -> None:
        buttons = () if finished else (Button("Stop", f"stop:{self._turn.id}"),)
        message = Outgoing(part, text, buttons=buttons, kind=kind)
        if self._shown.get(part) != (text, finished) and await self._outbox.try_send(message, permanent=finished):
            self._shown[part] = text, finished

    def _draft_part(self, number: int) -> str:
        return f"draft {self._turn.attempt}.{number}"


def _task_summary(task: str) -> str:
    """A model wrote the task, and its addresses have not been checked."""
    line = escape(shorten(" ".join(task.split()), TASK_CHARS))
    return drop_links(line, links(line))
