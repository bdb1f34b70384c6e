"""Runs a team outside the bot, for `build_team`: the conversation is `messages`, and files go to a folder."""

import asyncio
import contextvars
import itertools
import json
import re
import uuid
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.graph import MessagesState
from langgraph.runtime import RunControl, get_runtime
from langgraph.types import Overwrite

from agents.answer import conclude, with_choices
from agents.channel import ChannelHistory
from agents.clients import open_clients
from agents.conversation import Conversation, Exchange, opened, revise, storable
from agents.errors import CrewError
from agents.files import LocalFile, NewFile
from agents.meter import Meter
from agents.settings import TeamSettings
from agents.spec import Team
from agents.state import Step, TeamState, first_step
from agents.text import addresses
from agents.tools.context import Clients, Context
from agents.tools.plugins import Plugins
from agents.turn import FileCard, Grant, Question, Remark, Usage

OPEN_RUNS = 1000  # Bounds what runs that fail, or wait for an approval, leave in memory.
MEMORY = "threadcrew"  # The key, in an answer's metadata, of what a follow-up needs.

# Shared by all teams, so that a program which builds one for each request starts only one fork server.
_clients: dict[tuple[asyncio.AbstractEventLoop, TeamSettings], tuple[asyncio.Task[None], asyncio.Future[Clients]]] = {}


class Standalone:
    def __init__(self, settings: TeamSettings, plugins: Plugins, team: Team) -> None:
        self._settings, self._plugins, self._team = settings, plugins, team
        self._runs = LRUCache[str, tuple[RunControl | None, Context]](OPEN_RUNS)

    async def read_messages(self, state: MessagesState) -> dict[str, Any]:
        """Start a turn. With a checkpointer, the state still holds the last one's plan and results."""
        step = first_step() | {"request": _request(state["messages"])}
        return {"step": step, "plan": [], "results": Overwrite({})}

    async def write_answer(self, state: TeamState) -> dict[str, Any]:
        context, request = await self.context(state["step"]), state["step"]["request"]
        del self._runs[request["id"]]
        answer, exchange = conclude(context, state)
        assert isinstance(context.host, FolderHost)
        files = [str(context.host.paths[number]) for number in answer.files]
        metadata = {
            "files": files,
            "sources": [asdict(source) for source in answer.sources],
            "queries": [{"database": q.database, "sql": q.sql} for work in answer.work for q in work.queries],
            "route": list(answer.route),
            "partial": answer.partial,
            "choices": None if answer.choices is None else list(answer.choices),
            MEMORY: {"exchange": exchange, "folder": request["folder"]},  # So a follow-up needs no checkpointer.
        }
        text = "\n\n".join([with_choices(answer), *(f"Saved `{path}`" for path in files)])
        return {"messages": [AIMessage(text, response_metadata=metadata)]}

    async def context(self, step: Step) -> Context:
        """One for each invocation of the graph: parallel steps share its limits, and its clock restarts on a resume."""
        request, invocation = step["request"], get_runtime().control
        clients = await _shared_clients(self._settings, self._plugins)
        if (key := request["id"]) in self._runs:
            host = self._runs[key][1].host
        else:
            output = self._settings.threadcrew_data_dir / "output"
            grant = Grant(tuple(clients.databases.names))
            host = await asyncio.to_thread(FolderHost, output, request["folder"], key, request["links"], grant)
        cards = tuple(FileCard(file.name, None) for file in await host.open_files())
        if key not in self._runs or self._runs[key][0] is not invocation:
            question = _question(request["turn"], request["text"], request["remarks"], cards)
            zone = self._settings.threadcrew_timezone
            question = replace(question, today=datetime.now(zone).date(), zone=zone.key)
            meter = Meter(self._team.limits, host)
            context = Context(clients, question, request["history"], host, meter, self._team, await host.grant())
            self._runs[key] = invocation, context
        return self._runs[key][1]


async def _shared_clients(settings: TeamSettings, plugins: Plugins) -> Clients:
    """Clients belong to an event loop. They are closed when it ends, since `asyncio.run` then cancels its tasks."""
    loop = asyncio.get_running_loop()

    async def hold(ready: asyncio.Future[Clients]) -> None:
        try:
            async with open_clients(settings, plugins) as clients:
                ready.set_result(clients)
                await loop.create_future()
        except Exception as error:
            ready.set_exception(error)
        finally:
            del _clients[loop, settings]

    if (loop, settings) not in _clients:
        ready = loop.create_future()
        task = loop.create_task(hold(ready), name="threadcrew clients", context=contextvars.Context())
        _clients[loop, settings] = task, ready
    return await asyncio.shield(_clients[loop, settings][1])


class FolderHost:
    """`Host` with no database and no budgets. A conversation's file is kept as `OUTPUT/FOLDER/NUMBER/NAME`."""

    max_file_bytes = 50 * 2**20

    def __init__(self, output: Path, folder: str, run: str, links: Collection[str], grant: Grant) -> None:
        """Reads the disk. `folder` and `run` come from the caller's messages and state, so they are checked."""
        if not all(re.fullmatch("[0-9a-f]{32}", str(name)) for name in (folder, run)):
            raise CrewError(f"An earlier answer's `{MEMORY}` metadata was changed. Pass it back as it came.")
        self._folder, self._links, self._grant = output / folder, set(links), grant
        self._marks = self._folder / f".{run}.jsonl"
        self.markers = dict(map(json.loads, self._marks.read_text().splitlines())) if self._marks.exists() else {}
        self.paths = {int(path.parent.name): path for path in self._folder.glob("[0-9]*/*")}
        self.spent = 0, 0

    async def mark(self, key: str, text: str) -> None:
        self.markers[key] = text
        await asyncio.to_thread(self._append_mark, json.dumps([key, text]))

    async def reserve(self, tokens: int) -> None:
        """Only the team's own limits apply."""

    async def settle(self, reserved: int, usage: Usage | None, key: str | None) -> None:
        if usage:
            self.spent = self.spent[0] + 1, self.spent[1] + usage.input_tokens + usage.output_tokens

    async def keep_links(self, urls: Sequence[str], *, hashed: bool = False) -> None:
        self._links.update(urls)

    async def known_link(self, url: str) -> str | None:
        return url if url in self._links else None

    async def read_channel(self, days: float, query: str) -> ChannelHistory:
        raise CrewError("There is no channel here.")

    async def open_files(self) -> Sequence[LocalFile]:
        return list({path.name: LocalFile(path.name, path) for _, path in sorted(self.paths.items())}.values())

    async def take_in(self, files: Sequence[NewFile]) -> Sequence[FileCard]:
        plain = [replace(file, name=re.sub(r"[^\w. -]|^\.", "_", file.name[-100:])) for file in files]
        return [FileCard(name, None) for name in (await self.keep_files(plain)).values()]

    async def keep_files(self, files: Sequence[NewFile]) -> Mapping[int, str]:
        paths = dict([await asyncio.to_thread(self._write, file) for file in files])
        self.paths |= paths
        return {number: path.name for number, path in paths.items()}

    async def grant(self, *, fresh: bool = True) -> Grant:
        return self._grant

    async def keep_result(self, data: bytes) -> str:
        return ""  # There is no export outside the bot.

    def _append_mark(self, line: str) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._marks.open("a") as file:
            file.write(f"{line}\n")

    def _write(self, file: NewFile) -> tuple[int, Path]:
        """Under the first free number, since two runs can go on from the same messages."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        number = len(self.paths)
        while True:
            path = self._folder / str(number := number + 1) / file.name
            with suppress(FileExistsError):
                path.parent.mkdir()
                path.write_bytes(file.data)
                return number, path


def _request(messages: Sequence[AnyMessage]) -> dict[str, Any]:
    """The last question, and the conversation before it. System messages and other agents' replies are remarks."""
    asked = [at for at, message in enumerate(messages) if isinstance(message, HumanMessage)]
    if not asked:
        raise CrewError("There is no question: `messages` needs a human message.")
    history, folder, links = Conversation(), uuid.uuid4().hex, set[str]()
    for turn, (start, end) in enumerate(itertools.pairwise(asked)):
        exchange = opened(_question(turn, messages[start].text))
        for reply in (message for message in messages[start:end] if isinstance(message, AIMessage) and message.text):
            memory = reply.response_metadata.get(MEMORY, {})
            exchange |= memory.get("exchange") or Exchange(answer=storable(reply.text))
            exchange["turn"], folder = turn, memory.get("folder", folder)
        links.update(url for url, _ in exchange.get("sources", ()))
        history = revise(history, {"exchanges": [exchange]})
    links.update(url for at in asked for url in addresses(messages[at].text))
    remarks = [m for at, m in enumerate(messages) if m.text and (m.type == "system" or at > asked[-1])]
    request = {"id": uuid.uuid4().hex, "turn": len(asked), "text": messages[asked[-1]].text, "history": history}
    return request | {
        "folder": folder,
        "links": sorted(links),
        "remarks": [[m.name or m.type, m.text] for m in remarks],
    }


def _question(
    turn: int, text: str, remarks: Sequence[Sequence[str]] = (), files: tuple[FileCard, ...] = ()
) -> Question:
    said = tuple(Remark(author, words) for author, words in remarks)
    return Question(turn, "", "", "", "User", text, date.today(), said, files)
