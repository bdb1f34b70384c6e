"""An alert for the fault-injection run. Its condition begins and ends, and its database goes away and comes back."""

import json
import sqlite3
import time
from contextlib import closing

from tests.fakes import shop
from tests.world import eventually

QUESTION = "alert 0"
CODE = """\
n = int(sql('SELECT count(*) AS n FROM customers WHERE tier = \\'lost\\'').n[0])
alert(f'{n} lost') if n else answer('None lost')"""
POSTS = {"begun": "🚨", "ended": "is over", "away": "could not be checked"}
STEPS = ("begun", "away", "ended")
OPEN_CHECKS = "SELECT 1 FROM turns WHERE kind = 'fire' AND state != 'done'"
OVERDUE_SECONDS = 20


class Alert:
    """One on each platform, on the same data. That changes once both have noticed the last change."""

    def __init__(self, world):
        self.world = world
        self.changes = []
        self._database, self._elsewhere = world.data / "shop.db", world.data / "shop.away"
        self._checks = 0
        shop.declare(world.data)

    async def schedule(self):
        for chat in self.world.chats.values():
            await chat.command("set databases shop", user="admin")
            said = await chat.say(QUESTION)
            await self.world.settled(said, 90)
            await self.world.settled(await chat.say('schedule "0 9 1 1 *"', thread=said.thread), 90)
        await eventually(lambda: len(self.world.sql("SELECT 1 FROM schedules")) == len(self.world.chats))

    @property
    def noticed(self):
        last = self.changes[-1] if self.changes else "ended"
        states = [json.loads(state) for [state] in self.world.sql("SELECT state FROM schedules")]
        found = {(state.get("alerting", False), state.get("failing", False)) for state in states}
        return found == {(last != "ended", last == "away")}

    async def wait_if_overdue(self):
        """Turns that were killed twice run one at a time. Under constant kills, a check may never get its turn."""
        overdue = f"{OPEN_CHECKS} AND created_at < :limit"
        await eventually(lambda: not self.world.sql(overdue, limit=time.time() - OVERDUE_SECONDS), 120)

    def check(self, change=False):
        """Make both due, with the next change if it is wanted and its time has come."""
        if self.world.sql(OPEN_CHECKS):
            return
        if change and self.noticed:
            self._change(STEPS[len(self.changes) % len(STEPS)])
        self._checks += 1
        self.world.sql("UPDATE schedules SET next_run = :long_ago", long_ago=self._checks)

    def wrong_posts(self):
        """Each change is posted once on each platform, in order, and no other check posts anything."""
        wrong = []
        for name, chat in self.world.chats.items():
            texts = [post.text for post in chat.channel_posts() if "gave up" not in post.text]
            posted = [next((step for step, words in POSTS.items() if words in text), text) for text in texts]
            wrong += [(f"the alert on {name}", self.changes, posted)] * (posted != self.changes)
        return wrong

    def _change(self, step):
        self.changes.append(step)
        if step == "away":
            self._database.rename(self._elsewhere)
            return
        path = self._elsewhere if self._elsewhere.exists() else self._database
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE customers SET tier = ? WHERE id < 3", ["lost" if step == "begun" else "gold"])
        path.rename(self._database)
