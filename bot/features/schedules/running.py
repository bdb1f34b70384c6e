"""One run of a schedule's kept code, from fresh data to what is to be posted. Nothing is posted here."""

import time
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from agents.errors import CrewError
from agents.repetition import Concluded, Repetition
from agents.text import shorten
from agents.turn import Question, Remark
from bot.core.platform import failure_text
from bot.features import asking
from bot.features.evidence.presentation import present
from bot.features.grants import Grants
from bot.features.host import RunHost
from bot.features.memory.disclosure import for_team
from bot.features.memory.notes import InForce, in_force, removed_texts
from bot.features.schedules import inputs, keeping, source, wording
from bot.markdown import escape, fence
from bot.storage import runs
from bot.storage.database import StorageError
from bot.storage.programs import Offer, Plan, Program, State
from bot.storage.records import Reply
from bot.storage.schedules import Schedule
from bot.storage.turns import LeaseLost
from bot.turn import TurnContext

ERROR_CHARS = 600  # Of a failure, in a message that the whole channel sees.
RAISED = "Line "  # How the sandbox begins an error that the code raised. Its others, such as a time-out, are no bugs.
NOT_A_NUMBER = "The answer contains"  # How it begins its doubt about NaN, with which every comparison is false.


@dataclass(frozen=True)
class Posting:
    """What a run came to. It is stored before anything is posted, so a restart neither repeats nor changes it."""

    state: State
    root: str = ""  # The message for the channel. Empty if there is nothing to say.
    reply: Reply | None = None  # The first answer of that message's thread.
    sent: bool = True  # False if `root` says all of it, so that `reply` is only kept for `show work` and follow-ups.
    exchange: dict[str, Any] = field(default_factory=dict)  # How that thread's conversation begins.
    program: Program | None = None  # Replaces the schedule's.


async def run(context: TurnContext, schedule: Schedule, program: Program) -> Posting:
    attempt = _Run(context, schedule, program)
    try:
        return await attempt.execute()
    except (LeaseLost, StorageError):
        raise
    except CrewError as error:
        return attempt.failed(str(error))
    except Exception as error:  # The runner would post it at every check.
        return attempt.failed(failure_text(error))


class _Run:
    _code: Repetition
    _data: inputs.Data
    _notes: InForce

    def __init__(self, context: TurnContext, schedule: Schedule, program: Program) -> None:
        self._context, self._schedule, self._program = context, schedule, program
        self._alert, self._owner = source.is_alert(program), context.member.name
        self._before = replace(schedule.state, ran_at=time.time())
        self._working = replace(self._before, failing=False, mend_tried=False)

    async def execute(self) -> Posting:
        context = self._context
        await Grants(context).require_names(self._program.databases)
        if problem := await context.services.sandbox.problem():
            raise CrewError(problem)
        self._data = await inputs.gather(context, self._program, self._schedule.thread)
        self._notes = await in_force(context, context.snapshot.channel.notes)
        self._code = code = await self._repetition()
        context.services.databases.retry_now(self._program.databases)  # The next run may be a week away.
        await code.run(self._data.scripts)
        if code.last.error and not code.outage and self._program.databases:
            # A lost connection or a lock looks like a bug. This also reads the schema again, for the coder.
            for name in self._program.databases:
                await context.services.databases.check(name)
            await code.run(self._data.scripts)
        if code.outage:
            raise CrewError(escape(code.outage))
        if error := code.last.error:
            return await self._mend(error)
        if self._alert:
            return await self._check()
        return await (self._follow_notes() if self._outdated else self._report(code))

    def failed(self, cause: str, *, mend_tried: bool = False) -> Posting:
        """A report says so each time, in place of its figures. An alert says so once."""
        state = replace(self._before, failing=True, mend_tried=mend_tried or self._before.mend_tried)
        if self._alert:
            return Posting(state, "" if self._before.failing else wording.unchecked(self._schedule, self._owner, cause))
        reply = Reply.plain(f"⚠️ This report could not run. {cause}", "failed")
        return Posting(state, wording.heading(self._schedule, self._owner), replace(reply, bill=self._context.bill))

    @property
    def _newer(self) -> list[int]:
        """The notes that the code is not known to follow."""
        return [note.id for note in self._notes.notes if note.id not in self._program.notes]

    @property
    def _removed(self) -> list[int]:
        """Those that it may still follow. A note that is only withheld from this run stands."""
        return sorted(set(self._program.notes) - {note.id for note in self._context.snapshot.channel.notes})

    @property
    def _outdated(self) -> str:
        return wording.outdated(self._newer, self._removed)

    async def _repetition(self) -> Repetition:
        team, host = asking.channel_team(self._context), RunHost(self._context, self._data.aliases)
        return await self._context.services.crew.repetition(team, await self._question(), host)

    async def _report(self, code: Repetition, note: str = "") -> Posting:
        worded, unread = await code.word()
        note = "\n\n".join(filter(None, [unread, note]))
        return await self._posting(self._working, worded, note, by_model=not unread)

    async def _follow_notes(self) -> Posting:
        """The coder reads the code beside each new or removed note. A change is used now, and offered for later."""
        old, outdated = self._program, self._outdated
        known = tuple(sorted({*old.notes, *self._newer}.difference(self._removed)))
        changed = await self._code.follow(self._newer, await removed_texts(self._context, self._removed))
        if changed is True:
            return replace(await self._report(self._code), program=replace(old, notes=known))
        if not (changed and (program := await self._kept(changed)) and (code := await self._rehearsed(program))):
            return await self._report(self._code, wording.unfollowed(outdated))
        change = wording.mended(old, program, self._data.scripts, self._today())
        posting = await self._report(code, wording.followed(outdated, change, self._owner))
        return self._offering(posting, replace(program, notes=known))

    async def _rehearsed(self, program: Program) -> Repetition | None:
        """New code, run as every later run would. None if it fails."""
        code = await self._repetition()
        await code.run([(script.code, script.shown) for script in program.scripts])
        if code.outage:
            raise CrewError(escape(code.outage))
        return None if code.last.error else code

    def _offering(self, posting: Posting, program: Program) -> Posting:
        assert posting.reply
        schedule = self._schedule
        offer = Offer(schedule.cron, Plan(schedule.question, schedule.through, program), mends=schedule.id)
        return replace(posting, reply=replace(posting.reply, offer=offer))

    async def _check(self) -> Posting:
        code, schedule = self._code, self._schedule
        if not code.alert and (doubt := next((d for d in code.last.doubts if d.startswith(NOT_A_NUMBER)), None)):
            raise CrewError(escape(doubt))
        state = replace(self._working, alerting=bool(code.alert))
        if state.alerting == self._before.alerting:
            return Posting(state)
        said = await code.say(code.alert or code.last.answer or wording.OVER)
        posting = await self._posting(state, said, wording.unfollowed(self._outdated))
        assert posting.reply
        answer = posting.reply.answer
        opening = wording.begun(schedule) if state.alerting else wording.ended(schedule)
        root, *rest = self._context.platform.split(f"{opening}\n\n{answer.text}")
        if not state.alerting:
            return replace(posting, root=root, sent=False)
        text = "\n\n".join([*rest, wording.about_alert(schedule, self._owner)])
        return replace(posting, root=root, reply=replace(posting.reply, answer=replace(answer, text=text)))

    async def _mend(self, error: str) -> Posting:
        """The coder gets one try for each time that working code breaks."""
        shown = fence(shorten(error, ERROR_CHARS))
        broken = f"Its code failed:\n{shown}\n"
        if not error.startswith(RAISED):
            return self.failed(broken)
        if self._before.mend_tried:
            return self.failed(f"{broken}{wording.ASK_AFRESH}")
        mended = await self._code.mend()
        halt = None if isinstance(mended, tuple) else mended["halt"]
        if halt and (halt["error"] or not self._context.bill.calls):  # The coder never had its try.
            return self.failed(f"{broken}It could not be mended now. {halt['reason']}")
        unmended = self.failed(f"{broken}The coder could not mend it. {wording.ASK_AFRESH}", mend_tried=True)
        if not (isinstance(mended, tuple) and (program := await self._kept(mended))):
            return unmended
        schedule, context = self._schedule, self._context
        changed = wording.mended(self._program, program, self._data.scripts, self._today())
        if not self._alert:
            if not (code := await self._rehearsed(program)):
                return unmended
            note = f"🔧 The kept code no longer ran, so the coder mended it. Later runs use the mended code.\n{shown}"
            note = f"{note}{changed}\n\n{wording.unfollowed(self._outdated)}".strip()
            return replace(await self._report(code, note), program=program)
        state = replace(self._before, failing=True, mend_tried=True)
        note = f"🔧 That is how things stand by the mended code.{changed}\n\n{wording.waits(context.member.name)}"
        posting = await self._posting(state, mended, note, by_model=True)
        root = wording.unchecked(schedule, self._owner, f"{broken}The coder has mended it, and needs your yes below.")
        return self._offering(replace(posting, root=root), program)

    async def _kept(self, mended: Concluded) -> Program | None:
        """The mended program, unless it is only a look at the data, or no longer the same kind of thing."""
        answer, old = mended[0], self._program
        if not [work for work in answer.work if work.kind == "code"][-1].ok:
            return None
        made = await self._context.db.run(runs.made_files, self._context.thread.key)
        new = replace(keeping.select(answer, (), made, self._data.given), kept_at=old.kept_at, notes=old.notes)
        answers = source.calls(new.scripts[-1].code, "answer") or not source.calls(old.scripts[-1].code, "answer")
        reads = new.inputs or new.databases or not (old.inputs or old.databases)
        return new if reads and source.is_alert(new) == self._alert and (answers or self._alert) else None

    async def _posting(self, state: State, result: Concluded, note: str = "", *, by_model: bool = False) -> Posting:
        """Without a model, only those notes count that a figure is traced to."""
        answer, exchange = result
        cited = {trace.ref for trace in answer.traces}
        notes = self._notes if by_model else InForce(tuple(n for n in self._notes.notes if for_team(n).label in cited))
        pinned, kind = [file for file in self._data.files if file.pin], "alert" if self._alert else "report"
        answer = replace(answer, text="\n\n".join(filter(None, [answer.text, note])))
        reply = await present(self._context, self._schedule.question, answer, kind, pinned, notes)
        return Posting(state, wording.heading(self._schedule, self._owner), reply, exchange=dict(exchange))

    def _today(self) -> date:
        return datetime.now(ZoneInfo(self._schedule.zone)).date()

    async def _question(self) -> Question:
        context, schedule = self._context, self._schedule
        said = [each for each in await keeping.corrections(context, schedule) if each.text != schedule.question]
        remarks = [Remark(each.author_name, each.text, notice=each.author_name == keeping.ASKED_BACK) for each in said]
        asked = replace(context.turn.message, text=schedule.question, chosen=False)
        await context.db.run(asking.keep_written_links, context.thread.key, [asked, *said], self._notes)
        question = asking.question(context, schedule.question, self._data.files, self._notes)
        return replace(question, today=self._today(), zone=schedule.zone, remarks=tuple(remarks))
