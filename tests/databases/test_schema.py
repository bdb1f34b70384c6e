import asyncio
import json

import pytest

from agents.databases import Refused, Unavailable
from tests.databases.conftest import on

COMMENTS = {
    "postgres": "COMMENT ON TABLE orders IS 'One per\ncheckout';\nCOMMENT ON COLUMN orders.total IS 'In euros'",
    "mysql": "ALTER TABLE orders COMMENT 'One per\ncheckout', MODIFY total DECIMAL(10, 2) COMMENT 'In euros'",
}
COMMENTS["duckdb"] = COMMENTS["postgres"]


@pytest.fixture(autouse=True)
def _wait_for_every_sample(monkeypatch):
    monkeypatch.setattr("agents.databases.database.FIRST_SAMPLES_SECONDS", 60)


async def test_the_schema_has_types_keys_counts_and_categories(shop, declare):
    text = (await declare(shop.url, description="The web shop").describe(["shop"], "", 5000)).text
    heading, *lines = text.splitlines()
    assert heading.startswith("Database shop (") and heading.endswith("): The web shop")
    assert {"customers (~4 rows)", "big_orders (view, ~2 rows)"} <= set(lines)
    for column, ending in [("id", "PK"), ("customer_id", "-> customers.id"), ("tier", "['basic', 'gold']")]:
        assert any(line.startswith(f"  {column} ") and line.endswith(ending) for line in lines), text
    assert "placed date" in text.lower() and "Ada" not in text


@on(*COMMENTS)
async def test_comments_are_shown_on_one_line(shop, declare):
    shop.run(COMMENTS[shop.engine])
    text = (await declare(shop.url).describe(["shop"], "", 5000)).text
    assert "orders (~3 rows) -- One per checkout\n" in text and "-- In euros\n" in text


async def test_odd_names_are_shown_as_a_query_must_write_them(shop, declare):
    table, column = ("`Order Lines%`", "`it's`") if shop.engine == "mysql" else ('"Order Lines%"', '"it\'s"')
    shop.run(f"CREATE TABLE {table} ({column} TEXT);\nINSERT INTO {table} VALUES ('x'), ('x')")
    databases = declare(shop.url)
    text = (await databases.describe(["shop"], "", 5000)).text
    assert f"{table} (~2 rows)\n  {column} " in text and "['x']" in text
    assert (await databases.query("shop", f"SELECT {column} FROM {table}")).rows == 2


@on("postgres", "mysql")
async def test_what_the_login_cannot_read_is_not_shown(shop, declare):
    everything = "ALL TABLES IN SCHEMA public" if shop.engine == "postgres" else f"{shop.login}.*"
    shop.run(f"REVOKE SELECT ON {everything} FROM {shop.login};\nGRANT SELECT (customer_id) ON orders TO {shop.login}")
    text = (await declare(shop.url).describe(["shop"], "", 5000)).text
    assert "customer_id" in text and not any(name in text for name in ("customers", "salaries", "total"))


@on("sqlite")
async def test_a_large_table_is_sampled_and_an_endless_or_broken_view_is_passed_over(shop, declare, monkeypatch):
    monkeypatch.setattr("agents.databases.database.SAMPLE_SECONDS", 0.5)
    numbers = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n"
    shop.run(f"""CREATE TABLE visits AS {numbers} WHERE i < 12345) SELECT iif(i % 2, 'web', 'app') AS source FROM n;
CREATE VIEW endless AS {numbers}) SELECT max(i) AS i FROM n;
CREATE VIEW broken AS SELECT * FROM nowhere""")
    text = (await declare(shop.url).describe(["shop"], "", 5000)).text
    assert "visits (~12,000 rows)\n  source ['app', 'web', …]" in text
    assert "endless (view)" in text and "broken" not in text


@on("sqlite")
async def test_text_that_fits_is_the_same_for_every_question_until_it_is_refreshed(shop, declare, monkeypatch):
    databases = declare(shop.url)
    first = (await databases.describe(["shop"], "salaries", 5000)).text
    shop.run("CREATE TABLE refunds (id INTEGER)")
    assert (await databases.describe(["shop"], "orders by tier", 5000)).text == first
    monkeypatch.setattr("agents.databases.database.CATALOG_MAX_AGE", 0)
    assert (await databases.describe(["shop"], "", 5000)).text == first  # The refresh does not hold it up.
    while "refunds" not in (await databases.describe(["shop"], "", 5000)).text:
        await asyncio.sleep(0.01)


@on("sqlite")
async def test_of_a_thousand_tables_the_likeliest_come_first_and_the_rest_can_be_found(shop, declare, monkeypatch):
    monkeypatch.setattr("agents.databases.engines.sqlite.Engine.sampled", False)
    filler = [f"CREATE TABLE archive_{n} (id INTEGER, total REAL, field_{n} TEXT)" for n in range(995)]
    wide = f"CREATE TABLE sensorReadings ({', '.join(f'channel_{n} REAL' for n in range(900))})"
    shop.run(";\n".join(["BEGIN", *filler, wide, "COMMIT"]))
    databases = declare(shop.url)
    text = (await databases.describe(["shop"], "What total was ordered each week?", 3000)).text
    tables = [line for line in text.splitlines()[1:] if line[0] != " "]
    assert tables[:3] == ["orders", "big_orders (view)", "customers"] and "find_tables" in text
    assert "\narchive_777\n" not in text and "archive_777\n  id" in await databases.find_tables(["shop"], "field_777")
    assert "more columns" in await databases.find_tables(["shop"], "sensor reading", 3000)
    assert "Did you mean customers" in await databases.find_tables(["shop"], "custmers")
    for limit in (0, 50, 300, 3000, 30_000):
        assert len((await databases.describe(["shop"], "sensor readings", limit)).text) <= limit


@on("sqlite")
async def test_dbt_descriptions_are_shown_and_a_bad_manifest_fails_only_the_check(shop, declare, tmp_path):
    columns = {"TOTAL": {"description": "Net of tax"}}
    model = {"resource_type": "model", "schema": "main", "name": "fct", "alias": "orders", "columns": columns}
    source = {"resource_type": "source", "schema": "main", "name": "people", "identifier": "customers"}
    manifest = {
        "nodes": {"a": model | {"description": "Paid orders"}},
        "sources": {"b": source | {"description": "CRM"}},
    }
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    text = (await declare(shop.url, dbt_manifest="manifest.json").describe(["shop"], "", 5000)).text
    assert all(f"-- {words}\n" in text for words in ("Paid orders", "Net of tax", "CRM"))

    (tmp_path / "manifest.json").write_text("[]")
    databases = declare(shop.url, dbt_manifest="manifest.json")
    assert "orders" in (await databases.describe(["shop"], "", 5000)).text
    with pytest.raises(Unavailable, match="is not a dbt manifest"):
        await databases.check("shop")


@on("sqlite")
async def test_keys_and_contact_details_are_not_categories_even_if_they_repeat(shop, declare):
    hidden = ["sk_aBcDeFgH1jKlMnOp", "+1 555 010 2030", "192.168.10.1", "a@example.org"]
    row = ", ".join(map(repr, [*hidden, "FY2024-Q1"]))
    shop.run(f"CREATE TABLE log (a TEXT, b TEXT, c TEXT, d TEXT, e TEXT);\nINSERT INTO log VALUES ({row}), ({row})")
    text = (await declare(shop.url).describe(["shop"], "", 5000)).text
    assert "['FY2024-Q1']" in text and not any(value in text for value in hidden)


async def test_reserved_words_are_shown_in_quotes(shop, declare):
    table, column = ("`order`", "`group`") if shop.engine == "mysql" else ('"order"', '"group"')
    shop.run(f"CREATE TABLE {table} ({column} INTEGER)")
    assert f"\n{table} (~0 rows)\n  {column} " in (await declare(shop.url).describe(["shop"], "", 5000)).text


@on("postgres")
async def test_a_name_is_not_taken_for_the_logins(shop, declare):
    shop.run('CREATE TABLE "user" ("user" int)')
    databases = declare(shop.url)
    assert '\n"user" (~0 rows)\n  "user" ' in (await databases.describe(["shop"], "", 5000)).text
    for sql in ("SELECT count(*) FROM user", 'SELECT count(DISTINCT user) FROM "user"'):
        with pytest.raises(Refused, match='Write "user"'):
            await databases.query("shop", sql)
    assert (await databases.query("shop", "SELECT u.user FROM public.user u")).rows == 0


@on("sqlite")
async def test_a_small_table_of_people_is_not_listed(shop, declare):
    shop.run("""CREATE TABLE staff (id INTEGER PRIMARY KEY, name VARCHAR(9));
CREATE TABLE shifts (staff_id INTEGER REFERENCES staff (id));
INSERT INTO staff VALUES (1, 'Eve'), (2, 'Flo');
INSERT INTO shifts VALUES (1), (1), (2)""")
    text = (await declare(shop.url).describe(["shop"], "", 5000)).text
    assert "staff_id INTEGER -> staff.id" in text and "Eve" not in text
