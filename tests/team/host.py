"""A host in memory, and a thread that asks questions through it."""

import itertools
from dataclasses import replace
from datetime import date

from agents.errors import LimitReached
from agents.events import DraftDropped, Drafted, StepEnded, StepStarted
from agents.files import LocalFile
from agents.turn import SEARCH_SERVICE, FileCard, Grant, Question

TODAY = date(2027, 1, 4)


class MemoryHost:
    max_file_bytes = 50_000_000

    def __init__(self, thread):
        self.thread = thread
        self.markers = {}
        self.events = []
        self.reserved = 0
        self.charges = {}
        self.search_costs = []
        self.refusal = None  # Set to have the budget spent.

    @property
    def usage(self):
        return list(self.charges.values())

    @property
    def spent(self):
        return len(self.usage), sum(usage.input_tokens + usage.output_tokens for usage in self.usage)

    async def mark(self, key, text):
        self.markers[key] = text

    async def keep_links(self, urls, hashed=False):
        self.thread.links.update(urls)

    async def reserve(self, tokens):
        if self.refusal:
            raise LimitReached(self.refusal)
        self.reserved += tokens

    async def settle(self, reserved, usage, key):
        self.reserved -= reserved
        if usage and usage.model == SEARCH_SERVICE:
            self.search_costs.append(usage.cost)
        elif usage:
            self.charges.setdefault(key or object(), usage)

    async def known_link(self, url):
        return next((link for link in self.thread.links if link.rstrip("/") == url.rstrip("/")), None)

    async def open_files(self):
        return list(self.thread.local.values())

    async def take_in(self, files):
        return [self.thread.cards[name] for name in (await self.keep_files(files)).values()]

    async def grant(self, *, fresh=True):
        return self.thread.grant

    async def keep_result(self, data):
        return ""

    async def keep_files(self, files):
        kept = {}
        for file in files:
            self.thread.store(file.name, file.data)
            self.thread.made.append(file)
            self.thread.cards[file.name] = FileCard(file.name, None)
            kept[len(self.thread.made) - 1] = file.name
        return kept

    @property
    def started(self):
        return list(dict.fromkeys(event for event in self.events if isinstance(event, StepStarted)))

    @property
    def ended(self):
        steps = {event.step for event in self.started}
        return {event.step: event.ok for event in self.events if isinstance(event, StepEnded) and event.step in steps}

    @property
    def draft(self):
        text = ""
        for event in self.events:
            text = text + event.text if isinstance(event, Drafted) else "" if isinstance(event, DraftDropped) else text
        return text


class Thread:
    def __init__(self, crew, catalog, sandbox, folder, name):
        self.crew, self.catalog, self.sandbox, self.folder, self.name = crew, catalog, sandbox, folder, name
        self.links, self.local, self.cards, self.made = set(), {}, {}, []
        self.summary, self.grant = None, Grant()
        self._numbers = itertools.count(1)

    def store(self, name, data):
        self.local[name] = LocalFile(name, self.folder / f"{self.name}-{next(self._numbers)}")
        self.local[name].path.write_bytes(data)
        return self.local[name]

    async def upload(self, name, data):
        self.cards[name] = FileCard(name, await self.sandbox.inspect(self.store(name, data)), new=True)

    def begin(self, text, team="analysts", **more):
        """Set up the next turn. `team` is a name, or the text of a team file."""
        self.team = self.catalog.load("custom", {"custom": team}) if "=" in team else self.catalog.load(team)
        cards, self.cards = self.cards, {name: replace(card, new=False) for name, card in self.cards.items()}
        more = {"turn": next(self._numbers), "files": tuple(cards.values()), "summary": self.summary} | more
        self.question = Question(
            thread=self.name, workspace=self.name, person="U1", author="analyst", text=text, today=TODAY, **more
        )
        self.host = MemoryHost(self)
        return self.host

    async def run(self, decisions=None):
        try:
            return await self.crew.answer(self.team, self.question, self.host, self.host.events.append, decisions)
        finally:
            assert self.host.reserved == 0

    async def ask(self, text, team="analysts", **more):
        self.begin(text, team, **more)
        return await self.run()

    async def resume(self, decisions=()):
        """Go on from the turn's checkpoint, as after a restart or a decision."""
        self.host.events.clear()
        return await self.run(dict(decisions))

    def files(self, answer):
        return [self.made[number] for number in answer.files]
