"""The whole bot, with its real SDKs, sandbox and database, among the loopback fakes."""

import asyncio
import contextlib
import functools
import itertools
import json
import os
import signal
import sys
import tempfile
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import sqlalchemy as sa
from PIL import Image

from bot.app import serve
from bot.engine.dispatch import LocalDispatcher
from bot.engine.inbox import ChatInbox
from bot.features import approvals, choices, questions
from bot.settings import Settings
from bot.slack import SlackPlatform
from tests.fakes import script
from tests.fakes.chat import PATIENCE, Reply, Said
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.fakes.tavily import FakeTavily
from tests.forked import fork

CHATS = {"slack": FakeSlack, "discord": FakeDiscord}
PROGRESS_MARKS = ("🔄", "✅", "⚠️ **", "⏹️", "⏳")
COMMAND = (sys.executable, "-m", "bot")
ROOT = Path(__file__).parent.parent
# What the bot does about a message or a press outside its turn, so that the turn's row does not tell of it.
AFTERMATH = ChatInbox._acknowledge, ChatInbox._refuse, approvals._stamp, choices.show_choice, questions.summarise
SERVING = LocalDispatcher._serve, SlackPlatform.show_working


@dataclass
class Exchange:
    """A message, and what the bot posted in its thread from then on."""

    said: Said
    replies: list[Reply]

    @property
    def thread(self):
        return self.said.thread

    @property
    def progress(self):
        return [reply for reply in self.replies if reply.text.startswith(PROGRESS_MARKS)]

    @property
    def messages(self):
        return [reply for reply in self.replies if reply.text and not reply.text.startswith(PROGRESS_MARKS)]

    @property
    def answer(self):
        return self.messages[-1]

    @property
    def text(self):
        return "\n".join(reply.text for reply in self.messages)

    @property
    def files(self):
        return [file for reply in self.replies for file in reply.files]


class World:
    """`start` runs the bot in this process, `spawn` in one of its own, and `cli` runs any other subcommand."""

    forking = False  # Quicker, but no measure of a bot's start-up or memory.

    def __init__(self, folder, *platforms, **env):
        self.folder = Path(folder)
        self.model = FakeModel(script.ideal)
        self.search = FakeTavily(script.results)
        self.chats = {name: CHATS[name]() for name in platforms}
        self.env = {"THREADCREW_DATA_DIR": str(self.folder / "data"), "THREADCREW_HEALTH_PORT": "0", **env}
        self.processes = []
        self._spawned = itertools.count(1)
        self._serving = None

    @property
    def chat(self):
        return next(iter(self.chats.values()))

    @property
    def data(self):
        return Path(self.env["THREADCREW_DATA_DIR"])

    @property
    def settings(self):
        return Settings.load(**{name.lower(): value for name, value in self.env.items()})

    @property
    def process_env(self):
        inherited = {name: value for name, value in os.environ.items() if name.lower() not in Settings.model_fields}
        return inherited | {"PYTHONPATH": str(ROOT)} | self.env

    async def __aenter__(self):
        for fake in (self.model, self.search, *self.chats.values()):
            await fake.start()
            self.env = fake.env | self.env
        return self

    async def __aexit__(self, *_):
        await self.stop()
        for process in list(self.processes):
            await self.kill(process)
        for fake in (self.model, self.search, *self.chats.values()):
            await fake.close()

    async def start(self, replicas=1, **env):
        self.env |= {"THREADCREW_DRAIN_SECONDS": "0"} | env
        stop = asyncio.Event()
        self._serving = asyncio.gather(*(serve(self.settings, stop) for _ in range(replicas))), stop
        await self._connected(self._serving[0], replicas)

    async def stop(self):
        if self._serving:
            (task, stop), self._serving = self._serving, None
            stop.set()
            await task

    async def restart(self, **env):
        await self.stop()
        await self.start(**env)

    async def spawn(self, *, wait=True, **env):
        """Returns once the process has logged that it is connected to every platform."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"bot-{next(self._spawned)}.log"
        path.write_bytes(b"")
        process = await self.launch(["run"], env, (os.devnull, path, path))
        process.log = path.read_text
        if wait:
            await eventually(lambda: process.returncode or process.log().count('"connected"') >= len(self.chats), 90)
            assert process.returncode is None, process.log()
        return process

    async def kill(self, process, how=signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            process.send_signal(how)
        self.processes.remove(process)
        return await process.wait()

    async def cli(self, *arguments, stdin="", **env):
        """Returns the exit status, standard output and standard error."""
        with tempfile.TemporaryDirectory() as folder:
            _, out, err = streams = [Path(folder, name) for name in ("in", "out", "err")]
            for path, text in zip(streams, (stdin, "", ""), strict=True):
                path.write_bytes(text.encode())
            process = await self.launch(arguments, env, streams)
            return await process.wait(), out.read_bytes().decode(), err.read_bytes().decode()

    @property
    def log(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("bot-*.log")))

    async def ask(self, text, *, drafts=0, **how):
        """Say something, and wait until the bot has done all that it will do about it.

        The model goes on writing until the thread has shown that many `drafts` of its reply.
        """
        before = {reply.id for reply in self.chat.replies(how["thread"])} if how.get("thread") else set()
        said = await self.chat.say(text, **how)

        def exchange():
            return Exchange(said, [reply for reply in self.chat.replies(said.thread) if reply.id not in before])

        if drafts:
            self.model.trickles = lambda request: all(len(reply.versions) < drafts for reply in exchange().messages)
        await self.settled(said)
        return exchange()

    async def follow_up(self, earlier, text, **how):
        return await self.ask(text, **{"thread": earlier.thread, "mention": False} | how)

    async def press(self, earlier, reply, label, **how):
        """Press a button that sets a turn going, and wait for that turn."""
        before = {reply.id for reply in self.chat.replies(earlier.thread)}

        def new():
            return [reply for reply in self.chat.replies(earlier.thread) if reply.id not in before]

        await self.chat.press(reply, label, **how)
        await self.chat.until(new)
        await self.idle()
        return Exchange(earlier.said, new())

    async def settled(self, said, timeout=PATIENCE):
        """Its turn is over or waits for a person, and all that follows from that is done. Other turns may run on."""
        query = "SELECT 1 FROM turns WHERE message_id = :id AND state IN ('done', 'noted', 'waiting')"
        await self._until(query, timeout, id=said.id)
        await eventually(lambda: not _under_way(AFTERMATH), timeout)

    async def caught_up(self):
        """After a first start. A message that comes before this has its thread's history checked."""
        await self._until("SELECT 1 FROM marks WHERE key LIKE 'heard:%'", PATIENCE)

    async def idle(self, timeout=PATIENCE):
        """No turn is queued or running, and all that follows from the last is done."""
        query = "SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM turns WHERE state IN ('queued', 'running'))"
        await self._until(query, timeout, lambda: not _under_way(AFTERMATH + SERVING))

    def traces(self, word):
        """The files in the data folder, and the tables in Postgres, that hold these bytes."""
        found = []
        for path in (Path(folder, name) for folder, _, names in os.walk(self.data) for name in names):
            with contextlib.suppress(FileNotFoundError):
                found += [path.name] * (word in path.read_bytes())
        if self.env.get("THREADCREW_DATABASE_URL"):
            tables = self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
            each = (f"SELECT '{name}' FROM {name} t WHERE t::text ~ :pattern" for [name] in tables)
            found += self.sql(" UNION ".join(each), pattern=f"{word.decode()}|{word.hex()}")
        return found

    def sql(self, statement, **values):
        with self._engine.begin() as db:
            result = db.execute(sa.text(statement), values)
            return result.all() if result.returns_rows else None

    @property
    def _engine(self):
        return _engine(self.env.get("THREADCREW_DATABASE_URL") or f"sqlite:///{self.data / 'threadcrew.db'}")

    async def _until(self, query, timeout, ready=lambda: True, **values):
        """On one connection, since opening one costs ten times as much as asking."""
        statement = sa.text(query)
        with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
            await eventually(lambda: db.execute(statement, values).all() and ready(), timeout)

    async def launch(self, arguments, env, streams):
        env = self.process_env | env
        if self.forking:
            process = await fork(arguments, env, self.folder, streams)
        else:
            given, out, err = map(Path, streams)
            with given.open("rb") as stdin, out.open("ab") as stdout, err.open("ab") as stderr:
                process = await asyncio.create_subprocess_exec(
                    *COMMAND, *arguments, env=env, cwd=self.folder, stdin=stdin, stdout=stdout, stderr=stderr
                )
        self.processes.append(process)
        return process

    async def _connected(self, ended, replicas):
        connected = asyncio.gather(*(chat.connected(replicas) for chat in self.chats.values()))
        await asyncio.wait([connected, ended], return_when=asyncio.FIRST_COMPLETED)
        if ended.done():
            connected.cancel()
            self._serving = None
            raise AssertionError(f"The bot ended as it started: {ended.result()}")
        await connected


@functools.cache
def _engine(url):
    if url.startswith("sqlite:"):  # An open connection would keep the bot from removing its log.
        return sa.create_engine(url, poolclass=sa.NullPool)
    return sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), pool_pre_ping=True)


def _under_way(work):
    """Whether a bot in this process is running one of these functions as a background task."""
    return not {function.__qualname__ for function in work}.isdisjoint(task.get_name() for task in asyncio.all_tasks())


async def eventually(condition, timeout=PATIENCE):
    """For state that announces no changes, such as the database's. The longer it waits, the less often it looks."""
    looks = itertools.count()
    async with asyncio.timeout(timeout):
        while not (result := condition()):
            await asyncio.sleep(min(0.02 + 0.002 * next(looks), 0.1))
    return result


async def missed(platform, since, threads):
    places = await platform.missed(since, threads)
    found = [message for read in places.values() for message in await read(since)]
    return sorted(found, key=lambda message: float(message.id) if "." in message.id else int(message.id))


def plotted(png):
    """The series that a chart really drew, which the sandbox writes into the image."""
    return json.loads(Image.open(BytesIO(png)).text["Data"])
