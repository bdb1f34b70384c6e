"""Against fakesnow, which needs an environment of its own: see "Engines" in docs/databases.md.

It has no roles or session zone, so those statements get the rows that Snowflake's reference describes.
"""

from types import SimpleNamespace

import pytest

from agents.databases import Refused, Unavailable
from tests.databases.conftest import frame
from tests.databases.test_read_only import WRITES, accepted

URL = "snowflake://reader:password@account/shop/public?warehouse=small"


GRANTS = {
    'ROLE "reader"': [("SELECT", "TABLE", "SHOP.PUBLIC.ORDERS"), ("USAGE", "ROLE", "ANALYST")],
    "ROLE ANALYST": [("USAGE", "DATABASE_ROLE", "SHOP.VIEWER"), ("OPERATE", "WAREHOUSE", "SHOP")],
    "DATABASE ROLE SHOP.VIEWER": [("USAGE", "DATABASE", "SHOP")],
    "ROLE PUBLIC": [("CREATE SCHEMA", "DATABASE", "LEARNING"), ("USAGE", "DATABASE_ROLE", "SNOWFLAKE.CORTEX_USER")],
}


@pytest.fixture
def account(monkeypatch):
    pytest.importorskip("snowflake.sqlalchemy")
    from agents.databases.engines.snowflake import Engine

    account, execute = SimpleNamespace(grants=dict(GRANTS), settings=[]), Engine.execute

    def answer(connection, sql):
        if isinstance(grants := account.grants.get(sql.removeprefix("SHOW GRANTS TO ")), Exception):
            raise grants
        if grants:
            rows = [(None, *grant, "ROLE") for grant in grants]
        elif "current_role()" in sql:
            rows = [("reader", "SHOP")]
        elif sql.startswith(("USE SECONDARY", "ALTER SESSION")):
            rows = account.settings.append(sql)
        else:
            return execute(connection, sql)
        return SimpleNamespace(fetchall=lambda: rows)

    monkeypatch.setattr(Engine, "execute", answer)
    return account


@pytest.fixture
def _snowflake(account):
    fakesnow = pytest.importorskip("fakesnow", reason="needs fakesnow: see docs/databases.md", exc_type=ImportError)
    import snowflake.connector

    with fakesnow.patch():
        cursor = snowflake.connector.connect(database="shop", schema="public").cursor()
        cursor.execute("CREATE TABLE orders (id INT, total NUMBER(10, 2), tier TEXT, extra VARIANT) COMMENT = 'Paid'")
        cursor.execute("""INSERT INTO orders SELECT 1, 10.25, 'gold', parse_json('{"a": 1}')""")
        cursor.execute("INSERT INTO orders SELECT 2, 20.5, 'gold', NULL")
        cursor.execute("CREATE TABLE salaries (amount INT)")
        yield


@pytest.mark.usefixtures("_snowflake")
async def test_a_query_and_the_schema(declare, account):
    databases = declare(URL, tables=["orders"])
    assert await databases.check("shop") == "Snowflake, 1 table, read-only"
    orders = await frame(databases, "SELECT * FROM shop.public.orders ORDER BY id", zone="Asia/Tokyo")
    assert account.settings[-2:] == ["USE SECONDARY ROLES NONE", "ALTER SESSION SET TIMEZONE = 'Asia/Tokyo'"]
    assert (orders["TOTAL"].sum(), orders["EXTRA"].tolist()) == (30.75, [{"a": 1}, None])
    assert len(await frame(databases, "SELECT f.value FROM orders, LATERAL FLATTEN(input => [1, 2]) f")) == 4
    assert (await databases.query("shop", "SELECT count(*) FROM orders WHERE tier = 'Gold'")).warnings
    text = (await databases.describe(["shop"], "", 5000)).text
    assert "ORDERS (~2 rows) -- Paid" in text and "TIER TEXT ['gold']" in text and "SALARIES" not in text


async def test_a_role_whose_grants_are_not_shown_is_refused(declare, account, monkeypatch):
    from snowflake.connector import ProgrammingError

    monkeypatch.setattr("snowflake.connector.connect", lambda **_: SimpleNamespace(close=lambda: None))
    account.grants["ROLE ANALYST"] = ProgrammingError("Role 'ANALYST' does not exist or not authorized.")
    with pytest.raises(Unavailable, match="would not show the grants of ANALYST"):
        await declare(URL).query("shop", "SELECT count(*) FROM orders")


@pytest.mark.usefixtures("_snowflake")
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


@pytest.mark.parametrize(
    ("role", "grant", "reason"),
    [
        ('ROLE "reader"', ("INSERT", "TABLE", "SHOP.PUBLIC.ORDERS"), "INSERT on SHOP.PUBLIC.ORDERS"),
        ("ROLE ANALYST", ("USAGE", "ROLE", "SYSADMIN"), "has the role SYSADMIN"),
        ("ROLE ANALYST", ("MANAGE GRANTS", "ACCOUNT", "AB123"), "MANAGE GRANTS"),
        ("DATABASE ROLE SHOP.VIEWER", ("OWNERSHIP", "VIEW", 'SHOP.PUBLIC."a b"'), "OWNERSHIP on"),
        ("ROLE PUBLIC", ("CREATE SCHEMA", "DATABASE", "SHOP"), "CREATE SCHEMA on SHOP"),
    ],
)
async def test_a_role_that_can_write_is_refused(declare, account, monkeypatch, role, grant, reason):
    monkeypatch.setattr("snowflake.connector.connect", lambda **_: SimpleNamespace(close=lambda: None))
    account.grants[role] = [*account.grants[role], grant]
    with pytest.raises(Unavailable, match=f"(?s){reason}.*GRANT SELECT ON ALL TABLES IN DATABASE shop"):
        await declare(URL).check("shop")
