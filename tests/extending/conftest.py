import asyncio
import re
import textwrap

import pytest

from tests.world import ROOT, World

PAGE = (ROOT / "docs/extending.md").read_text()
EXAMPLES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))  # By the path on their first line.


def write(world, files):
    """Put the operator's files into the data folder, by their paths in it."""
    for name, text in files.items():
        (world.data / name).parent.mkdir(parents=True, exist_ok=True)
        (world.data / name).write_text(textwrap.dedent(text))


@pytest.fixture
def platforms():
    return ()


@pytest.fixture
async def world(platforms, tmp_path, shared_sandbox, monkeypatch):
    """The fakes, named in this process's environment."""
    async with World(tmp_path, *platforms) as world:
        for name, value in world.env.items():
            monkeypatch.setenv(name, value)
        yield world
        holders = [task for task in asyncio.all_tasks() if task.get_name() == "threadcrew clients"]
        for task in holders:  # As the end of `asyncio.run` would.
            task.cancel()
        await asyncio.gather(*holders, return_exceptions=True)
    assert not world.model.rejected
