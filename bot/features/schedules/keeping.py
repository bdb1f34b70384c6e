"""What a thread's schedule is to run: the code behind its last analysis, or else its question."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from agents.errors import CrewError
from agents.text import digest
from agents.turn import Answer, Work, successful_runs
from bot.core.messages import Incoming
from bot.features.evidence.rerun import SUBSTITUTION
from bot.features.grants import Grants
from bot.features.schedules import source
from bot.features.uploads import sources
from bot.storage import files, pins, runs, turns
from bot.storage.files import Stored
from bot.storage.programs import Input, Plan, Program, Script
from bot.storage.records import ANSWERING, Reply
from bot.storage.schedules import Schedule
from bot.turn import TurnContext

MAX_CORRECTIONS = 20  # The latest messages of a thread that each run is given.
NO_QUESTION = 'This thread has no question to repeat. Add one: `schedule "0 9 * * 1" your question`.'
ASKED_BACK = "Threadcrew asked back"
CORRECTED = (
    "This is a timed run of a schedule that exists already, so just answer, afresh. The remarks above, if any, are the "
    "thread in which it was made: keep to their corrections."
)


async def plan_of(context: TurnContext, current: Reply | None = None) -> Plan:
    """`current` is this turn's own reply, if it has one."""
    past = await context.db.run(turns.past, context.thread.key, ANSWERING)
    replies = [reply for reply in (*(turn.reply for turn in past), current) if reply and reply.asked]
    answers = [reply for reply in replies if reply.answer.choices is None]
    worked = [reply for reply in answers if reply.outcome == "answered" and any(w.ok for w in reply.answer.work)]
    # A Discord DM has no threads, so its first question may be months old and about anything.
    related = worked[-1:] if context.thread.id == context.thread.channel else worked
    if worked and (program := await _program(context, worked)):
        await Grants(context).require(worked[-1].answer.work)
        return Plan(title(worked, program, threaded=related is worked), context.turn.id, program)
    if not answers:
        raise CrewError(NO_QUESTION)
    researched = [reply for reply in related if any(work.kind != "code" for work in reply.answer.work)]
    first = current if current in worked else (researched or related or answers)[0]
    return Plan(first.asked, context.turn.id)


def title(worked: Sequence[Reply], program: Program, *, threaded: bool) -> str:
    """The question that began the analysis, and the one that last changed its code.

    Without threads, an earlier question counts only if much of its code is still there.
    """
    coded = [(reply, ran[-1].request) for reply in worked if (ran := successful_runs(reply.answer.work))]
    final = coded[-1][1]
    changed = next(reply for reply, code in coded if code == final)
    opening = next(
        reply
        for reply, code in coded
        if reply is changed or (_shares_data(reply.answer, program) and (threaded or _is_alike(code, final)))
    )
    return " … ".join(dict.fromkeys([opening.asked, changed.asked]))


async def corrections(context: TurnContext, schedule: Schedule) -> list[Incoming]:
    """What the team was asked in the schedule's thread. It is read at each run, so a deleted message stays deleted.

    What no person typed stays marked as that, since it decides which links are fetched.
    """
    past = await context.db.run(turns.past, schedule.thread, ("question", "retry")) if schedule.through else []
    said: dict[str, Incoming] = {}
    for turn in past:
        reply, message = turn.reply, turn.message
        if turn.id <= schedule.through and reply and reply.asked and not message.scheduled:
            quoted = len(reply.asked) if message.quoted_chars else 0
            asked = Incoming(message.thread, "", "", reply.asked, 0, quoted_chars=quoted, chosen=message.chosen)
            if reply.answer.work or not reply.offer:
                said.setdefault(asked.text, replace(asked, author_name="someone"))
            if reply.answer.choices is not None:
                back = replace(asked, text=reply.answer.own_text, author_name=ASKED_BACK, quoted_chars=0, chosen=True)
                said.setdefault(back.text, back)
    return list(said.values())[-MAX_CORRECTIONS:]


def select(answer: Answer, earlier: Sequence[Work], made: Mapping[int, str], given: Mapping[str, Input]) -> Program:
    """The runs behind the answer's text and files, and those of its own or of `earlier` whose files they read.

    `made` has the names of the files that the team made, by id, and `given` has every other file, by name.
    """
    before, own = successful_runs(earlier), successful_runs(answer.work)
    every, quoted = [*before, *own], {trace.ref for trace in answer.traces}
    alerting = [work for work in own if source.calls(work.request, "alert")][-1:]
    shown = {
        at
        for at, work in enumerate(own, len(before))
        if any(work is each for each in (own[-1], *alerting))
        or set(work.files) & set(answer.files)
        or digest(work.request) in quoted
    }
    scripts: list[Script] = []
    needed, inputs, databases = set(shown), dict[str, Input](), dict[str, None]()
    for at, work in reversed(list(enumerate(every))):
        if at not in needed:
            continue
        code, written = _as_run(work.request), {made.get(file) for file in work.files}
        makers = {made[file]: n for n, other in enumerate(every[:at]) for file in other.files if file in made}
        # Not every library opens a file where the sandbox sees it.
        named = [name for name in (*makers, *given) if name not in written and source.names(code, name)]
        for name in (*work.opened, *named):
            if name in makers:
                needed.add(makers[name])
            elif name in given:
                inputs[name] = given[name]
        databases |= dict.fromkeys(query.database for query in work.queries if query.database)
        scripts.insert(0, Script(code, at in shown))
    return Program(tuple(scripts), tuple(inputs.values()), tuple(databases))


def as_input(file: Stored, pinned: Sequence[Stored]) -> Input:
    pin = (
        file.pin or (file.former and file.former.pin) or next((p.pin for p in pinned if p.digest == file.digest), None)
    )
    return Input(file.name, file.digest, file.layout, pin.id if pin else 0)


async def _program(context: TurnContext, worked: Sequence[Reply]) -> Program | None:
    """None if the last answer is better asked again: it ran no code, or rests on what no code can fetch."""
    answer = worked[-1].answer
    if not successful_runs(answer.work):
        return None
    own = await context.db.run(files.listing, context.thread.key)  # With what this very turn brought.
    pinned = [pins.as_file(pin) for pin in context.snapshot.channel.pins]
    former = [pins.as_file(pin) for reply in worked for pin in reply.pins]
    given = {file.name: as_input(file, pinned) for file in (*former, *pinned, *own)}
    brought = await _brought(context)
    for file in own:
        if link := brought.get(file.handle or ""):
            given[file.name] = replace(given[file.name], pin=0, address=link[0], typed=link[1])
    earlier = [work for reply in worked[:-1] for work in reply.answer.work]
    program = select(answer, earlier, await context.db.run(runs.made_files, context.thread.key), given)
    fetched = {
        file.name
        for file in own
        if file.origin == "team" or not (file.home or file.handle in brought or given[file.name].pin)
    }
    retrieved = any(work.kind in ("search", "page", "tool") for work in (*earlier, *answer.work))
    researched = retrieved and (
        answer.sources
        or any(trace.kind == "tool" for trace in answer.traces)
        or fetched & {each.name for each in program.inputs}
    )
    retyped = not (program.inputs or program.databases) and (retrieved or answer.recalled or answer.described)
    if (researched or retyped) and not source.is_alert(program):
        return None
    return replace(program, kept_at=context.turn.message.sent_at, notes=tuple(n.id for n in worked[-1].notes))


async def _brought(context: TurnContext) -> dict[str, tuple[str, bool] | None]:
    """By handle, what people brought to the thread. A link comes with its address, and whether a person typed it."""
    return {
        each.handle: (each.address, each.address in message.typed) if each.address else None
        for message in await context.all_messages()
        for each in sources.of_message(context, message, asking=True)
    }


def _as_run(code: str) -> str:
    """Code that was run again on a newer export goes on with that export."""
    if not (line := SUBSTITUTION.match(code)):
        return code
    new_names = json.loads(line[0].strip().removeprefix("use_instead(").removesuffix(")"))
    return source.renamed(
        code[line.end() :], {old: new for old, new in new_names.items() if source.PLAIN_NAME.fullmatch(new)}
    )


def _is_alike(code: str, other: str) -> bool:
    words, others = set(code.split()), set(other.split())
    return 2 * len(words & others) > len(words | others)


def _shares_data(answer: Answer, program: Program) -> bool:
    read = {each.name for each in program.inputs}
    return any(
        read.intersection(work.opened) or any(query.database in program.databases for query in work.queries)
        for work in answer.work
    )
