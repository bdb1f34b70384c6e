import pytest

from agents.databases import database
from tests.databases.conftest import on

JOINED = "SELECT count(*) FROM orders o JOIN customers c ON c.id = o.customer_id WHERE "
WARNED = {
    "c.name = 'Adam'": ["name = 'Adam'"],
    "name IN ('Ada', 'O''Neil', '') OR 'Bob' <> name": ["name = 'Bob'", "name = 'O''Neil'"],
    "lower(name) LIKE 'z%'": ["LOWER(name) LIKE 'z%'"],
    "CASE tier WHEN 'golden' THEN 1 END = 1": ["tier = 'golden'"],
    "name = 'Di' AND placed = '2020-01-01' AND note NOT LIKE '%test%'": [],
}


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(database, "PROBE_SECONDS", 60)


async def test_a_text_that_no_row_has_is_pointed_out_and_a_true_zero_is_not(shop, declare):
    databases = declare(shop.url)
    for condition, missing in WARNED.items():
        warnings = (await databases.query("shop", JOINED + condition)).warnings
        assert sorted(warnings) == list(map(database.MISSING.format, missing))


@on("sqlite")
async def test_a_text_that_cannot_be_looked_for_is_doubted_beside_a_zero(shop, declare):
    databases = declare(shop.url)
    sql = "SELECT count(*) FROM (SELECT name || '!' AS name FROM customers) WHERE name = "
    assert "would go unnoticed" in (await databases.query("shop", sql + "'Ada'")).warnings[0]
    assert not (await databases.query("shop", sql + "'Ada!'")).warnings


async def test_another_name_for_a_column_hides_no_wrong_text(shop, declare):
    databases = declare(shop.url)
    for sql, missing in {
        "WITH c AS (SELECT tier AS kind FROM customers) SELECT count(*) FROM c WHERE kind IN ('x', '')": "tier = 'x'",
        "SELECT count(*) FROM (SELECT upper(tier) AS tier FROM customers) c WHERE tier <> 'X'": "UPPER(tier) = 'X'",
        "SELECT count(*), max(tier) AS tier FROM customers WHERE tier <> 'x'": "tier = 'x'",
    }.items():
        assert list((await databases.query("shop", sql)).warnings) == [database.MISSING.format(missing)]


@on("sqlite", "duckdb")
async def test_a_name_that_the_query_uses_for_something_else_raises_no_false_alarm(shop, declare):
    databases = declare(shop.url)
    for sql in (
        "SELECT name FROM customers WHERE name = 'Ada' UNION ALL SELECT note AS name FROM orders",
        "SELECT c.id FROM customers c JOIN (SELECT note AS name FROM orders) o ON 1 = 1 WHERE c.name = 'Ada'",
        "SELECT * FROM (SELECT tier AS kind FROM customers UNION ALL SELECT 'Total') u WHERE kind = 'Total'",
        "SELECT coalesce(note, 'none') AS note FROM orders ORDER BY note = 'none'",
        "WITH a AS (SELECT upper(name) AS name FROM customers) SELECT * FROM (SELECT name AS n FROM a) WHERE n = 'ADA'",
    ):
        assert "No row" not in str((await databases.query("shop", sql)).warnings)


@on("sqlite")
async def test_a_text_that_was_not_looked_for_is_doubted_where_it_leaves_no_zero(shop, declare, monkeypatch):
    monkeypatch.setattr("agents.databases.engines.base.Connection.sampled", False)
    databases, sql = declare(shop.url), "SELECT count(*) FROM customers WHERE name "
    assert "name = 'Adam'" in (await databases.query("shop", sql + "<> 'Adam'")).warnings[0]
    assert not (await databases.query("shop", sql + "= 'Ada'")).warnings
