"""Watching the sandbox's processes from outside."""

import asyncio
import uuid
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace


async def until(condition):
    async with asyncio.timeout(60):
        while not (result := condition()):
            await asyncio.sleep(0.01)
    return result


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def waiting_code(mark):
    """Code that names its process and its server in a file, then waits until that file is removed."""
    return f"""
import os, time
open("draft", "w").write(f"{{os.getpid()}} {{os.getppid()}}")
os.rename("draft", {mark!r})
while os.path.exists({mark!r}):
    time.sleep(0.01)
"done"
"""


async def started(root, mark):
    path = await until(lambda: next(root.glob(f"*/work/{mark}"), None))
    pid, server = map(int, path.read_text().split())
    return SimpleNamespace(mark=path, pid=pid, server=server, root=root)


async def scratch_root(box):
    return Path((await box.run("import os; print(os.getcwd())")).output.strip()).parents[1]


@asynccontextmanager
async def running(box):
    """A run that is under way until the block ends."""
    root, mark = await scratch_root(box), uuid.uuid4().hex
    task = asyncio.create_task(box.run(waiting_code(mark)))
    try:
        run = await started(root, mark)
        run.task = task
        yield run
    finally:
        task.cancel()
        await asyncio.wait([task])
