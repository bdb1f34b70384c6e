"""The `threadcrew` command in a process of its own, forked from one that has done the seconds of importing."""

import asyncio
import gc
import multiprocessing
import os
import sys

IMPORTED = ["bot.cli", "bot.app", "bot.slack", "bot.discord", "bot.engine.replicas", "agents.models.providers.openai"]
IMPORTED += ["openai.resources", "alembic.command", __name__]

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(IMPORTED)


class Forked:
    """As much of asyncio's `Process` as `World` uses."""

    def __init__(self, process):
        self._process, self.pid = process, process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    async def wait(self):
        while self.returncode is None:
            await asyncio.sleep(0.01)
        return self.returncode


async def fork(arguments, env, folder, streams):
    """`streams` are the paths of standard input, output and error."""
    process = _forks.Process(target=_main, args=(arguments, env, folder, streams))
    await asyncio.to_thread(process.start)
    return Forked(process)


def _main(arguments, env, folder, streams):
    from agents.sandbox import Sandbox
    from bot.cli import main

    start = Sandbox.start  # It takes seconds, and most of these processes end before they have any code to run.
    Sandbox.start = lambda sandbox: sandbox._jobs and start(sandbox)
    gc.freeze()
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin = os.fdopen(0, closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["threadcrew", *arguments]
    main()
