"""Google's client against a loopback stand-in for BigQuery's REST API. The stand-in runs no SQL."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from agents.databases import QueryError, Refused, Unavailable
from tests.databases.conftest import frame
from tests.databases.test_read_only import WRITES, accepted, no_parser  # noqa: F401

URL = "bigquery://acme/shop"
FIELDS = [
    {"name": "total", "type": "NUMERIC", "description": "In euros"},
    {"name": "placed", "type": "TIMESTAMP"},
    {"name": "items", "type": "RECORD", "mode": "REPEATED", "fields": [{"name": "sku", "type": "STRING"}]},
]
ROW = {"f": [{"v": "10.25"}, {"v": "1772359200000000"}, {"v": [{"v": {"f": [{"v": "a1"}]}}]}]}


class FakeBigQuery:
    def __init__(self):
        self.jobs, self.scanned, self.finishes = [], 1000, True
        self.permissions = ["bigquery.tables.getData"]
        self.started, self.cancelled = asyncio.Event(), asyncio.Event()

    async def handle(self, request):
        match request.path.split("/")[5:]:
            case ["datasets", "shop", "tables"]:
                body = {"tables": [self._table(name) for name in ("orders", "salaries")]}
            case ["datasets", "shop", "tables", name] if name.endswith(":testIamPermissions"):
                held = [each for each in (await request.json())["permissions"] if each in self.permissions]
                body = {"permissions": held} if held else {}
            case ["datasets", "shop", "tables", name]:
                body = self._table(name) | {"schema": {"fields": FIELDS}, "numRows": "1234"}
            case ["jobs"]:
                body = await request.json()
                kind = body["configuration"]["query"]["query"].partition("*/")[2].split()[0]
                body["statistics"] = {"query": {"statementType": kind, "totalBytesProcessed": str(self.scanned)}}
                if not body["configuration"].get("dryRun"):
                    self.jobs.append(body)
                    self.started.set()
                body |= self._status()
            case ["jobs", _]:
                body = self.jobs[-1] | self._status()
            case ["jobs", _, "cancel"]:
                self.finishes = True
                self.cancelled.set()
                body = {"job": self.jobs[-1] | self._status()}
            case ["queries", _]:
                body = {"jobReference": self.jobs[-1]["jobReference"], "jobComplete": self.finishes}
                body |= {"schema": {"fields": FIELDS}, "totalRows": "2", "rows": [ROW, ROW]}
        return web.json_response(body)

    def _table(self, name):
        return {"tableReference": {"projectId": "acme", "datasetId": "shop", "tableId": name}, "type": "TABLE"}

    def _status(self):
        return {"status": {"state": "DONE" if self.finishes else "RUNNING"}}


@pytest.fixture(autouse=True)
async def bigquery(monkeypatch):
    pytest.importorskip("sqlalchemy_bigquery")
    from google.auth.credentials import AnonymousCredentials

    fake, app = FakeBigQuery(), web.Application()
    app.router.add_route("*", "/{path:.*}", fake.handle)
    async with TestServer(app) as server:
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", f"http://127.0.0.1:{server.port}")
        monkeypatch.setattr("google.auth.default", lambda **_: (AnonymousCredentials(), "acme"))
        yield fake


async def test_a_query_is_capped_by_default_and_the_schema_costs_nothing(declare, bigquery):
    databases = declare(URL, tables=["orders"])
    text = (await databases.describe(["shop"], "", 5000)).text
    assert "orders (~1,200 rows)\n  total NUMERIC -- In euros" in text and "items ARRAY<STRUCT<sku STRING>>" in text
    assert "salaries" not in text and not bigquery.jobs

    orders = await frame(
        databases, "SELECT o.* FROM `acme.shop.orders` o, UNNEST(o.items) JOIN orders ON true", zone="Asia/Tokyo"
    )
    assert (orders["total"].sum(), orders["items"][0]) == (20.5, [{"sku": "a1"}])
    assert orders["placed"][0].isoformat() == "2026-03-01T19:00:00+09:00"
    sent = bigquery.jobs[0]["configuration"]["query"]
    assert (sent["maximumBytesBilled"], sent["defaultDataset"]["datasetId"]) == ("10000000000", "shop")
    assert sent["connectionProperties"] == [{"key": "time_zone", "value": "Asia/Tokyo"}]


async def test_an_account_that_comes_to_write_is_refused(declare, bigquery):
    databases = declare(URL)
    await databases.check("shop")
    bigquery.permissions.append("bigquery.tables.updateData")
    for use in (databases.check, lambda name: databases.query(name, "SELECT 1")):
        with pytest.raises(Unavailable, match=r"(?s)more than read shop \(bigquery.tables.updateData\).*Data Viewer"):
            await use("shop")
    assert not bigquery.jobs


async def test_a_query_that_would_cost_too_much_never_runs(declare, bigquery):
    with pytest.raises(QueryError, match="would scan 1,000 bytes, and the cap is 999"):
        await declare(URL, max_bytes_billed=999).query("shop", "SELECT * FROM orders")
    assert not bigquery.jobs


async def test_writes_and_other_tables_are_refused(declare):
    reaches = [
        "SELECT * FROM shop.salaries",
        "SELECT * FROM orders AS shop, shop.salaries",
        "SELECT * FROM `other.shop.orders`",
        "SELECT * FROM `shop.*`",
        "SELECT * FROM `region-us`.INFORMATION_SCHEMA.JOBS",
        "SELECT * FROM EXTERNAL_QUERY('c', 'SELECT 1')",
        "SELECT shop.peek()",
        "SELECT `shop.peek`()",
    ]
    assert await accepted(declare(URL, tables=["orders"]), WRITES["all"] + reaches, Refused) == []


@pytest.mark.usefixtures("no_parser")
async def test_without_the_parser_the_dry_run_refuses_a_write(declare, bigquery):
    with pytest.raises(Refused):
        await declare(URL).query("shop", "DELETE FROM orders WHERE true")
    assert not bigquery.jobs


async def test_cancelling_the_task_cancels_the_job(declare, bigquery):
    bigquery.finishes, databases = False, declare(URL)
    task = asyncio.create_task(databases.query("shop", "SELECT * FROM orders"))
    await bigquery.started.wait()
    task.cancel()
    await bigquery.cancelled.wait()
    await databases.close()
