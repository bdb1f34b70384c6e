import json
import os
import stat

import pytest

from agents.errors import CrewError
from bot.settings import Settings
from bot.storage import backup
from bot.storage.database import Database
from tests.admin.test_doctor import findings
from tests.databases.conftest import PASSWORD, open_shop
from tests.fakes import script, shop

BEFORE = ("", "", "n", "n", "y")  # Skips the model, search, Slack and Discord.


async def test_setup_refuses_an_owner_and_saves_a_reader_that_the_doctor_passes(fakes, threadcrew, tmp_path):
    with open_shop("postgres", tmp_path) as postgres:
        answers = [*BEFORE, postgres.owner_url, "", postgres.url, "shop", "The web shop", "n"]
        setup = await threadcrew("setup", answers=answers, terminal=True)
        assert threadcrew.keyboard.hidden == [postgres.owner_url, postgres.url]
        doctor = await threadcrew("doctor")
    assert "CREATE ROLE threadcrew_reader" in setup.out and "/crew set databases shop" in setup.out
    assert "shop: PostgreSQL" in findings(doctor, "ok")["SQL"]
    assert PASSWORD not in f"{setup}{doctor}"
    assert stat.S_IMODE((fakes.data / "databases.toml").stat().st_mode) == 0o600


async def test_the_terminal_and_eval_have_every_database_and_a_backup_has_the_file(fakes, threadcrew, tmp_path):
    shop.declare(tmp_path / "here")
    await threadcrew("setup", answers=[*BEFORE, "sqlite:///here/shop.db"])
    os.environ |= fakes.model.env
    assert f"{shop.SINCE_MARCH} signups" in (await threadcrew("ask", script.SIGNUPS)).out
    assert "has every database: shop" in (await threadcrew("chat", answers=["/crew set databases none"])).out
    (tmp_path / "cases.jsonl").write_text(json.dumps({"question": script.SIGNUPS, "expect": shop.SINCE_MARCH}))
    assert json.loads((await threadcrew("eval", "cases.jsonl", "--json")).out)["teams"][0]["right"] == 1
    await threadcrew("backup", "copy")
    assert "here/shop.db" in (tmp_path / "copy" / "databases.toml").read_text()


async def test_the_doctor_names_each_database_that_fails(fakes, threadcrew):
    shop.declare(fakes.data)
    with (fakes.data / "databases.toml").open("a") as file:
        file.write("[databases.lost]\nurl = 'sqlite:///lost.db'\n[databases.ours]\nurl = 'sqlite:///checkpoints.db'")
    (fakes.data / "checkpoints.db").touch()
    result = await threadcrew("doctor")
    assert "shop: SQLite" in findings(result, "ok")["SQL"]
    assert all(words in findings(result, "FAIL")["SQL"] for words in ("lost cannot be used", "the bot's own"))
    assert [file.name for file in Settings().own_files] == list(backup.DATABASES)
    os.environ["THREADCREW_DATABASES_FILE"] = "none.toml"
    assert "THREADCREW_DATABASES_FILE" in findings(await threadcrew("doctor"), "FAIL")["SQL"]


async def test_the_bots_own_postgres_is_refused_whatever_the_login(fakes, threadcrew, tmp_path):
    with open_shop("postgres", tmp_path) as postgres:
        await (await Database.open(tmp_path, postgres.owner_url)).close()
        with pytest.raises(CrewError, match="the bot's own"):
            await threadcrew("setup", answers=[*BEFORE, postgres.url, "ours"])
    assert not (fakes.data / "databases.toml").exists()
