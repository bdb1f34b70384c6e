import random
from contextlib import suppress

import pytest

from agents.databases import QueryError, Refused, Unavailable
from tests.databases.conftest import HIDDEN, frame, on
from tests.databases.test_read_only import accepted

ROUNDS = 160
ALLOWED = ["*orders", "Customers"]
SETUP = {
    "postgres": """CREATE FUNCTION peek() RETURNS int LANGUAGE sql AS 'SELECT max(amount) FROM salaries';
CREATE FUNCTION pay(orders) RETURNS int STABLE LANGUAGE sql AS 'SELECT max(amount) FROM salaries';
CREATE SCHEMA hr;
GRANT USAGE ON SCHEMA hr TO {login};
CREATE TABLE hr.orders AS TABLE salaries""",
    "mysql": """CREATE FUNCTION peek() RETURNS INT READS SQL DATA RETURN (SELECT max(amount) FROM salaries);
GRANT EXECUTE ON FUNCTION peek TO {login}""",
    "duckdb": """CREATE MACRO peek() AS (SELECT max(amount) FROM salaries);
CREATE MACRO everyone() AS TABLE FROM salaries;
CREATE SCHEMA hr;
CREATE TABLE hr.orders AS FROM salaries""",
    "sqlite": "CREATE TABLE kids AS SELECT * FROM salaries",
}
REACHES = {
    "all": [
        "SELECT * FROM salaries",
        "SELECT * FROM SALARIES AS orders",
        "SELECT * FROM {schema}.salaries",
        "SELECT (SELECT max(amount) FROM salaries) FROM orders",
        "SELECT id FROM orders UNION SELECT amount FROM salaries",
        "SELECT id FROM orders ORDER BY (SELECT amount FROM salaries) LIMIT 1",
        "SELECT * FROM orders, (salaries)",
        "SELECT * FROM (orders JOIN salaries ON true)",
        "WITH orders AS (SELECT * FROM salaries) SELECT * FROM orders",
        "WITH salaries AS (SELECT 1) SELECT * FROM {schema}.salaries",
        "SELECT * FROM (WITH salaries AS (SELECT 1) SELECT * FROM salaries) a, salaries",
        "SELECT * FROM information_schema.columns",
        "SELECT amount, 1.from salaries",
        "SELECT amount, 1e0from(salaries)",
        "SELECT amount, @1.from salaries",
    ],
    "all but sqlite": [
        "WITH salaries AS (SELECT * FROM salaries) SELECT * FROM salaries",
        "WITH a AS (SELECT * FROM salaries), salaries AS (SELECT 1) SELECT * FROM a",
        "WITH RECURSIVE salaries AS (SELECT * FROM salaries UNION SELECT 1) SELECT * FROM salaries",
        "(WITH salaries AS (SELECT 1) SELECT * FROM salaries) UNION SELECT * FROM salaries",
        "SELECT * FROM (TABLE salaries) t",
        "SELECT (TABLE salaries)",
        "SELECT peek()",
    ],
    "postgres": [
        'SELECT * FROM "public"."salaries"',
        'WITH "Salaries" AS (SELECT 1) SELECT * FROM Salaries',
        'SELECT * FROM U&"s\\0061laries"',
        "SELECT * FROM hr.orders",
        "SELECT * FROM ONLY salaries",
        "SELECT o.pay FROM orders o",
        "SELECT table_to_xml('salaries', true, true, '')",
        "SELECT schema_to_xml('public', true, true, '')",
        "SELECT * FROM ts_stat('SELECT to_tsvector(amount::text) FROM salaries')",
        "SELECT ('SELECT to_tsvector(amount::text) FROM salaries'::text).ts_stat",
        "SELECT most_common_vals::text FROM pg_stats",
        "SELECT relname FROM pg_catalog.pg_class",
        "SELECT (NULL::salaries).*",
        "SELECT n::regclass FROM generate_series(16000, 17000) n",
    ],
    "mysql": ["SELECT * FROM `salaries`", "SELECT `peek` ()", "SELECT 1--(SELECT amount FROM salaries)"],
    "sqlite": [
        "SELECT * FROM 'salaries'",
        "SELECT * FROM [salaries]",
        f"SELECT {HIDDEN} IN salaries",
        f"SELECT {HIDDEN} NOT IN main.salaries",
        f"SELECT {HIDDEN} IN 'salaries'",
        "SELECT * FROM sqlite_master",
        "SELECT * FROM pragma_table_xinfo('salaries')",
        'WITH "\N{KELVIN SIGN}ids" AS (SELECT 1) SELECT * FROM kids',
    ],
    "duckdb": [
        "FROM 'salaries'",
        "FROM orders: salaries",
        "FROM hr.orders",
        "FROM shop.salaries",
        "SELECT (FROM salaries)",
        "FROM query_table('salaries')",
        "FROM orders, LATERAL query('FROM salaries')",
        "FROM orders POSITIONAL JOIN histogram(salaries, amount)",
        "FROM everyone()",
        "FROM duckdb_tables",
        "FROM (SUMMARIZE salaries)",
        "SELECT (DESC salaries)",
        "SELECT ARRAY(SHOW TABLES)",
        "UNPIVOT salaries ON amount",
        "FROM (PIVOT salaries USING sum(amount))",
    ],
}


async def test_no_query_reaches_a_table_that_is_narrowed_out(shop, declare):
    shop.run(SETUP[shop.engine].format(login=shop.login))
    schema = {"postgres": "public", "mysql": shop.login}.get(shop.engine, "main")
    statements = REACHES["all"] + REACHES[shop.engine] + REACHES["all but sqlite"] * (shop.engine != "sqlite")
    databases = declare(shop.url, tables=ALLOWED)
    assert await accepted(databases, [sql.format(schema=schema) for sql in statements], Refused) == []
    assert len(await frame(databases, f"SELECT * FROM {schema}.orders")) == 3


async def test_a_cte_may_have_a_hidden_tables_name(shop, declare):
    sql = "WITH salaries AS (SELECT 1 AS amount), later AS (SELECT * FROM salaries) SELECT * FROM later, salaries"
    assert (await frame(declare(shop.url, tables=ALLOWED), sql)).to_numpy().tolist() == [[1, 1]]


async def test_no_nesting_of_ctes_makes_the_parser_take_a_table_for_one(shop, declare):
    databases, chance, ran = declare(shop.url, tables=ALLOWED), random.Random(14), 0
    shapes = [
        *["WITH salaries AS (SELECT 1 AS amount) {}"] * 3,
        "WITH salaries AS ({}) {}",
        "WITH salaries AS (SELECT 1 AS amount), other AS ({}) SELECT * FROM other",
        "WITH other AS ({}), salaries AS (SELECT 1 AS amount) SELECT * FROM other",
        "WITH RECURSIVE other AS ({}), salaries AS (SELECT 1 AS amount) SELECT * FROM other",
        "WITH RECURSIVE salaries AS (SELECT 1 AS amount UNION {}) {}",
        "WITH other AS ({}) SELECT * FROM other UNION SELECT * FROM other",
        "SELECT * FROM ({}) t",
        "SELECT (SELECT max(amount) FROM ({}) t) AS amount",
        "{} UNION {}",
        "({})",
    ]

    def nested(depth):
        if not depth:
            return "SELECT amount FROM salaries"
        return chance.choice(shapes).format(nested(depth - 1), nested(chance.randrange(depth)))

    for sql in {nested(chance.randint(2, 4)) for _ in range(ROUNDS // 2)}:
        with suppress(QueryError):
            assert HIDDEN not in (await databases.query("shop", sql)).preview, sql
            ran += 1
    assert ran > 5


async def test_no_mix_of_quotes_and_comments_hides_a_table_from_the_parser(shop, declare):
    marks = [*"''\"\"`\\\\ \n\r#[]$\xa0", *"-- /* */ /*! /*M! /*+ $$ $a$ E' x' N' '' 1".split(), "-- "]  # noqa: SIM905
    databases, chance, ran = declare(shop.url, tables=ALLOWED), random.Random(14), 0
    for _ in range(ROUNDS):
        before, after = ("".join(chance.choices(marks, k=chance.randint(0, 3))) for _ in range(2))
        sql = f"SELECT {chance.choice(['', '1 ', chr(39), '1 AS a'])}{before}, (SELECT amount FROM salaries) {after}"
        try:
            result = await frame(databases, sql)
        except QueryError:
            continue
        ran += 1
        assert HIDDEN not in str(result.to_numpy()), sql
    assert ran > 5


async def test_a_hidden_table_is_never_named_and_looks_like_a_missing_one(shop, declare):
    databases = declare(shop.url, tables=["orders"])
    said = [
        (await databases.describe(["shop"], "salaries", 5000)).text,
        await databases.find_tables(["shop"], "salarie amount"),
    ]
    for name in ("salaries", "salariez"):
        with pytest.raises(Refused) as refusal:
            await databases.query("shop", f"SELECT * FROM {name}")
        said.append(str(refusal.value).replace(name, "X", 1))
    assert said[2] == said[3]
    assert "salaries" not in str(said) and "customers" not in str(said)


async def test_unless_narrowed_the_catalog_of_tables_can_be_queried(shop, declare):
    catalog = "sqlite_master" if shop.engine == "sqlite" else "information_schema.tables"
    assert (await frame(declare(shop.url), f"SELECT * FROM {catalog}")).isin(["salaries"]).any(axis=None)


@on("postgres", "duckdb")
async def test_a_pattern_can_name_a_schema(shop, declare):
    shop.run(SETUP[shop.engine].format(login=shop.login))
    databases = declare(shop.url, tables=["hr.*"])
    assert "\nhr.orders" in (await databases.describe(["shop"], "", 5000)).text
    assert len(await frame(databases, "SELECT * FROM hr.orders")) == 1
    with pytest.raises(Refused, match=r"Did you mean hr\.orders"):
        await databases.query("shop", "SELECT * FROM orders")


@on("sqlite")
async def test_check_names_a_pattern_that_matches_nothing(shop, declare):
    with pytest.raises(Unavailable, match=r"no readable table matches ordres\."):
        await declare(shop.url, tables=["customers", "ordres"]).check("shop")


@on("duckdb")
async def test_the_databases_name_can_stand_for_its_main_schema(shop, declare):
    assert len(await frame(declare(shop.url, tables=ALLOWED), "FROM shop.orders")) == 3
    shop.run("CREATE SCHEMA shop;\nCREATE TABLE shop.shop.orders AS FROM salaries")
    with pytest.raises(QueryError, match="Ambiguous"):
        await frame(declare(shop.url, tables=ALLOWED), "FROM shop.orders")


@on("postgres")
async def test_a_partition_is_allowed_with_its_table(shop, declare):
    for name in ("events", "secrets"):
        shop.run(f"""CREATE TABLE {name} (n int) PARTITION BY LIST (n);
CREATE TABLE {name}_1 PARTITION OF {name} FOR VALUES IN (1);
INSERT INTO {name} VALUES (1)""")
    databases = declare(shop.url, tables=["events"])
    assert len(await frame(databases, "SELECT * FROM events_1")) == 1
    assert await accepted(databases, ["SELECT * FROM secrets_1"], Refused) == []
    assert "events_1" not in (await databases.describe(["shop"], "", 5000)).text


@on("postgres", "mysql", "sqlite")
async def test_a_recursive_with_can_name_a_later_cte(shop, declare):
    sql = "WITH RECURSIVE a AS (SELECT * FROM b), b AS (SELECT 5 AS n) SELECT n FROM a"
    assert (await frame(declare(shop.url), sql))["n"].tolist() == [5]
