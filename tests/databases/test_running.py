import asyncio
import shutil
import socket
import sys

import pytest
import sqlalchemy as sa

from agents.databases import Memory, QueryError, Refused, Unavailable
from tests.databases.conftest import PASSWORD, frame, on

DIGITS = "WITH d AS (SELECT a.id FROM customers a, customers b) "
ENDLESS = (
    DIGITS
    + "SELECT max(a.id * b.id + c.id * e.id + f.id * g.id + h.id * i.id + j.id * k.id) FROM "
    + ", ".join(f"d {alias}" for alias in "abcefghijk")
)
MANY = DIGITS + f"SELECT '{'x' * 200}' AS text FROM " + ", ".join(f"d {alias}" for alias in "abcefghijk")
ACTIVITY = {
    "postgres": "SELECT query FROM pg_stat_activity WHERE usename = '{}' AND query LIKE '%COPY%customers%'",
    "mysql": "SELECT info FROM information_schema.processlist WHERE user = '{}' AND info LIKE '%customers%'",
}


async def running(shop, count):
    """Waits until the server is running that many of the reader's queries."""
    while len(rows := shop.run(ACTIVITY[shop.engine].format(shop.login))) != count:
        await asyncio.sleep(0.02)
    return [text for (text,) in rows]


async def test_a_query_past_its_deadline_is_stopped_and_frees_its_slot(shop, declare):
    databases = declare(shop.url, timeout=0.3, max_queries=1)
    with pytest.raises(QueryError, match=r"stopped after 0\.3 seconds"):
        await databases.query("shop", ENDLESS)
    assert await databases.check("shop")


async def test_cancelling_the_task_frees_its_slot(shop, declare):
    databases = declare(shop.url, timeout=600, max_queries=1)
    await databases.check("shop")
    for delay in (0, 0.005, 0.02, 0.2):  # Before, while and after it connects.
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(databases.query("shop", ENDLESS), delay)
    assert (await databases.query("shop", "SELECT 1")).rows == 1


@on("postgres", "mysql")
async def test_the_server_sees_who_asked_and_stops_when_the_task_is_cancelled(shop, declare):
    task = asyncio.create_task(declare(shop.url, timeout=600).query("shop", ENDLESS, asker="Zoë */ x; /*!\n--'%s"))
    (text,) = await running(shop, 1)
    assert "/* Threadcrew, asked by Zoë __ x_ ____--__s */ WITH" in text
    task.cancel()
    await running(shop, 0)


@on("postgres")
async def test_queries_past_the_cap_wait_their_turn(shop, declare):
    databases = declare(shop.url, max_queries=2)
    sql = "SELECT now() AS began, pg_sleep(0.1), clock_timestamp() AS ended"
    spans = [table.iloc[0] for table in await asyncio.gather(*(frame(databases, sql) for _ in range(5)))]
    assert max(sum(other.began <= span.began < other.ended for other in spans) for span in spans) <= 2


@pytest.mark.parametrize(("cap", "words"), [({"max_rows": 1000}, "1,000 rows"), ({"max_bytes": 5000}, "5,000 bytes")])
async def test_a_result_past_a_cap_is_an_error_and_is_not_read_to_its_end(shop, declare, cap, words):
    databases = declare(shop.url, **cap)
    with pytest.raises(QueryError, match=f"more than {words}.*Aggregate"):
        await databases.query("shop", MANY)


async def test_a_result_at_the_cap_is_whole(shop, declare):
    assert (await declare(shop.url, max_rows=3).query("shop", "SELECT * FROM orders")).rows == 3


async def test_errors_give_near_names(shop, declare):
    databases = declare(shop.url)
    with pytest.raises(Refused, match=r"no table order_ .*Did you mean orders"):
        await databases.query("shop", "SELECT * FROM order_")
    with pytest.raises(QueryError, match=r"(?s)totl.*orders\.total"):
        await databases.query("shop", "SELECT totl FROM orders")


@on("sqlite")
async def test_a_misspelled_name_in_quotes_is_not_taken_for_text(shop, declare):
    with pytest.raises(QueryError, match=r"Did you mean orders\.total"):
        await declare(shop.url).query("shop", 'SELECT sum("totl") FROM "orders"')


async def test_a_new_table_can_be_queried(shop, declare, monkeypatch):
    monkeypatch.setattr("agents.databases.database.REREAD_PAUSE", 0)
    databases = declare(shop.url)
    await databases.check("shop")
    shop.run("CREATE TABLE refunds (id INTEGER)")
    assert (await databases.query("shop", "SELECT * FROM refunds")).rows == 0


@pytest.mark.parametrize(("engine", "driver"), [("postgresql", "psycopg"), ("mysql", "pymysql")])
@pytest.mark.parametrize("listening", [True, False], ids=["silent", "closed"])
async def test_a_server_that_is_down_is_named_without_its_password(declare, engine, driver, listening):
    pytest.importorskip(driver)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        databases = declare(f"{engine}://reader:{PASSWORD}@127.0.0.1:{server.getsockname()[1]}/x", connect_timeout=0.3)
        with pytest.raises(Unavailable, match=r"shop cannot be used: .*(did not answer|refused)") as failure:
            await databases.query("shop", "SELECT 1")
        assert PASSWORD not in str(failure.value) and not failure.value.__context__
        assert "shop cannot be used" in (await databases.describe(["shop"], "", 1000)).text


@on("mysql")
async def test_a_wrong_password_is_named_and_not_quoted(shop, declare):
    url = sa.make_url(shop.url).set(password="not-the-password").render_as_string(hide_password=False)
    with pytest.raises(Unavailable, match="Access denied") as failure:
        await declare(url).check("shop")
    assert "not-the-password" not in str(failure.value)


@on("postgres")
async def test_a_secret_in_an_engines_message_is_hidden(shop, declare):
    with pytest.raises(QueryError, match=r"integer: \"\[secret\]\""):
        await declare(shop.url).query("shop", f"SELECT '{PASSWORD}'::int")


@on("sqlite", "duckdb")
async def test_a_database_that_was_down_is_tried_again_later(shop, declare, tmp_path, monkeypatch):
    later = tmp_path / "later.db"
    patient, eager = (declare(f"{shop.engine}:///later.db") for _ in range(2))
    for databases in (patient, eager):
        with pytest.raises(Unavailable, match="there is no file"):
            await databases.query("shop", "SELECT 1")
        monkeypatch.setattr("agents.databases.connections.RETRY_SECONDS", 0)
    shutil.copy(sa.make_url(shop.url).database, later)
    assert (await eager.query("shop", "SELECT 1")).rows == 1
    with pytest.raises(Unavailable):
        await patient.query("shop", "SELECT 1")
    assert await patient.check("shop")


async def test_a_file_that_is_no_database_is_named(declare):
    with pytest.raises(Unavailable, match="shop cannot be used: file is not a database"):
        await declare("sqlite:///databases.toml").check("shop")


async def test_a_missing_driver_names_its_extra(declare, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    monkeypatch.delitem(sys.modules, "agents.databases.engines.duckdb", raising=False)
    with pytest.raises(Unavailable, match=r"pip install '\.\[duckdb\]'"):
        await declare("duckdb:///x.db").check("shop")


@on("duckdb")
async def test_duckdbs_memory_is_reported_and_is_freed_when_it_is_stopped(shop, declare):
    databases, memory = declare(shop.url), Memory()
    hungry = "SELECT sum(length(repeat(n::VARCHAR, 10000))) FROM generate_series(1000, 1000000000) t(n)"
    task = asyncio.create_task(databases.query("shop", hungry, memory=memory))
    while memory.engine() < 70_000_000:  # DuckDB's own limit does not count these strings.
        assert not task.done()
        await asyncio.sleep(0.01)
    task.cancel()
    while memory.engine():
        await asyncio.sleep(0.01)
    assert (await databases.query("shop", "SELECT * FROM orders", memory=memory)).rows == 3 and memory.rows


@on("postgres")
async def test_one_row_past_the_cap_never_leaves_the_server(shop, declare, monkeypatch):
    import psycopg

    received, read = [], psycopg.Copy.read
    monkeypatch.setattr(psycopg.Copy, "read", lambda copy: received.append(row := read(copy)) or row)
    databases = declare(shop.url, max_bytes=5000)
    with pytest.raises(QueryError, match="more than 5,000 bytes"):
        await databases.query("shop", "SELECT repeat('x', 100000)")
    assert not received
    sql = "SELECT n AS result, repeat('x', n) AS asked FROM generate_series(1, 6000) n ORDER BY -n OFFSET 5997"
    assert (await databases.query("shop", sql)).rows == 3 and bytes(received[0]) == b"3,xxx\n"


@on("duckdb")
async def test_a_huge_row_stays_in_duckdbs_process_and_no_process_is_left(shop, declare):
    from agents.databases.engines import duckdb

    databases, memory = declare(shop.url, max_bytes=5000), Memory()
    with pytest.raises(QueryError, match="more than 20,000,000 bytes"):
        await databases.query("shop", "SELECT repeat('x', 20000001)", memory=memory)
    assert not memory.rows and (await databases.query("shop", "SELECT 1")).rows == 1
    idle = list(duckdb._idle)
    await databases.close()
    assert idle and all(process.poll() is not None for process in idle)
