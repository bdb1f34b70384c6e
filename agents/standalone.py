"""Runs a team outside the bot, for `build_team`: the conversation is `messages`, and files go to a folder."""

import asyncio
import contextvars
import itertools
import re
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.graph import MessagesState
from langgraph.types import Overwrite

from agents.answer import conclude
from agents.clients import open_clients
from agents.conversation import Conversation, Exchange, opened, revise, storable
from agents.errors import CrewError
from agents.files import LocalFile, NewFile
from agents.meter import Meter
from agents.settings import TeamSettings
from agents.spec import Limits
from agents.state import Step, TeamState, first_step
from agents.tools.context import Clients, Context
from agents.tools.plugins import Plugins
from agents.turn import FileCard, Question, Remark, Usage

OPEN_RUNS = 1000  # A run that is pushed out, while it waits for approval, starts its limits again.
ADDRESS = re.compile(r"https?://[^\s<>\"]+[^\s<>\".,;:!?)]")


class Standalone:
    def __init__(self, settings: TeamSettings, plugins: Plugins, limits: Limits) -> None:
        self._settings, self._plugins, self._limits = settings, plugins, limits
        self._clients: dict[asyncio.AbstractEventLoop, tuple[asyncio.Task[None], asyncio.Future[Clients]]] = {}
        self._contexts = LRUCache[tuple[str, int], Context](OPEN_RUNS)

    async def read_messages(self, state: MessagesState) -> dict[str, Any]:
        """Start a turn. With a checkpointer, the state still holds the last one's plan and results."""
        step = first_step() | {"request": _request(state["messages"])}
        return {"step": step, "plan": [], "results": Overwrite({})}

    async def write_answer(self, state: TeamState) -> dict[str, Any]:
        context, request = await self.context(state["step"]), state["step"]["request"]
        del self._contexts[request["id"], id(context.clients)]
        answer, exchange = conclude(context, state)
        host = context.host
        assert isinstance(host, FolderHost)
        files = [str(host.path(number)) for number in answer.files]
        # What a follow-up needs travels with the message, so that it works with or without a checkpointer.
        metadata = {"files": files, "sources": [asdict(source) for source in answer.sources], "exchange": exchange}
        metadata |= {"route": list(answer.route), "partial": answer.partial, "folder": request["folder"]}
        text = "\n\n".join([answer.text, *(f"Saved `{path}`" for path in files)])
        return {"messages": [AIMessage(text, response_metadata=metadata)]}

    async def context(self, step: Step) -> Context:
        """One for the whole run, so that parallel steps share its limits. After a restart it is built again."""
        request, clients = step["request"], await self._open()
        if (key := (request["id"], id(clients))) not in self._contexts:
            host = FolderHost(self._settings.threadcrew_data_dir / "output" / request["folder"], request["links"])
            cards = tuple(FileCard(file.name, None) for file in await host.open_files())
            question = _question(request["turn"], request["text"], request["remarks"], cards)
            context = Context(clients, question, request["history"], host, Meter(self._limits, host))
            self._contexts.setdefault(key, context)
        return self._contexts[key]

    async def _open(self) -> Clients:
        """Clients belong to an event loop. They are closed when it ends, since `asyncio.run` then cancels its tasks."""
        loop = asyncio.get_running_loop()

        async def hold(ready: asyncio.Future[Clients]) -> None:
            try:
                async with open_clients(self._settings, self._plugins) as clients:
                    ready.set_result(clients)
                    await loop.create_future()
            except Exception as error:
                ready.set_exception(error)
            finally:
                del self._clients[loop]

        if loop not in self._clients:
            ready = loop.create_future()
            self._clients[loop] = loop.create_task(hold(ready), context=contextvars.Context()), ready
        return await asyncio.shield(self._clients[loop][1])


class FolderHost:
    """`Host` with no database and no budgets. A file is kept as `FOLDER/NUMBER/NAME`."""

    spent = 0, 0

    def __init__(self, folder: Path, links: Collection[str]) -> None:
        self._folder, self._links = folder, set(links)
        self._paths: dict[int, Path] = {}
        self.markers: dict[str, str] = {}

    def path(self, file: int) -> Path:
        return self._paths[file]

    async def mark(self, key: str, text: str) -> None:
        self.markers[key] = text

    async def reserve(self, tokens: int) -> None:
        """Only the team's own limits apply."""

    async def settle(self, reserved: int, usage: Usage | None, key: str | None) -> None:
        """Usage is reported through LangChain's callbacks."""

    async def keep_links(self, urls: Sequence[str]) -> None:
        self._links.update(urls)

    async def known_link(self, url: str) -> str | None:
        return url if url in self._links else None

    async def open_files(self) -> Sequence[LocalFile]:
        self._paths |= await asyncio.to_thread(lambda: {int(p.parent.name): p for p in self._folder.glob("[0-9]*/*")})
        return list({path.name: LocalFile(path.name, path) for _, path in sorted(self._paths.items())}.values())

    async def keep_files(self, files: Sequence[NewFile]) -> Mapping[int, str]:
        kept = {}
        for file in files:
            number = max(self._paths, default=0) + 1
            self._paths[number], kept[number] = self._folder / str(number) / file.name, file.name
            await asyncio.to_thread(self._write, self._paths[number], file.data)
        return kept

    def _write(self, path: Path, data: bytes) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)


def _request(messages: Sequence[AnyMessage]) -> dict[str, Any]:
    """The last question, and the conversation before it. System messages and other agents' replies are remarks."""
    asked = [at for at, message in enumerate(messages) if isinstance(message, HumanMessage)]
    if not asked:
        raise CrewError("There is no question: `messages` needs a human message.")
    history, folder, links = Conversation(), uuid.uuid4().hex, set[str]()
    for turn, (start, end) in enumerate(itertools.pairwise(asked)):
        exchange = opened(_question(turn, messages[start].text))
        for reply in (message for message in messages[start:end] if isinstance(message, AIMessage) and message.text):
            exchange |= reply.response_metadata.get("exchange") or Exchange(answer=storable(reply.text))
            exchange["turn"] = turn
            folder = uuid.UUID(reply.response_metadata.get("folder", folder)).hex
        links.update(url for url, _ in exchange.get("sources", ()))
        history = revise(history, {"exchanges": [exchange]})
    links.update(url for at in asked for url in ADDRESS.findall(messages[at].text))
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
    said = tuple(Remark(*remark) for remark in remarks)
    return Question(turn, "", "", "", "User", text, date.today(), said, files)
