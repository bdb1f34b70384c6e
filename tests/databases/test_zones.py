import datetime as dt
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from tests.databases.conftest import frame, on

EAST, WEST = "Pacific/Tongatapu", "Pacific/Pago_Pago"  # 24 hours apart, so one never has the server's date.
EVENTS = {
    "postgres": "CREATE TABLE events (zoned TIMESTAMPTZ, naive TIMESTAMP)",
    "duckdb": "CREATE TABLE events (zoned TIMESTAMPTZ, naive TIMESTAMP)",
    "mysql": "CREATE TABLE events (zoned TIMESTAMP NULL, naive DATETIME)",
}


@on(*EVENTS)
async def test_the_clock_and_the_days_are_those_of_the_code(shop, declare):
    utc = "SET time_zone = '+00:00'" if shop.engine == "mysql" else "SET TIME ZONE 'UTC'"
    shop.run(f"{EVENTS[shop.engine]};\n{utc};\nINSERT INTO events VALUES ('2026-03-01 20:00', '2026-03-01 20:00')")
    databases = declare(shop.url)
    sql = "SELECT current_date AS today, CAST(zoned AS DATE) AS day, zoned, naive FROM events"
    for zone, day, hour in ((EAST, 2, 9), (WEST, 1, 9)):
        before = dt.datetime.now(ZoneInfo(zone)).date()
        row = (await frame(databases, sql, zone=zone)).iloc[0]
        assert before <= row["today"].date() <= dt.datetime.now(ZoneInfo(zone)).date()
        assert (row["day"].day, row["zoned"].day, row["zoned"].hour, row["naive"].hour) == (day, day, hour, 20)

    async def query(condition, zone=EAST):
        return await databases.query("shop", f"SELECT 1 FROM events WHERE {condition}", zone=zone)

    assert "naive has no time zone" in (await query("naive > now() AND zoned < now()")).warnings[0]
    converted = "CONVERT_TZ(naive, '+00:00', '+13:00')" if shop.engine == "mysql" else "naive AT TIME ZONE 'UTC'"
    for condition in ("zoned > now()", "naive > current_date", "naive > CAST(now() AS DATE)", f"{converted} > now()"):
        assert not (await query(condition)).warnings
    if shop.engine == "mysql":
        ((unknown,),) = shop.run("SELECT CONVERT_TZ(NOW(), '+00:00', 'Europe/Berlin') IS NULL")
        assert ("fixed offset" in (await query("zoned > now()", "Europe/Berlin")).caveat) == unknown

    shop.run("INSERT INTO events (naive) VALUES (now())")
    for zone in (EAST, WEST):
        recent = await query("naive BETWEEN now() - INTERVAL '1' HOUR AND now()", zone)
        assert (recent.rows, recent.warnings) == (1, ())


@on("sqlite")
@pytest.mark.parametrize("clock", ["current_date", "date('now', '-1 day')", "date()"])
async def test_sqlites_clock_is_pointed_out_while_its_date_is_not_the_codes(shop, declare, monkeypatch, clock):
    noon = dt.datetime(2026, 3, 1, 12, tzinfo=dt.UTC)
    monkeypatch.setattr("agents.databases.zones.datetime", SimpleNamespace(now=noon.astimezone))
    databases, sql = declare(shop.url), "SELECT * FROM orders WHERE placed < "
    assert "clock is in UTC" in (await databases.query("shop", sql + clock, zone=EAST)).warnings[0]
    assert not (await databases.query("shop", sql + clock, zone=WEST)).warnings
    assert not (await databases.query("shop", sql + "'2026-03-05'", zone=EAST)).warnings
