import pytest

from agents.files import LocalFile
from agents.sandbox import Sandbox


@pytest.fixture(scope="session")
async def box():
    sandbox = Sandbox(memory_mb=512)
    assert await sandbox.problem() is None
    yield sandbox
    await sandbox.close()


@pytest.fixture
def stored(tmp_path):
    """Makes a thread's file, kept under another name than the one that code knows."""

    def store(name, data):
        path = tmp_path / f"stored-{len(list(tmp_path.iterdir()))}"
        path.write_bytes(data)
        return LocalFile(name, path)

    return store
