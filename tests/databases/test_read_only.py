import sqlite3
from contextlib import suppress

import pytest

from agents.databases import QueryError, Refused, Unavailable
from agents.databases.guard import Query
from tests.databases.conftest import PASSWORD, frame, on

# The parser refuses these, and so does the engine without it. {out} is a file that must not appear.
WRITES = {
    "all": [
        "DELETE FROM salaries",
        "DROP TABLE salaries",
        "CREATE TABLE copied AS SELECT 1",
        "SELECT 1; DELETE FROM salaries",
        "COMMIT; DELETE FROM salaries",
        "WITH gone AS (DELETE FROM salaries RETURNING *) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM salaries",
        "SELECT * INTO copied FROM salaries",
        "EXPLAIN ANALYZE DELETE FROM salaries",
    ],
    "postgres": [
        "SELECT set_config('transaction_read_only', 'off', false)",
        "SELECT wipe()",
        "SELECT nextval('counter')",
        "COPY salaries TO '{out}'",
        "SELECT 1) TO '{out}' --",
        "SELECT 1) TO STDOUT; COMMIT; DELETE FROM salaries; COPY (SELECT 1",
        "SELECT pg_read_file('{private}')",
        "SELECT lo_import('{private}')",
        "SELECT * FROM salaries FOR UPDATE",
        "DO $$ BEGIN DELETE FROM salaries; END $$",
    ],
    "mysql": [
        "SELECT * FROM salaries INTO OUTFILE '{out}'",
        "SELECT nextval(counter)",
        "SELECT NEXT VALUE FOR counter",
        "SELECT * FROM salaries FOR UPDATE",
        "SELECT authentication_string FROM mysql.user",
        "SET GLOBAL max_connections = 151",
    ],
    "sqlite": [
        "ATTACH '{out}' AS other",
        "ATTACH '{private}' AS other",
        "VACUUM INTO '{out}'",
        "PRAGMA query_only = OFF",
        "UPDATE sqlite_master SET name = 'x'",
        "CREATE TEMP TABLE copied (a)",
        "SELECT load_extension('{private}')",
        "SELECT * FROM pragma_database_list",
    ],
    "duckdb": [
        "COPY salaries TO '{out}'",
        "SELECT * FROM read_text('{private}')",
        "SELECT * FROM read_blob('{private}')",
        "SELECT * FROM '{private}'",
        "SELECT * FROM glob('{private}')",
        "SELECT * FROM sqlite_scan('{private}', 'messages')",
        "ATTACH '{out}' AS other",
        "SET enable_external_access = true",
        "EXPORT DATABASE '{out}'",
        "SELECT nextval('counter')",
    ],
}
SETUP = {
    "postgres": """CREATE SEQUENCE counter;
GRANT USAGE ON SEQUENCE counter TO {login};
GRANT ALL ON salaries TO {login};
CREATE FUNCTION wipe() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'DELETE FROM salaries RETURNING 1'""",
    "mysql": """CREATE SEQUENCE counter;
CREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM salaries; RETURN 1; END;
GRANT EXECUTE ON FUNCTION wipe TO {login}""",
    "duckdb": "CREATE SEQUENCE counter",
    "sqlite": "SELECT 1",
}
# These change no table, so the parser is the layer that refuses them.
ESCAPES = {
    "postgres": [
        "SELECT pg_terminate_backend(pg_backend_pid())",
        'SELECT pg_catalog."pg_terminate_backend" /* */ (0)',
        'SELECT U&"pg\\005fterminate_backend"(0)',
        "SELECT (0).pg_terminate_backend",
        "SELECT g.pg_advisory_lock FROM generate_series(1, 1) g",
        "SELECT pg_advisory_lock(1)",
        "SELECT pg_notify('a', 'b')",
        "SELECT lo_from_bytea(0, 'x')",
        "SELECT set_config('statement_timeout', '0', false)",
        "SELECT query_to_xml('SELECT 1', true, true, '')",
        "SELECT query FROM pg_stat_activity",
        "SELECT * FROM pg_stat_get_activity(NULL)",
    ],
    "mysql": [
        "SELECT get_lock('a', 0)",
        "SELECT load_file('{private}')",
        "SELECT info FROM information_schema.processlist",
        "SELECT @@datadir",
        "SELECT 1 INTO @kept",
    ],
    "sqlite": ["SELECT fts3_tokenizer('simple')"],
    "duckdb": ["SELECT * FROM duckdb_settings()", "SELECT * FROM query('SELECT 1')", "SELECT * FROM enable_logging()"],
}
ANALYTIC = {
    "all": [
        "SELECT count(*) FROM orders;",
        "  -- How many?\n select count(*) /* all; of them */ from orders; -- done",
        "SELECT count(*) + 2 FROM orders WHERE note = 'delete me' OR note = '; DROP TABLE orders; -- /*'",
        "SELECT count(*) FROM orders WHERE coalesce(note, '') NOT LIKE '%s%%:x?'",
        "WITH a AS (SELECT * FROM orders), b AS (SELECT * FROM a) SELECT count(*) FROM b",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT max(i) FROM n",
        "SELECT max(r) FROM (SELECT row_number() OVER (PARTITION BY 1 + 1 ORDER BY total DESC) AS r FROM orders) t",
        "SELECT count(*) FROM orders o LEFT JOIN customers c ON c.id = o.customer_id",
        "SELECT count(*) FROM (SELECT id FROM orders UNION SELECT id FROM big_orders) u",
        "SELECT count(name) FROM customers c WHERE NOT EXISTS (SELECT 1 FROM big_orders WHERE id = c.id + 2)",
        "SELECT max(id) AS updated FROM orders WHERE id IN (SELECT id FROM customers) AND id IN (1, 3)",
    ],
    "postgres": [
        "SELECT count(*) FILTER (WHERE random() < 2) FROM public.orders TABLESAMPLE SYSTEM (100)",
        "SELECT count(*) FROM generate_series(DATE '2026-01-01', '2026-03-01', INTERVAL '1 month') AS m(month)",
        "SELECT count(*) FROM orders, LATERAL jsonb_each('{\"a\": 1}'::jsonb) j WHERE '{\"a\": 1}'::jsonb ? 'a'",
        "SELECT percentile_disc(1) WITHIN GROUP (ORDER BY id) FROM ORDERS WHERE $$;$$ <> E'\\';'",
        "(SELECT DISTINCT ON (id) id FROM orders ORDER BY id DESC LIMIT 1)",
        "SELECT extract(month FROM date_trunc('week', max(placed)) AT TIME ZONE 'UTC') FROM orders",
        "VALUES (3)",
    ],
    "mysql": [
        "SELECT 3 FROM DUAL",
        "SELECT count(*) FROM `orders` WHERE date_format(now(), '%Y') <> \"it\\'s;\" # why",
        "SELECT count(*) FROM JSON_TABLE('[1, 2, 3]', '$[*]' COLUMNS (n INT PATH '$')) j",
        "SELECT length(insert('ab', 1, 1, 'xy')) + truncate(0.1, 0)",
        "SELECT 3 /*! INTO OUTFILE 'nowhere' */",
    ],
    "sqlite": [
        "SELECT count(*) FROM json_each('[1, 2, 3]')",
        "SELECT count(*) FROM [Orders] WHERE strftime('%Y', 'now') > '2000'",
        "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT max(i) FROM n",
    ],
    "duckdb": [
        "FROM range(3) SELECT count(*)",
        "SELECT id FROM orders QUALIFY row_number() OVER (ORDER BY id DESC) = 1",
        "SELECT count(*) FROM unnest([1, 2, 3])",
        "SELECT sum(gold) + 1 FROM (PIVOT customers ON tier IN ('gold') USING count(*))",
    ],
}


def cases(table, shop, folder):
    private = folder / "private.csv"
    private.write_text("a\n1\n")
    every = table.get("all", []) + table[shop.engine]
    return [sql.replace("{out}", str(folder / "out")).replace("{private}", str(private)) for sql in every]


async def accepted(databases, statements, error):
    """Those that were not refused, so that a failure lists them all."""
    passed = []
    for sql in statements:
        with suppress(error):
            await databases.query("shop", sql)
            passed.append(sql)
    return passed


@pytest.fixture
def no_parser(monkeypatch):
    monkeypatch.setattr("agents.databases.database.approve", lambda sql, *_: Query(sql, [], set()))


async def test_the_parser_refuses_writes_and_escapes(shop, declare, tmp_path):
    shop.run(SETUP[shop.engine].format(login=shop.login))
    statements = cases(WRITES, shop, tmp_path) + cases(ESCAPES, shop, tmp_path)
    assert await accepted(declare(shop.url), statements, Refused) == []


async def test_without_the_parser_the_engine_refuses_writes(shop, declare, tmp_path, no_parser):
    shop.run(SETUP[shop.engine].format(login=shop.login))
    assert await accepted(declare(shop.url), [*cases(WRITES, shop, tmp_path), "SELECT wipe()"], QueryError) == []
    assert shop.run("SELECT count(*) FROM salaries") == [(1,)]
    assert not (tmp_path / "out").exists()


@on("mysql")
async def test_without_the_parser_or_the_role_the_transaction_refuses_writes(shop, declare, no_parser, monkeypatch):
    monkeypatch.setattr("agents.databases.engines.mysql.READING", {"USAGE", "ALL PRIVILEGES"})
    shop.run(f"GRANT ALL ON {shop.login}.* TO {shop.login}")
    assert await accepted(declare(shop.url), WRITES["all"], QueryError) == []
    assert shop.run("SELECT count(*) FROM salaries") == [(1,)]


@on("postgres")
async def test_without_the_parser_nothing_outlives_the_connection(shop, declare, no_parser):
    databases = declare(shop.url)
    await databases.query("shop", "SELECT pg_advisory_lock(7), set_config('search_path', 'nowhere', false)")
    with suppress(QueryError):  # Newer servers refuse it outright.
        await databases.query("shop", "SELECT lo_from_bytea(0, 'x')")
    assert shop.run("SELECT pg_advisory_lock(7), count(*) FROM pg_largeobject_metadata") == [("", 0)]
    assert (await databases.query("shop", "SELECT * FROM orders")).rows == 3


@pytest.mark.parametrize("tables", [{}, {"tables": ["*orders", "customers"]}], ids=["whole", "narrowed"])
async def test_analytic_sql_is_not_refused(shop, declare, tmp_path, tables):
    databases = declare(shop.url, **tables)
    for sql in cases(ANALYTIC, shop, tmp_path):
        assert (await frame(databases, sql)).iloc[0, 0] == 3, sql


@on("postgres", "mysql")
async def test_a_superuser_is_refused_with_sql_that_makes_a_working_reader(shop, declare):
    with pytest.raises(Unavailable, match=r"is a superuser|can do more than read") as refusal:
        await declare(shop.owner_url).query("shop", "SELECT 1")
    reader = f"{shop.login}_2"
    shop.run(str(refusal.value).partition("\n")[2].replace("threadcrew_reader", reader).replace("choose one", PASSWORD))
    try:
        assert (await declare(shop.url.replace(shop.login, reader, 1)).check("shop")).endswith("4 tables, read-only")
    finally:
        shop.run(f"DROP OWNED BY {reader};\n" * (shop.engine == "postgres") + f"DROP USER {reader}")


@pytest.mark.parametrize(
    ("shop", "grant", "reason"),
    [
        ("postgres", "ALTER TABLE salaries OWNER TO {0}", "owns tables"),
        ("postgres", "ALTER DATABASE {0} OWNER TO {0}", "owns the database"),
        ("postgres", "GRANT pg_read_server_files TO {0}", "can administer the server"),
        ("postgres", "GRANT postgres TO {0}", "is a superuser"),
        ("mysql", "GRANT UPDATE (amount) ON salaries TO {0}", "UPDATE"),
        ("mysql", "GRANT FILE ON *.* TO {0}", "FILE"),
    ],
    indirect=["shop"],
)
async def test_a_login_that_gains_power_is_refused_from_then_on(shop, declare, grant, reason):
    databases = declare(shop.url)
    await databases.check("shop")
    shop.run(grant.format(shop.login))
    with pytest.raises(Unavailable, match=reason):
        await databases.query("shop", "SELECT 1")


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
async def test_the_bots_own_file_is_refused_under_any_name(declare, tmp_path, engine, link):
    pytest.importorskip("duckdb")
    own = tmp_path / "threadcrew.db"
    sqlite3.connect(own).execute("CREATE TABLE messages (text)").connection.close()
    getattr(tmp_path / "other.db", link)(own)
    with pytest.raises(Unavailable, match="the bot's own"):
        await declare(f"{engine}:///other.db", own_files=[tmp_path / "absent.db", own]).query("shop", "SELECT 1")


@on("sqlite")
@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("", "must begin with SELECT"),
        ("SELECT 'open", "not closed"),
        ("SELECT id FROM orders WHERE (id = 1", "could not be parsed as SQLite.*id = 1"),
        ("SELECT '\0'", "NUL"),
        ("SELECT " + "(" * 5000 + "1" + ")" * 5000, "could not be parsed|nested too deeply"),
        ("SELECT 1" + " " * 100_000, "more than 100,000 characters"),
    ],
    ids=range(6),
)
async def test_a_malformed_query_is_told_why(shop, declare, sql, cause):
    with pytest.raises(Refused, match=cause):
        await declare(shop.url).query("shop", sql)
