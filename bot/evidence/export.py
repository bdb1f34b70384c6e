"""`export`: the thread as a notebook that runs without Threadcrew."""

import asyncio

from agents.turn import Answer
from bot.evidence.notebook import notebook
from bot.evidence.work import answers
from bot.storage.records import Reply
from bot.turns.job import Job


async def export(job: Job) -> Reply:
    replies = await answers(job, limit=None)
    if not replies:
        return Reply.plain("There is nothing to export in this thread yet. Ask me something first.")
    made_by_code = {file for r in replies for work in r.answer.work if work.kind == "code" for file in work.files}
    given = [file for file in job.around.files if file.id not in made_by_code]
    data = [await job.services.file_cache.get(job.thread.key, file) for file in given]
    exchanges = [(reply.asked, reply.answer) for reply in replies]
    file = await asyncio.to_thread(notebook, exchanges, data, job.services.settings.threadcrew_encodings)
    text = "Here is this thread as a Jupyter notebook, with its data inside. Run it from top to bottom."
    return Reply(Answer(text, files=tuple(await job.keep([file], "reply"))))
