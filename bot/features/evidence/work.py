"""`show work`: the queries, sources, code and output behind an answer, from the record alone."""

from agents.files import NewFile
from agents.turn import Answer, Source, Work
from bot.delivery.citations import cite
from bot.markdown import escape, fence
from bot.storage import turns
from bot.storage.records import Kind, Reply
from bot.turn import TurnContext

ANSWERING: tuple[Kind, ...] = ("question", "retry", "rerun")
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
    worked = next((reply for reply in reversed(replies) if reply.answer.work), None)
    intro = "" if worked is replies[-1] else "The last answer came from the model alone, with no search and no code."
    if not worked:
        return Reply.plain(intro)
    title = f"**The work behind** “{escape(' '.join(worked.asked.split())[:100])}”"
    text = "\n\n".join(filter(None, [intro, title, *map(_describe, worked.answer.work)]))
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
    if work.output.strip():
        blocks += ["Output:", fence(work.output)]
    return "\n\n".join(blocks)
