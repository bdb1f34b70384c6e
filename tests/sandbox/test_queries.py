"""`sql()`, with a stand-in for the database, and code that misuses the channel."""

import asyncio

import pyarrow as pa
import pytest

from agents.errors import CrewError
from agents.sandbox import limits
from tests.clock import skip

CHANNEL = "bot = sql.__self__._bot\nimport struct, time\n"


def rows(**columns):
    table, sink = pa.table(columns), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as stream:
        stream.write_table(table)
    return sink.getvalue().to_pybytes()


async def echo(query, database):
    if query == "bad":
        raise CrewError("There is no table bad.")
    return rows(query=[query], database=[database])


class Endless:
    def __init__(self):
        self.began, self.cancelled = asyncio.Event(), False

    async def __call__(self, query, database):
        self.began.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.cancelled = True


@pytest.fixture
def short_runs(box, monkeypatch):
    monkeypatch.setattr(box, "_defaults", type(box._defaults)("run", "", 1, 512))


async def test_queries_from_several_threads_each_get_their_own_rows(box):
    code = """
from concurrent.futures import ThreadPoolExecutor
print([frame["query"][0] for frame in ThreadPoolExecutor(4).map(sql, "abcdé")], sql("x", database="shop").database[0])
sql("bad")"""
    outcome = await box.run(code, sql=echo)
    assert outcome.output.strip() == "['a', 'b', 'c', 'd', 'é'] shop"
    assert outcome.error.endswith('sql("bad")\nSQLError: There is no table bad.')


async def test_a_deliverable_names_the_database_that_was_asked(box):
    code = "import docx; save_document('a', sql('q')); docx.Document('a.docx').paragraphs[-1].text"
    assert (await box.run(code, sql=echo, databases=["shop"])).output == "'Source: the shop database'\n"


async def test_a_large_result_arrives_whole_and_can_be_changed(box):
    async def large(query, database):
        return rows(n=pa.array(range(1_000_000)))

    assert (await box.run("t = sql('q')\nt.loc[0, 'n'] = 1\nt.n.sum()", sql=large)).output.strip() == "499999500001"


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("sql(5)", "both as text"),
        ("sql('x' * 600_000)", "too long"),
        ("while True: sql('x')", f"more than {limits.QUERIES} queries"),
        (CHANNEL + "bot.sendall(b'?'); time.sleep(9)", "could not be read"),
        (CHANNEL + "bot.sendall(struct.pack('!cQ', b'q', 2**60)); time.sleep(9)", "could not be read"),
        (CHANNEL + "bot.sendall(struct.pack('!cQ', b'q', 6) + b'[1, 2]'); time.sleep(9)", "could not be read"),
        (CHANNEL + "bot.sendall(struct.pack('!cQ', b'q', 9000) + b'[' * 9000); time.sleep(9)", "could not be read"),
    ],
    ids=range(7),
)
async def test_a_bad_request_is_told_why(box, code, error):
    assert error in (await box.run(code, sql=echo)).error


async def test_with_no_database_the_code_is_told_so(box):
    assert "No database is available" in (await box.run("sql('SELECT 1')")).error


async def test_the_clock_stops_for_a_query_but_not_for_ever(box):
    async def slow(query, database):
        skip(box._defaults.seconds + 1)
        await asyncio.sleep(0.001)  # A time-out that is due fires first.
        return rows(n=[1])

    waited = await box.run("len(sql('q'))", sql=slow)
    assert (waited.output.strip(), waited.error) == ("1", None)

    hung = asyncio.create_task(box.run("sql('q')", sql=(endless := Endless())))
    await endless.began.wait()
    skip(box._defaults.seconds + limits.QUERY_SECONDS)
    assert "time limit" in (await hung).error
    assert endless.cancelled


async def test_the_clock_runs_after_a_query_and_while_one_is_half_sent(box, short_runs):
    outcomes = await asyncio.gather(
        box.run("import time; sql('q'); time.sleep(30)", sql=echo),
        box.run(CHANNEL + "bot.sendall(b'q'); time.sleep(30)", sql=echo),
    )
    assert all("time limit" in outcome.error for outcome in outcomes)


async def test_a_query_is_cancelled_with_its_run_and_when_its_fork_dies(box):
    stopped, orphaned = Endless(), Endless()
    run = asyncio.create_task(box.run("sql('q')", sql=stopped))
    await stopped.began.wait()
    run.cancel()
    await asyncio.wait([run])
    dying = "import os, threading\nthreading.Timer(0.2, os._exit, [3]).start()\nsql('q')"
    assert "status 3" in (await box.run(dying, sql=orphaned)).error
    assert stopped.cancelled and orphaned.cancelled


async def test_a_fault_of_the_bots_is_raised_and_not_shown_to_the_code(box):
    async def broken(query, database):
        raise KeyError("private")

    with pytest.raises(KeyError):
        await box.run("sql('q')", sql=broken)
