"""The terminal as a platform. Replies go to standard output; routing and drafts go to standard error."""

import asyncio
import itertools
import re
from pathlib import Path

from markdown_it import MarkdownIt
from rich.console import Console
from rich.live import Live
from rich.markdown import Markdown

from agents.errors import FileError
from agents.files import NewFile
from bot.core.messages import Attachment, Member, Outgoing, Thread
from bot.core.platform import Inbox, Platform, Refused
from bot.features import choices
from bot.markdown import escape

PERSON = "you"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # A page could otherwise send the terminal commands.


def thread_named(name: str) -> Thread:
    return Thread(f"terminal:{name}", "terminal", name, name)


class TerminalPlatform(Platform):
    name = "terminal"
    max_file_bytes = 2**40
    ready = True

    def __init__(self, folder: Path, *, replies: bool = True, progress: bool = True) -> None:
        """Files are saved under `folder`."""
        self._folder = folder
        self._out = Console(soft_wrap=True, quiet=not replies, highlight=False, markup=False, emoji=False)
        self._err = Console(stderr=True, quiet=not progress, highlight=False, markup=False, emoji=False)
        self._ids = itertools.count(1)
        self._live: Live | None = None
        self.saved: list[Path] = []
        self.offers: list[Outgoing] = []  # Replies with buttons, which `Session` turns into yes/no prompts.

    async def run(self, inbox: Inbox) -> None:
        await asyncio.Event().wait()

    async def member(self, workspace: str, person: str, *, fresh: bool = False) -> Member:
        return Member(PERSON, "User", admin=True)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        try:
            return await asyncio.to_thread(Path(attachment.handle.rpartition("#")[0]).read_bytes)
        except OSError as error:
            raise FileError(f"{error.strerror}.") from error

    async def post(self, thread: Thread, message: Outgoing) -> str:
        if message.file:
            self.saved.append(await asyncio.to_thread(self.save, thread, message.file))
            self._out.print(f"Saved {self.saved[-1]}")
        else:
            self._show(message)
        return str(next(self._ids))

    async def edit(self, thread: Thread, message_id: str, message: Outgoing) -> None:
        if message.kind != "progress" or message.buttons:  # A step's last status would come after the answer.
            self._show(message)

    async def delete(self, thread: Thread, message_id: str) -> None:
        self._end_draft()

    def print(self, markdown: str) -> None:
        text = CONTROL.sub("", markdown)
        if self._out.is_terminal:
            self._out.print(Markdown(text, hyperlinks=False), soft_wrap=False)
        else:
            self._out.print(text)

    def save(self, thread: Thread, file: NewFile) -> Path:
        """Under a name that no earlier file has."""
        folder, name = output_folder(self._folder, thread), Path(file.name)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            paths = (folder / (f"{name.stem}-{n}{name.suffix}" if n > 1 else name) for n in itertools.count(1))
            path = next(path for path in paths if not path.exists())
            path.touch(mode=0o600)
            path.write_bytes(file.data)
        except OSError as error:
            raise Refused(f"It could not be saved in {folder}: {error.strerror}.") from error
        return path

    def _show(self, message: Outgoing) -> None:
        text = CONTROL.sub("", message.text)
        if message.kind == "progress":
            self._err.print(_plain(text), style="dim", soft_wrap=True)
        elif message.kind == "draft":
            if self._err.is_terminal:
                self._live = self._live or Live(console=self._err, transient=True, auto_refresh=False)
                self._live.start()
                self._live.update(Markdown(text, hyperlinks=False), refresh=True)
        else:
            self._end_draft()
            self.print(text)
            self._list_choices(message)
            if message.footer:
                self._err.print(CONTROL.sub("", message.footer), style="dim", soft_wrap=True)
            if message.buttons:
                self.offers.append(message)

    def _list_choices(self, message: Outgoing) -> None:
        """`Session` takes a number for its choice. Choices that the text already lists come with their numbers."""
        labels = [button.label for button in message.buttons if button.action.startswith(choices.ACTION)]
        lines = [f"{n}. {escape(label)}" for n, label in enumerate(labels, 1) if not label.startswith(f"{n}. ")]
        if lines:
            self.print("\n".join(lines))

    def _end_draft(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


def _plain(markdown: str) -> str:
    spans = MarkdownIt().parseInline(markdown)[0].children or []
    return "".join("\n" if span.tag == "br" else span.content for span in spans)


def output_folder(root: Path, thread: Thread) -> Path:
    return root / re.sub(r"[^\w-]", "_", thread.id)[:60]
