"""`export`: the thread as a notebook that runs without Threadcrew."""

import asyncio

from agents.turn import Answer
from bot.features.evidence.notebook import notebook
from bot.features.evidence.work import answers
from bot.storage.records import Reply
from bot.turn import TurnContext


async def export(context: TurnContext) -> Reply:
    replies = await answers(context, limit=None)
    if not replies:
        return Reply.plain("There is nothing to export in this thread yet. Ask me something first.")
    made_by_code = {file for r in replies for work in r.answer.work if work.kind == "code" for file in work.files}
    given = [file for file in context.snapshot.files if file.id not in made_by_code]
    data = [await context.services.file_cache.get(context.thread.key, file) for file in given]
    exchanges = [(reply.asked, reply.answer) for reply in replies]
    file = await asyncio.to_thread(notebook, exchanges, data, context.services.settings.threadcrew_encodings)
    text = "Here is this thread as a Jupyter notebook, with its data inside. Run it from top to bottom."
    return Reply(Answer(text, files=tuple(await context.keep([file], "reply"))))
