"""Against fakesnow, which needs an environment of its own: see "Engines" in docs/databases.md."""

import pytest

from agents.databases import Refused, Unavailable
from tests.databases.conftest import frame
from tests.databases.test_read_only import WRITES, accepted

URL = "snowflake://reader:password@account/shop/public?warehouse=small"


@pytest.fixture(autouse=True)
def _snowflake():
    fakesnow = pytest.importorskip("fakesnow", reason="needs fakesnow: see docs/databases.md", exc_type=ImportError)
    import snowflake.connector

    with fakesnow.patch():
        cursor = snowflake.connector.connect(database="shop", schema="public").cursor()
        cursor.execute("CREATE TABLE orders (id INT, total NUMBER(10, 2), tier TEXT, extra VARIANT) COMMENT = 'Paid'")
        cursor.execute("""INSERT INTO orders SELECT 1, 10.25, 'gold', parse_json('{"a": 1}')""")
        cursor.execute("INSERT INTO orders SELECT 2, 20.5, 'gold', NULL")
        cursor.execute("CREATE TABLE salaries (amount INT)")
        yield


async def test_a_query_and_the_schema(declare):
    databases = declare(URL, tables=["orders"])
    assert await databases.check("shop") == "Snowflake, 1 table, read-only"
    orders = await frame(databases, "SELECT * FROM shop.public.orders ORDER BY id")
    assert (orders["TOTAL"].sum(), orders["EXTRA"].tolist()) == (30.75, [{"a": 1}, None])
    assert len(await frame(databases, "SELECT f.value FROM orders, LATERAL FLATTEN(input => [1, 2]) f")) == 4
    text = (await databases.describe(["shop"], "", 5000)).text
    assert "ORDERS (~2 rows) -- Paid" in text and "TIER TEXT ['gold']" in text and "SALARIES" not in text


async def test_writes_and_other_tables_are_refused(declare):
    reaches = [
        "SELECT * FROM salaries",
        'WITH "salaries" AS (SELECT 1) SELECT * FROM salaries',
        "SELECT * FROM other.public.orders",
        "SELECT * FROM IDENTIFIER('salaries')",
        "SELECT * FROM TABLE('salaries')",
        "SELECT * FROM TABLE(RESULT_SCAN(-1))",
        "SELECT * FROM TABLE(information_schema.query_history())",
        "SELECT * FROM @stage",
        "SELECT SYSTEM$CANCEL_ALL_QUERIES(1)",
        "SELECT counter.nextval",
        "SELECT other.public.peek()",
        "SELECT 1 ->> DELETE FROM orders",
        "WITH p AS PROCEDURE () RETURNS INT LANGUAGE SQL AS $$ DELETE FROM orders $$ CALL p()",
    ]
    assert await accepted(declare(URL, tables=["orders"]), WRITES["all"] + reaches, Refused) == []


async def test_an_administrators_role_is_refused(declare, monkeypatch):
    monkeypatch.setattr("agents.databases.engines.snowflake.ADMINISTRATORS", ["duckdb"])  # The role that fakesnow has.
    with pytest.raises(Unavailable, match="GRANT SELECT ON ALL TABLES IN DATABASE shop"):
        await declare(URL).check("shop")
