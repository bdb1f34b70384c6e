"""One thread, driven from this process: what `ask`, `chat` and `eval` share."""

import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import filelock

from agents.errors import FileError
from bot.core.dialogs import Command, Response
from bot.core.messages import Attachment, Button, Click, Incoming, Outgoing
from bot.engine.inbox import ChatInbox
from bot.engine.runner import Runner
from bot.features import choices
from bot.services import Services
from bot.storage import options, turns
from bot.storage.database import digest, private_file
from bot.storage.records import Reply
from bot.terminal.platform import PERSON, TerminalPlatform, thread_named

# Each button without a keyword becomes a yes/no prompt. No presses Deny, if the message has it.
DECISIONS = ("approve", "erase", "rerun", "remember", "repin")


class Session:
    def __init__(self, services: Services, name: str, confirm: Callable[[Outgoing], Awaitable[bool]]) -> None:
        platform = services.platforms["terminal"]
        assert isinstance(platform, TerminalPlatform)
        self.platform = platform
        self.thread = thread_named(name)
        self._services = services
        self._confirm = confirm
        self._runner = Runner(services, {})
        self._inbox = ChatInbox(services, self._runner, self._no_dispatcher, {})

    async def use(self, team: str) -> None:
        """This thread keeps the team from now on."""
        edited = (await self._services.options(self.thread.workspace, self.thread.channel)).edited_teams
        name = self._services.catalog.resolve(team, edited)
        self._services.catalog.load(name, edited)
        await self._services.db.run(
            options.change, self.thread.workspace, {(self.thread.channel, "team"): name}, PERSON
        )

    async def say(self, text: str, files: Sequence[Path] = ()) -> Reply | None:
        """Send a message and run its turn to the end. None if it left no record, as a confirmed `forget` does."""
        attachments = tuple(map(_attachment, files))
        async with self._thread_lock():
            for left in await self._services.db.run(turns.open_turns, self.thread.key):  # By a process that was killed.
                await self._services.drop_run(left)
                await self._services.db.run(turns.finish, left, had_files=True)
            message = Incoming(
                self.thread, uuid.uuid4().hex, PERSON, text, time.time(), attachments, True, starts_thread=True
            )
            await self._inbox.receive(await self._as_choice(message))
            while await self._runner.run_next(self.thread.key):
                await self._answer_offers()
            turn = await self._services.db.run(turns.by_message, message)
        if turn and turn.reply and turn.reply.outcome == "refused":
            await self._services.background.finish(1)  # The inbox posts why in the background.
        return turn.reply if turn else None

    async def command(self, text: str) -> Response:
        return await self._inbox.command(Command(self.thread.workspace, self.thread.channel, PERSON, text))

    async def stop(self) -> None:
        if running := await self._services.db.run(turns.current, self.thread.key, time.time()):
            await self._press(Button("Stop", f"stop:{running.id}"))

    async def _as_choice(self, message: Incoming) -> Incoming:
        """After a question back, a number stands for that choice, unless it is one of the choices itself."""
        if message.text.isdecimal() and (asked := await self._services.db.run(choices.open_question, self.thread.key)):
            labels = (asked.reply and asked.reply.answer.choices) or ()
            numbered = {str(number): label for number, label in enumerate(labels, 1)}
            if message.text in numbered and message.text not in labels:
                return replace(message, text=numbered[message.text], chosen=True)
        return message

    async def _answer_offers(self) -> None:
        while self.platform.offers:
            offer = self.platform.offers.pop(0)
            denials = [button for button in offer.buttons if button.action.startswith("deny")]
            for asked in (button for button in offer.buttons if button.action.startswith(DECISIONS)):
                for button in [asked] if await self._confirm(replace(offer, buttons=(asked,))) else denials:
                    await self._press(button)

    async def _press(self, button: Button) -> None:
        if told := await self._inbox.click(Click(self.thread, uuid.uuid4().hex, PERSON, button.action)):
            self.platform.print(told)

    @asynccontextmanager
    async def _thread_lock(self) -> AsyncIterator[None]:
        """Wait for any other process that is running this thread."""
        path = self._services.settings.threadcrew_data_dir / "locks" / digest(self.thread.key)
        async with filelock.AsyncFileLock(private_file(path), mode=0o600):
            yield

    @staticmethod
    async def _no_dispatcher(_thread: str) -> None:
        """`say` runs the turns itself."""


def _attachment(path: Path) -> Attachment:
    if not path.is_file():
        raise FileError(f"There is no file at {path}.")
    status = path.stat()
    return Attachment(path.name, status.st_size, f"{path.absolute()}#{status.st_mtime_ns}-{status.st_size}")
