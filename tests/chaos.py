"""Fault injection: real bot processes are killed and their services made to fail, while people keep asking.

Every question's answer is unique, so the threads as the platforms hold them show what was lost, doubled or reordered.
Some messages hold a secret and are deleted again, and an alert has to report each change in its data once.
The seed fixes the questions and the sequence of faults; where each lands depends on timing.
"""

import argparse
import asyncio
import contextlib
import itertools
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field, replace

from tests import chaos_alert
from tests.fakes import script
from tests.fakes.model import Say
from tests.world import Exchange, World, eventually

TURNS_PER_THREAD = 10
OPEN_THREADS = 6
BACKLOG = 60  # A round waits until fewer turns are open, or a slow machine would reach a person's limit of 100.
OPEN_TURNS = "SELECT 1 FROM turns WHERE state IN ('queued', 'running')"
SECRET = "hunter2"
THROTTLED_CALLS = 2  # A second, in every third round.
FAILURES = [
    *(("chat", "post", how) for how in ("429", "500", "lost")),
    *(("chat", "edit", how) for how in ("429", "500", "lost")),
    *(("chat", "upload", how) for how in ("500", "lost")),
    ("chat", "history", "500"),
    *(("model", how) for how in ("429", "500", "cut", "cut-clean")),
    ("search", "500"),
]


@dataclass
class Tally:
    turns: int = 0
    charts: int = 0
    kills: int = 0
    pauses: int = 0
    service_faults: int = 0
    throttled_calls: int = 0
    database_restarts: int = 0
    deleted: int = 0
    alert_changes: int = 0
    resumed: int = 0  # Turns that a kill really interrupted.
    failed: int = 0  # Their one reply says that the services failed, or that the turn was given up.
    lost: int = 0
    duplicated: int = 0
    out_of_order: int = 0
    stale_progress: int = 0
    failed_by_throttle: int = 0
    leaked: int = 0  # Files and tables that hold a deleted secret at the end, and prompts that hold one then.
    wrong_alerts: int = 0
    notes: list = field(default_factory=list)

    @property
    def faults(self):
        delivery = self.lost + self.duplicated + self.out_of_order + self.stale_progress
        return delivery + self.failed_by_throttle + self.leaked + self.wrong_alerts


def brain(request):
    """Question N is answered "ANz": directly, after a search, with a chart, or as the last of three long parts."""
    last = request.messages[-1]["content"]
    asked = re.findall(r"<question[^>]*>\n(\w+) (\d+)", "\n".join(m["content"] for m in request.messages))
    if script.role(request) == "archivist":
        return script.ideal(request)
    if script.role(request) == "receptionist":
        return Say("yes")
    kind, number = asked[-1]
    if script.role(request) == "supervisor" and kind in ("search", "chart", "alert") and "<result" not in last:
        agent = {"agent": "researcher", "queries": [f"japan {number}"]} if kind == "search" else {"agent": "coder"}
        return Say(calls=[("delegate", {"steps": [agent | {"task": f"Do {kind}"}]})])
    if script.role(request) == "coder" and kind in ("chart", "alert"):  # It also takes follow-ups to its answers.
        code = f"import matplotlib.pyplot as p; p.plot([1, 2]); p.title('Chart {number}'); answer('A{number}z')"
        return Say(calls=[("run_python", {"code": chaos_alert.CODE if kind == "alert" else code})])
    if kind == "secret":
        return Say(f"Noted: {SECRET}x{number}")
    padding = "A sentence of no consequence. " * 50
    return Say("\n\n".join(f"A{number}{part} {padding}" for part in "xyz") if kind == "long" else f"A{number}z")


class Storm:
    def __init__(self, world, seed):
        self.world = world
        self.chance = random.Random(seed)
        self.tally = Tally()
        self.threads = {}  # By chat and thread: its questions as (kind, number).
        self._open = []
        self._secrets = []  # Each chat and message, until it is deleted.
        self._confided = Counter()  # How many each thread has had.
        self._numbers = itertools.count(1)
        world.model.brain, world.model.first_token, world.model.tokens_per_second = brain, 0.15, 1100
        world.search.delay = 0.1

    async def ask(self):
        kind = self.chance.choices(["short", "long", "search", "chart"], [4, 2, 3, 1])[0]
        question = kind, next(self._numbers)
        text = f"{kind} {question[1]}"
        if len(self._open) < OPEN_THREADS:
            chat = self.chance.choice(list(self.world.chats.values()))
            self._open.append(place := (chat, (await chat.say(text)).thread))
        else:
            chat, thread = place = self.chance.choice(self._open)
            await chat.say(text, thread=thread, mention=self.chance.random() < 0.5)
        self.threads.setdefault(place, []).append(question)
        if len(self.threads[place]) == TURNS_PER_THREAD:
            self._open.remove(place)

    async def confide(self):
        """Tell a secret in a thread. It may be answered or not, as long as it is gone once it has been deleted."""
        if self._open:
            chat, thread = place = self.chance.choice(self._open)
            number = next(self._numbers)
            self._secrets.append((chat, await chat.say(f"secret {number} {SECRET}x{number}", thread=thread)))
            self._confided[place] += 1

    def delete(self, share):
        """By now a secret may be queued, running or answered, and the bot may be down."""
        for chat, said in [each for each in self._secrets if self.chance.random() < share]:
            self._secrets.remove((chat, said))
            chat.delete_message(said.id)
            self.tally.deleted += 1

    def fail_a_service(self):
        service, *how = self.chance.choice(FAILURES)
        chat = self.chance.choice(list(self.world.chats.values()))
        (chat if service == "chat" else getattr(self.world, service)).fail(*how)
        self.tally.service_faults += 1

    async def round(self, questions, pause, throttle):
        """Most questions come before the kill, and some while the bot is down."""
        await eventually(lambda: len(self.world.sql(OPEN_TURNS)) < BACKLOG, 120)
        offline = self.chance.randint(0, questions // 3)
        self.fail_a_service()
        self.world.model.calls_per_second = THROTTLED_CALLS if throttle else None
        await self.confide()
        for _ in range(questions - offline):
            await self.ask()
            await asyncio.sleep(self.chance.uniform(0, 0.15))
        self.delete(0.3)
        await asyncio.sleep(self.chance.choice([0.3, 1.5, 3]) * self.chance.random())
        victim = self.chance.choice(self.world.processes)
        if pause:
            victim.send_signal(signal.SIGSTOP)
            await asyncio.sleep(2.5 * float(self.world.env["THREADCREW_TAKEOVER_SECONDS"]))
            victim.send_signal(signal.SIGCONT)
            self.tally.pauses += 1
        else:
            await self.world.kill(victim)
            self.tally.kills += 1
        self.delete(0.3)
        for _ in range(offline):
            await self.ask()
        if not pause:
            await self.world.spawn()

    async def calm(self, seconds, alert):
        """Wait until everything is answered and tidied, or plainly never will be. Then look for the secrets."""
        self.world.model.calls_per_second = None
        self.delete(1)
        await self._settle(seconds, alert)
        calls = len(self.world.model.requests)
        for chat, thread in self._confided:
            self.threads[chat, thread].append(question := ("short", next(self._numbers)))
            await chat.say(f"short {question[1]}", thread=thread)
        await self._settle(seconds, alert)
        tally = self.tally = self.count()
        [(tally.resumed,)] = self.world.sql("SELECT count(*) FROM turns WHERE attempt > 1")
        tally.throttled_calls = self.world.model.throttled
        leaks = self.world.traces(SECRET.encode())
        leaks += ["a prompt" for request in self.world.model.requests[calls:] if SECRET in str(request.messages)]
        tally.leaked = len(leaks)
        tally.notes += [("a secret is in", *leaks)] * bool(leaks)
        if alert:
            tally.alert_changes, tally.wrong_alerts = len(alert.changes), len(wrong := alert.wrong_posts())
            tally.notes += wrong

    async def _settle(self, seconds, alert):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            await asyncio.sleep(0.5)
            if alert and not alert.noticed:
                alert.check()
            elif not (self.world.sql(OPEN_TURNS) or self.count().lost or self.count().stale_progress):
                break

    def count(self):
        tally = replace(self.tally, notes=[])
        for (chat, thread), questions in self.threads.items():
            before, seen = tally.faults, Exchange(None, chat.replies(thread))
            tally.stale_progress += sum("Stop" in reply.buttons or reply.streaming for reply in seen.replies)
            marks = [(int(n), part) for n, part in re.findall(r"\bA(\d+)([xyz])\b", seen.text)]
            apologies = sum("Retry" in reply.buttons or "gave up" in reply.text for reply in seen.messages)
            secrets = self._confided[chat, thread] - seen.text.count("Noted:")  # Each may have had an apology too.
            answered = [(kind, n) for kind, n in questions if any(n == number for number, _ in marks)]
            expected = [(n, part) for kind, n in answered for part in ("xyz" if kind == "long" else "z")]
            charts = Counter(int(re.search(r"Chart (\d+)", file.alt)[1]) for file in seen.files)
            wanted = {n for kind, n in answered if kind == "chart"}
            unanswered = len(questions) - len(answered)
            tally.failed_by_throttle += seen.text.count("rate limit")
            tally.turns += len(questions)
            tally.charts += len(charts)
            tally.failed += min(apologies, unanswered)
            tally.lost += max(unanswered - apologies, 0) + len(set(expected) - set(marks)) + len(wanted - set(charts))
            tally.duplicated += len(marks) - len(set(marks)) + max(apologies - unanswered - secrets, 0)
            tally.duplicated += charts.total() - len(charts)
            tally.out_of_order += sum(a > b for a, b in itertools.pairwise(dict.fromkeys(marks)))
            if tally.faults > before:
                tally.notes.append((thread, questions, [(r.text[:40], *r.buttons, len(r.files)) for r in seen.replies]))
        return tally


async def run(
    folder, *, kills, turns, seed, database_url=None, replicas=1, restart_database=None, patience=90, alerts=False
):
    """With `replicas`, every fifth fault is a pause rather than a kill, and the database restarts half-way."""
    env = {"THREADCREW_DATABASE_URL": database_url, "THREADCREW_TAKEOVER_SECONDS": "4"} if database_url else {}
    async with World(folder, "slack", "discord", **env) as world:
        storm, alert = Storm(world, seed), chaos_alert.Alert(world) if alerts else None
        await asyncio.gather(*(world.spawn() for _ in range(replicas)))
        if alert:
            await alert.schedule()
        for number in range(kills):
            if alert:
                await alert.wait_if_overdue()
                alert.check(change=storm.chance.random() < 0.7)
            if restart_database and number == kills // 2:
                restarting = asyncio.ensure_future(restart_database())
                for _ in range(4):
                    await storm.ask()
                    await asyncio.wait([restarting], timeout=0.5)
                    storm.delete(0.5)
                await restarting
                storm.tally.database_restarts += 1
            await storm.round(-(-turns // kills), pause=replicas > 1 and number % 5 == 4, throttle=number % 3 == 1)
        await storm.calm(patience, alert)
        return storm.tally


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database-url", help="an empty Postgres database, for three replicas")
    parser.add_argument("--restart-database", help="a shell command that stops it and starts it again")
    parser.add_argument("--keep", help="a new folder in which to leave the data and the log")
    given = parser.parse_args()

    async def restart():
        await asyncio.to_thread(subprocess.run, given.restart_database, shell=True, check=True)

    with contextlib.nullcontext(given.keep) if given.keep else tempfile.TemporaryDirectory() as folder:
        tally = await run(
            folder,
            kills=given.kills,
            turns=given.turns,
            seed=given.seed,
            alerts=True,
            database_url=given.database_url,
            replicas=3 if given.database_url else 1,
            restart_database=restart if given.restart_database else None,
        )
    for note in tally.notes:
        print(*note)
    print(", ".join(f"{name.replace('_', ' ')} {value}" for name, value in vars(tally).items() if name != "notes"))
    return bool(tally.faults)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
