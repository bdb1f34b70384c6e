"""`export`: the thread as a notebook that runs without Threadcrew."""

import asyncio
from collections.abc import Sequence

from agents.files import LocalFile
from agents.turn import Answer, Work
from bot.features.evidence.notebook import notebook
from bot.features.evidence.work import answers
from bot.features.grants import Grants
from bot.features.memory.disclosure import pins_to_export
from bot.storage import results
from bot.storage.records import Reply
from bot.turn import TurnContext

ARCHIVE_SHARE = 0.7  # Of the largest file that can be posted. Base64 adds a third, and the cells need room too.
LEFT_OUT = "Some query results are too large or too old to be in it, so their cells stop with an error."


async def export(context: TurnContext) -> Reply:
    replies = await answers(context, limit=None)
    if not replies:
        return Reply.plain("There is nothing to export in this thread yet. Ask me something first.")
    works = [work for reply in replies for work in reply.answer.work]
    await Grants(context).require(works)
    made_by_code = {file for work in works if work.kind == "code" for file in work.files}
    pinned, unpinned = pins_to_export(context, replies)
    given = [*pinned, *(file for file in context.snapshot.files if file.id not in made_by_code and not file.withheld)]
    data = [await context.services.file_cache.get(context.thread.key, file) for file in given]
    exchanges = [(reply.asked, reply.answer) for reply in replies]
    rows, whole = await _results(context, works, data)
    file = await asyncio.to_thread(notebook, exchanges, data, context.services.settings.threadcrew_encodings, rows)
    text = "Here is this thread as a Jupyter notebook, with its data inside. Run it from top to bottom." + unpinned
    return Reply(Answer(text if whole else f"{text} {LEFT_OUT}", files=tuple(await context.keep([file], "reply"))))


async def _results(
    context: TurnContext, works: Sequence[Work], data: Sequence[LocalFile]
) -> tuple[dict[str, bytes], bool]:
    """The query results that are kept and fit, the latest first, and whether that is all of them."""
    keys = dict.fromkeys(q.result for work in reversed(works) if work.ok for q in work.queries if q.rows is not None)
    kept = await context.db.run(results.read, context.thread.key, keys) if keys else {}
    room = context.platform.max_file_bytes * ARCHIVE_SHARE - sum(file.path.stat().st_size for file in data)
    fitting = {}
    for key in keys:
        if key in kept and len(kept[key]) <= room:
            fitting[key] = kept[key]
            room -= len(kept[key])
    return fitting, len(fitting) == len(keys)
