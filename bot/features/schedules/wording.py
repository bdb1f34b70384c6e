"""How schedules, their data and their runs are described to people."""

import difflib
from collections.abc import Sequence
from datetime import date, datetime
from zoneinfo import ZoneInfo

from agents.text import shorten
from bot.features.schedules import source, timing
from bot.markdown import escape, fence
from bot.storage.programs import Input, Program
from bot.storage.schedules import Schedule

LISTED_CHARS = 200  # Of a question in a list or a confirmation.
HEADING_CHARS = 500
MAX_NAMED = 10  # Files or dates.
DIFF_CHARS = 1_500  # `show work` has the whole of the code.
OVER = "The condition no longer holds."
ASK_AFRESH = "Ask the question again, schedule that answer, and remove this schedule with `/crew schedules`."


def kind(schedule: Schedule) -> str:
    return "alert" if source.is_alert(schedule.program) else "report" if schedule.program else "question"


def describe(schedule: Schedule) -> str:
    when = f"Next run: {moment(schedule.next_run, schedule)}." if schedule.next_run else "Paused."
    return f"“{_title(schedule)}”. {timing.describe(schedule.cron)} ({escape(schedule.zone)} time). {when}"


def moment(at: float, schedule: Schedule) -> str:
    local = datetime.fromtimestamp(at, ZoneInfo(schedule.zone))
    return f"{local:%A} {local.day} {local:%B %Y, %H:%M}"


def terms(schedule: Schedule, today: date) -> str:
    """What will run, and on what data."""
    if not (program := schedule.program):
        corrected = ", with this thread's corrections," * bool(schedule.through)
        return f"Each run puts the question to the team again{corrected} and always posts the answer, in a new thread."
    if source.is_alert(program):
        what = "It is an **alert**. It posts when the condition begins and when it ends, and is otherwise silent."
    else:
        what = "It is a **report**. Each run posts in a new thread."
    data = [f"the database **{escape(name)}**" for name in program.databases] + list(map(_input, program.inputs))
    lines = [what, "It runs the code behind that answer, which `show work` shows."]
    lines += [f"Data: {_listed(data, '; ')}."] if data else []
    if is_frozen(program):
        lines.append(
            "⚠️ Its data is a frozen upload, so nothing will change from run to run. "
            "Pin it, and runs will follow each newer export that replaces it."
        )
    elif not data:
        lines.append("⚠️ It reads no data, so nothing will change from run to run, apart from the date.")
    return "\n".join(f"- {line}" for line in (*lines, *_dates(program, today)))


def is_frozen(program: Program) -> bool:
    return bool(program.inputs) and not program.databases and all(each.frozen for each in program.inputs)


def heading(schedule: Schedule, owner: str) -> str:
    return f"🗓️ Scheduled by {escape(owner)}: {_title(schedule, HEADING_CHARS)}"


def begun(schedule: Schedule) -> str:
    return f"🚨 **Alert {schedule.id}**"


def about_alert(schedule: Schedule, owner: str) -> str:
    return f"{escape(owner)} asked for this: “{_title(schedule)}”. Ask me about it here. I will post when it ends."


def ended(schedule: Schedule) -> str:
    return f"🟢 **Alert {schedule.id} is over:** “{_title(schedule)}”"


def unchecked(schedule: Schedule, owner: str, cause: str) -> str:
    return (
        f"⚠️ {escape(owner)}, your alert {schedule.id}, “{_title(schedule)}”, could not be checked. {cause}\n\n"
        "I will keep trying, without saying this again. `/crew schedules` shows how it stands."
    )


def waits(owner: str) -> str:
    return f"The alert does not use this code until {escape(owner)} confirms it."


def outdated(newer: Sequence[int], removed: Sequence[int]) -> str:
    """How the notes have changed since the code was written. Empty if they have not."""
    gone = f"was written for {_numbered('note', removed)}, which {'have' if removed[1:] else 'has'} been removed"
    return " and ".join([f"is older than {_numbered('note', newer)}"] * bool(newer) + [gone] * bool(removed))


def followed(outdated: str, change: str, owner: str) -> str:
    return (
        f"🔧 The kept code {outdated}, so the coder changed it for this run.{change}\n\n"
        f"{escape(owner)} can confirm this code for later runs. Until then, the coder changes it for each."
    )


def unfollowed(outdated: str) -> str:
    return outdated and f"⚠️ This code {outdated}, so it may be out of date. Its owner can ask here for new code."


def unaware(alerts: Sequence[int]) -> str:
    return (
        f"⚠️ This does not change the code of {_numbered('alert', alerts)}. If it should, the alert's owner can ask for "
        "that in the thread where it was set up."
    )


def _numbered(noun: str, numbers: Sequence[int]) -> str:
    return f"{noun}{'s' * (len(numbers) > 1)} {_listed(list(map(str, numbers)), ', ')}"


def mended(old: Program, new: Program, ran: Sequence[tuple[str, bool]], today: date) -> str:
    """The lines that changed, and any date that the change has fixed."""
    before, after = "\n".join(code for code, _ in ran), "\n".join(script.code for script in new.scripts)
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=0))[2:]
    change = fence(shorten("\n".join(line for line in lines if line[0] != "@"), DIFF_CHARS), "diff")
    dates = _dates(new, today) if source.fixed_dates(new, today) != source.fixed_dates(old, today) else []
    return "\n".join(["", "The change:", change, *dates]) if lines else ""


def _dates(program: Program, today: date) -> list[str]:
    dates = _listed([escape(each) for each in source.fixed_dates(program, today)], ", ")
    return [f"⚠️ These dates are fixed in the code, and will not move with the day of the run: {dates}."] * bool(dates)


def _input(file: Input) -> str:
    name = f"**{escape(file.name)}**"
    if file.address:
        return f"{name}, fetched from its link each time"
    return f"the pinned {name}, or what replaces it" if file.pin else f"{name}, as it is now"


def _title(schedule: Schedule, limit: int = LISTED_CHARS) -> str:
    return escape(shorten(" ".join(schedule.question.split()), limit))


def _listed(items: Sequence[str], separator: str) -> str:
    more = [f"and {len(items) - MAX_NAMED} more"] if items[MAX_NAMED:] else []
    return separator.join([*items[:MAX_NAMED], *more])
