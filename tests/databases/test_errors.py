"""An error says what to change."""

import pytest

from agents.databases import QueryError, Unavailable
from tests.databases.conftest import on


@on("sqlite", "postgres", "duckdb")
async def test_text_in_double_quotes_is_told_to_use_single_ones(shop, declare):
    databases = declare(shop.url)
    with pytest.raises(QueryError, match="single quotes"):
        await databases.query("shop", 'SELECT * FROM customers WHERE tier = "Gold"')
    with pytest.raises(QueryError, match=r"customers\.tier\W*$"):
        await databases.query("shop", "SELECT teir FROM customers")


@on("sqlite")
async def test_a_sqlite_file_is_not_taken_for_duckdb(shop, declare):
    pytest.importorskip("duckdb")
    with pytest.raises(Unavailable, match=r"not a DuckDB file.*sqlite:///"):
        await declare(shop.url.replace("sqlite:", "duckdb:")).check("shop")


@on("duckdb")
async def test_a_view_over_a_file_says_why_it_cannot_be_read(shop, declare, tmp_path):
    shop.run(f"COPY orders TO '{tmp_path}/o.parquet';\nCREATE VIEW stored AS FROM '{tmp_path}/o.parquet'")
    with pytest.raises(QueryError, match="view over a Parquet"):
        await declare(shop.url).query("shop", "SELECT * FROM stored")
