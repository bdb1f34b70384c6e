"""Takes a thread's next turn through to its reply. The same code runs alone and on replicas."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal

import sqlalchemy as sa
import structlog

from agents.fairness import FairGate, show_wait
from agents.turn import Answer, Approval
from bot.core.access import NotAllowed, require_access
from bot.core.messages import Button
from bot.core.platform import PlatformError, Refused
from bot.delivery.outbox import bucket_of
from bot.delivery.replies import deliver
from bot.engine.catch_up import CatchUp
from bot.engine.failures import explain
from bot.features import approvals, forget, questions, restoring
from bot.features.deleting.purge import purge
from bot.features.evidence import export, rerun, work
from bot.features.memory import pinning, proposals, unpinning
from bot.features.schedules import firing, making
from bot.features.words import help_for
from bot.services import Services
from bot.storage import turns
from bot.storage.database import StorageError
from bot.storage.records import Kind, Reply, Turn
from bot.storage.turns import DELETED, STOPPED, Hold, LeaseLost, current_turn
from bot.turn import TurnContext, TurnSnapshot

MAX_RUNNING = 200
MAX_CRASHES = 5  # In a row without progress. Then the turn is taken to be their cause.
GIVEN_UP = "I gave up on this: I crashed each time I tried it. Ask in another way, or tell the operator."

Result = Reply | tuple[Approval, ...] | None
log = structlog.get_logger()


async def _help(context: TurnContext) -> Reply:
    return Reply.plain(help_for(context.thread.key))


async def _nothing_to_stop(_: TurnContext) -> Reply:
    return Reply.plain("Nothing is running in this thread.")


Claimed = tuple[Turn, TurnSnapshot] | Literal["suspect", "held"] | None
HANDLERS: dict[Kind, Callable[[TurnContext], Awaitable[Result]]] = {
    "question": questions.ask,
    "retry": questions.retry,
    "help": _help,
    "stop": _nothing_to_stop,
    "show work": work.show,
    "export": export.export,
    "rerun": rerun.run,
    "forget": forget.confirm,
    "erase": forget.erase,
    "schedule": making.request,
    "confirm schedule": making.confirm,
    "fire": firing.fire,
    "report": firing.publish,
    "remember": proposals.accept,
    "pin": pinning.pin,
    "replace pin": pinning.replace_pin,
    "pin removed": unpinning.tell_owner,
}


class Runner:
    """The caller sees to it that a thread has one call of `run_next` at a time."""

    def __init__(self, services: Services, catch_ups: Mapping[str, CatchUp]) -> None:
        self._services = services
        self._catch_ups = catch_ups
        self._running: dict[int, tuple[Turn, asyncio.Future[str]]] = {}
        self._places = FairGate(MAX_RUNNING, shown=True)
        self._suspects = asyncio.Lock()
        self._summarising: set[str] = set()
        services.metrics.running.set_function(lambda: len(self._running))

    async def run_next(self, thread: str) -> bool:
        """False when the thread has nothing to run."""
        async with contextlib.AsyncExitStack() as stack:
            claimed = await self._claim(thread, suspects=False)
            if claimed == "suspect":
                await stack.enter_async_context(self._suspects)
                claimed = await self._claim(thread, suspects=True)
            if isinstance(claimed, tuple) and not await restoring.settles(self._services, claimed[0]):
                context = TurnContext(self._services, *claimed)
                await (self._purge if context.turn.kind == "purge" else self._run)(context)
        return isinstance(claimed, tuple)

    async def _claim(self, thread: str, *, suspects: bool) -> Claimed:
        catch_up = self._catch_ups.get(thread.partition(":")[0])
        claimed = await self._services.db.run(_claim, thread, catch_up.holds if catch_up else None, suspects)
        if catch_up and claimed == "held":
            await catch_up.check(thread)
            return await self._services.db.run(_claim, thread, None, suspects)
        return claimed

    def stop(self, turn: int, reason: str = STOPPED) -> None:
        """End a turn's work now, if it is running here."""
        if turn in self._running and not (signal := self._running[turn][1]).done():
            signal.set_result(reason)

    async def poll_stops(self) -> None:
        """Stop the turns that were stopped, or taken over, through another replica."""
        if mine := [turn for turn, _ in self._running.values()]:
            standing = await self._services.db.run(turns.standing, [turn.id for turn in mine])
            for turn in mine:
                attempt, reason = standing.get(turn.id, (0, None))
                if (reason or attempt != turn.attempt) and self._running.get(turn.id, (None,))[0] is turn:
                    self.stop(turn.id, reason or STOPPED)

    async def _purge(self, context: TurnContext) -> None:
        """It has no reply, and is never given up. If it fails, housekeeping starts it again."""
        owned = current_turn.set(context.turn)
        try:
            with contextlib.suppress(LeaseLost):
                await purge(context)
        finally:
            current_turn.reset(owned)

    async def _run(self, context: TurnContext) -> None:
        turn = context.turn
        self._running[turn.id] = entry = turn, asyncio.get_running_loop().create_future()
        owned = current_turn.set(turn)
        with structlog.contextvars.bound_contextvars(thread=context.thread.key, turn=turn.id):
            try:
                with self._services.rate_limiter.answer_pending(bucket_of(context.thread, "post")):
                    await self._see_through(context, entry[1])
            except LeaseLost:
                log.warning("the turn is no longer ours")
            except asyncio.CancelledError:
                with contextlib.suppress(LeaseLost, StorageError, TimeoutError):  # An orderly end is no crash.
                    await asyncio.wait_for(context.db.run(turns.update, turn, state="queued"), 2)
                raise
            finally:
                context.progress.cancel()
                current_turn.reset(owned)
                if self._running.get(turn.id) is entry:
                    del self._running[turn.id]

    async def _see_through(self, context: TurnContext, stop: asyncio.Future[str]) -> None:
        turn = context.turn
        result = turn.reply or await self._work(context, stop)
        await context.progress.end(waiting=isinstance(result, tuple))
        if isinstance(result, Reply) and not turn.reply:
            with contextlib.suppress(StorageError):  # The person should hear even when the disk is full.
                await context.db.run(turns.update, turn, reply=result, crashes=0)
        try:
            if isinstance(result, tuple):
                await context.outbox.delete_provisional()
                await approvals.request(context, result)
                return
            if result and turn.crashes < 2 * MAX_CRASHES:
                await deliver(context.outbox, result, context.progress.draft_part)
            await context.progress.show_final_status()
            await approvals.lapse(context.outbox, turn)
            await context.outbox.delete_provisional()
        except PlatformError as error:
            explain(error, self._services)  # Nobody in the thread can be told.
            if isinstance(result, Reply):
                await context.outbox.postpone()
        await self._finish(context, result if isinstance(result, Reply) else None)

    async def _work(self, context: TurnContext, stop: asyncio.Future[str]) -> Result:
        """Whatever happens to the handler, there is something to say."""
        turn = context.turn
        again = (Button("Retry", f"retry:{turn.id}"),) if turn.kind in ("question", "retry") else ()
        if turn.crashes >= MAX_CRASHES and not turn.stop_reason:
            return Reply.plain(GIVEN_UP, "failed")
        reason = turn.stop_reason
        if not reason:
            handling = asyncio.create_task(self._handle(context))
            try:
                either: list[asyncio.Future[Any]] = [handling, stop]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            finally:
                if handling.cancel():
                    await asyncio.wait([handling])
            try:
                if not handling.cancelled():
                    return handling.result()
            except LeaseLost:
                raise
            except NotAllowed as refusal:
                return Reply.plain(str(refusal), "refused")
            except Exception as error:
                return Reply(Answer(explain(error, self._services)), "failed", buttons=again, bill=context.bill)
            reason = stop.result() if stop.done() else STOPPED
        if reason == DELETED:
            return None
        text = f"{reason} Say `retry` to run it again." if again else reason
        return Reply(Answer(text), "stopped", buttons=again, bill=context.bill)

    async def _handle(self, context: TurnContext) -> Result:
        if context.turn.kind != "fire":  # It would be shown in the channel, even for a quiet alert.
            show_wait.set(context.progress.waiting)
        async with self._places.slot(context.turn.message.author):
            if context.turn.kind not in ("fire", "report", "pin removed"):  # No person sent these.
                if context.turn.message.starts_thread:
                    self._services.background.start(self._open_thread(context))
                context.member = await context.look_up_member()
                require_access(context.member, context.options)
            await context.outbox.withdraw("queued")
            return await HANDLERS[context.turn.kind](context)

    async def _open_thread(self, context: TurnContext) -> None:
        """Beside the first model call, which it must not delay. Without a thread, nobody would get the answer."""
        try:
            await context.outbox.open()
        except Refused:
            self.stop(context.turn.id, "There is no thread to answer in.")

    async def _finish(self, context: TurnContext, reply: Reply | None) -> None:
        services, turn, key = self._services, context.turn, context.thread.key
        await services.drop_run(turn)
        await context.db.run(turns.finish, turn, bool(reply and reply.answer.files), context.outbox.unrecorded)
        outcome, seconds = reply.outcome if reply else "answered", time.time() - turn.created_at
        if not turn.reply:  # Or each redelivery would count.
            services.metrics.turns.labels(context.thread.platform, outcome).inc()
            services.metrics.latency.observe(seconds)
        log.info(
            "turn finished", kind=turn.kind, outcome=outcome, seconds=round(seconds, 3), tokens=context.bill.tokens
        )
        if turn.kind == "erase" and outcome == "answered":
            await forget.forget(services, key, turn.message.sent_at)
        elif reply and reply.answer.needs_summary and key not in self._summarising:
            self._summarising.add(key)
            summarising = services.background.start(questions.summarise(context))
            summarising.add_done_callback(lambda _: self._summarising.discard(key))


def _claim(db: sa.Connection, thread: str, hold: Hold | None, suspects: bool) -> Claimed:
    turn = turns.claim(db, thread, hold, suspects)
    return (turn, TurnSnapshot.read(db, turn)) if isinstance(turn, Turn) else turn
