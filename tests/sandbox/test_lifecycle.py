"""Starting, stopping and dying."""

import asyncio
import os
import signal
import sys
import tempfile
import threading
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from agents.errors import FileError
from agents.sandbox import Sandbox, forkserver
from agents.sandbox.scratch import PREFIX, ScratchRoot
from tests.sandbox.processes import alive, running, started, until, waiting_code

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Processes are watched through /proc.")

BOT = """
import asyncio, sys
from agents.sandbox import Sandbox

async def main():
    box = Sandbox()
    await box.run("import matplotlib.pyplot as plt; plt.plot([1])")
    print(sorted({"numpy", "pandas", "matplotlib"} & set(sys.modules)), flush=True)
    await box.run(sys.argv[1])

asyncio.run(main())
"""


async def test_cancelling_kills_the_code_and_removes_its_folder(box):
    async with running(box) as run:
        assert alive(run.pid)
    await until(lambda: not alive(run.pid) and not run.mark.parents[1].exists())
    assert (await box.run("2 + 2")).output == "4\n"


async def test_a_few_stuck_runs_block_nobody(box):
    async with AsyncExitStack() as stack:
        for _ in range(4):
            await stack.enter_async_context(running(box))
        outcomes = await asyncio.gather(*(box.run(str(n), owner=str(n % 3)) for n in range(12)))
    assert [int(outcome.output) for outcome in outcomes] == list(range(12))


async def test_a_dead_server_is_replaced_and_its_run_done_again(box):
    async with running(box) as run:
        os.kill(run.server, signal.SIGKILL)
        await until(lambda: not alive(run.pid) and not run.root.exists())
        async with running(box) as later:
            assert later.server != run.server
            (await started(later.root, run.mark.name)).mark.unlink()
            assert (await run.task).output == "'done'\n"


async def test_signals_meant_for_the_bot_miss_the_server(box):
    async with running(box) as run:
        assert os.getsid(run.server) != os.getsid(0)
        os.kill(run.server, signal.SIGTERM)
        assert (await box.run("import os; os.getppid()")).output == f"{run.server}\n"


async def test_a_light_bot_that_is_killed_leaves_nothing_behind(tmp_path):
    bot = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", BOT, waiting_code("mark")),
        env={**os.environ, "TMPDIR": str(tmp_path)},
        cwd=Path(__file__).parents[2],
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        assert await bot.stdout.readline() == b"[]\n"
        run = await started(next(tmp_path.iterdir()), "mark")
    finally:
        bot.kill()
        await bot.wait()
    await until(lambda: not alive(run.pid) and not alive(run.server))
    assert not list(tmp_path.iterdir())


def test_abandoned_folders_are_swept_and_live_ones_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    live = ScratchRoot()
    (tmp_path / f"{PREFIX}abandoned" / "work").mkdir(parents=True)
    new = ScratchRoot()
    new.sweep_abandoned()
    assert set(tmp_path.iterdir()) == {live.path, new.path}
    live.close()
    new.close()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("import nono_py; nono_py.apply = lambda grants: None", "code was able to read a private file"),
        ("import pyseccomp; pyseccomp.SyscallFilter.load = lambda rules: None", "change a file's mode"),
    ],
)
async def test_a_failed_guard_turns_code_off(monkeypatch, stored, fault, reason):
    monkeypatch.setattr(forkserver, "BOOT", fault + forkserver.BOOT)
    box = Sandbox()
    assert box.known_problem is None
    try:
        problem = await box.problem()
        assert reason in problem and "Landlock and seccomp" in problem and box.known_problem == problem
        outcome = await box.run("print('ran')")
        assert (outcome.error, outcome.output) == (problem, "")
        with pytest.raises(FileError, match="are off"):
            await box.inspect(stored("a.csv", b"a\n1\n"))
    finally:
        await box.close()


@pytest.mark.parametrize("moment", ["making its folder", "warming"])
async def test_closing_during_the_start_leaves_nothing_behind(tmp_path, monkeypatch, moment):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    go_on = threading.Event()
    monkeypatch.setattr(forkserver, "ScratchRoot", lambda: (ScratchRoot(), go_on.wait())[0])
    box = Sandbox()
    waiting = asyncio.create_task(box.run("1"))
    await until(lambda: list(tmp_path.iterdir()))
    if moment == "warming":
        go_on.set()
        await until(lambda: box._server and box._server._process)
    asyncio.get_running_loop().call_soon(go_on.set)
    await box.close()
    assert "shutting down" in (await waiting).error
    assert not list(tmp_path.iterdir())


async def test_an_idle_sandbox_gives_back_the_libraries_that_it_imported(box, monkeypatch):
    monkeypatch.setattr("agents.sandbox.client.IDLE_SECONDS", 0.05)
    server = int((await box.run("import os, docx; os.getppid()")).output)
    await until(lambda: not alive(server))
    assert (await box.run("import sys; 'doc' + 'x' in sys.modules")).output == "False\n"
