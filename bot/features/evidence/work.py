"""`show work`: the queries, sources, code and output behind an answer, from the record alone."""

import textwrap

from agents.files import NewFile
from agents.text import digest
from agents.turn import Answer, Query, Source, Trace, Work
from bot.delivery.citations import cite
from bot.features.grants import Grants
from bot.features.memory.disclosure import list_notes, with_visible_notes
from bot.markdown import defuse_images, drop_links, escape, fence, links
from bot.storage import turns
from bot.storage.records import ANSWERING, Reply
from bot.turn import TurnContext

RECENT_TURNS = 50
IN_THREAD_CHARS = 12_000  # More is attached as a file rather than flooding the thread.


async def answers(context: TurnContext, limit: int | None = RECENT_TURNS) -> list[Reply]:
    """The thread's latest answers, oldest first."""
    past = await context.db.run(turns.past, context.thread.key, ANSWERING, limit)
    return [turn.reply for turn in past if turn.reply and turn.reply.asked]


async def show(context: TurnContext) -> Reply:
    if context.target:
        pressed = await context.db.run(turns.get, context.thread.key, context.target)
        replies = [pressed.reply] if pressed and pressed.reply else []
    else:
        replies = await answers(context)
    if not replies:
        return Reply.plain("There is no answer in this thread to show the work for.")
    worked = next((reply for reply in reversed(replies) if _has_evidence(reply.answer)), None)
    intro = "" if worked is replies[-1] else "The last answer came from the model alone, with no search and no code."
    if not worked:
        notes = (await with_visible_notes(context, replies[-1])).notes
        return Reply.plain("\n\n".join([intro, *list_notes(context, notes)]))
    worked = await with_visible_notes(context, worked)
    await Grants(context).require(worked.answer.work)
    title = f"**The work behind** “{escape(' '.join(worked.asked.split())[:100])}”"
    parts = [
        *list_notes(context, worked.notes),
        *map(_describe, worked.answer.work),
        _findings(worked.answer),
        *_figures(worked.answer),
    ]
    text = "\n\n".join(filter(None, [intro, title, *parts]))
    if len(text) <= IN_THREAD_CHARS:
        return Reply.plain(text)
    attached = await context.keep([NewFile("work.md", text.encode())], "reply")
    return Reply(Answer(f"{title} is long, so it is attached.", files=tuple(attached)))


def _describe(work: Work) -> str:
    verb = {"search": "searched", "page": "opened", "file": "read", "code": "ran", "tool": "called"}[work.kind]
    blocks = [f"**{escape(work.agent)}** {verb}{'' if work.ok else ' (it failed)'}:"]
    if work.kind == "page" and work.ok:
        blocks += [] if work.sources else [cite(Source(work.request))]
    else:
        blocks.append(fence(work.request, "python" if work.kind == "code" else ""))
    if work.sources:
        blocks.append("\n".join(f"- {cite(source)}" for source in work.sources))
    blocks += map(_describe_query, work.queries)
    if work.output.strip():
        blocks += ["Output:", fence(work.output)]
    return "\n\n".join(blocks)


def _findings(answer: Answer) -> str:
    listed = {source.url for source in answer.sources}
    text = defuse_images(answer.findings)
    return drop_links(text, [url for url in links(text) if url not in listed])


def _has_evidence(answer: Answer) -> bool:
    return bool(answer.work or answer.traces or answer.unverified)


def _figures(answer: Answer) -> list[str]:
    """Each figure with its evidence. Figures from the same passage share a line."""
    runs = [digest(work.request) for work in answer.work if work.kind == "code"]
    places: dict[str, list[str]] = {}
    for trace in answer.traces:
        passage = f": “{escape(trace.passage)}”" if trace.passage else ""
        place = "loosely matched, perhaps by chance: " * trace.loose + _place(trace, runs)
        places.setdefault(place + (drop_links(passage, links(passage)) if passage else ""), []).append(trace.figure)
    if answer.unverified:
        places["unverified: found in no evidence"] = list(answer.unverified)
    lines = (f"- **{escape('; '.join(figures))}** · {place}" for place, figures in places.items())
    return ["**Figures**", "\n".join(lines)] if places else []


def _place(trace: Trace, runs: list[str]) -> str:
    match trace.kind:
        case "page":
            return cite(Source(trace.ref, trace.title))
        case "code" if trace.ref in runs:
            return "put out by the code above" + (f" (run {runs.index(trace.ref) + 1})" if len(runs) > 1 else "")
        case "code":
            return "put out by the code of an earlier answer"
        case "person":
            return f"written by {escape(trace.ref or 'a person in this thread')}"
        case "picture":
            return f"read from the picture {escape(trace.ref)}, and not checked"
    return f"{'given by' if trace.kind == 'tool' else 'in'} {escape(trace.ref)}"


def _describe_query(query: Query) -> str:
    outcome = "It failed:" if query.rows is None else f"It gave {query.rows:,} row{'s' * (query.rows != 1)}:"
    sql = fence(textwrap.dedent(query.sql).strip(), "sql")
    title = f"SQL on **{escape(query.database)}**:" if query.database else "SQL:"
    return "\n\n".join([title, sql, outcome, fence(query.output)])
