"""How the suite is run. This imports nothing of the bot, so xdist starts its workers seconds sooner."""

import gc
import os

import pytest

FIXTURES = "tests.clock", "tests.fixtures", "tests.shortcuts", "tests.terminal"
COLLECTIONS = 20_000, 10, 10

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each bot that a test starts would compile the project again.


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since a test spends a fifth of its time waiting."""
    return (os.cpu_count() or 1) + 1


def pytest_collection(session):
    """Only a process that will run tests gets here."""
    gc.disable()
    for name in FIXTURES:
        session.config.pluginmanager.import_plugin(name)


def pytest_collection_modifyitems(items):
    """At the head of one worker's share, these are not stolen by another, which would do their importing again."""
    items.sort(key=lambda item: not item.get_closest_marker("slow_to_start"))


def pytest_collection_finish():
    """Collecting garbage among the libraries' objects, again and again, is slow."""
    gc.freeze()
    gc.set_threshold(*COLLECTIONS)
    gc.enable()
