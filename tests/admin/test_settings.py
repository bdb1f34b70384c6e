import os
import random
import re
import stat
from pathlib import Path

import pytest
import sqlalchemy as sa

from agents.settings import SettingsError, reveal
from bot.admin import env_file
from bot.admin.reference import SECTIONS, reference
from bot.settings import Settings
from tests.world import ROOT


def loaded(env, text):
    env.write_bytes(text.encode())
    env_file.load()
    return Settings.load()


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("OPENAI_API_KEY=sk-1\r\n", "sk-1"),
        ("\ufeff  export openai_api_key = sk-1  # mine", "sk-1"),
        ('OPENAI_API_KEY=" sk-1 "', "sk-1"),
        ("OPENAI_API_KEY=“sk-1”\u00a0", "sk-1"),
        ("OPENAI_API_KEY=", None),
        ("OPENAI_API_KEY=a#b$c$$d", "a#b$c$$d"),
        ("OPENAI_API_KEY=a${not_set}b", "a${not_set}b"),
        ("OPENAI_API_KEY=ends-in'", "ends-in'"),
        ("PART=1\nOPENAI_API_KEY=sk-${PART}", "sk-1"),
        ("PART=1\nOPENAI_API_KEY='a #b ${PART}'", "a #b ${PART}"),
    ],
)
def test_a_key_is_read_as_it_was_meant(env, line, key):
    assert reveal(loaded(env, line).openai_api_key) == key


def test_addresses_lists_and_folders_are_read_as_people_type_them(env, tmp_path):
    os.environ |= {"HOME": str(tmp_path), "TAVILY_BASE_URL": ' "http://search.example/" \r'}
    settings = loaded(
        env,
        "OPENAI_BASE_URL=http://model.example/v1/chat/completions/\nTHREADCREW_ADMINS=[\"U1\", 'U2']\n"
        'THREADCREW_MODELS=a:7b, b/c d\nTHREADCREW_TEAMS_DIR=$HOME/my teams/\nTHREADCREW_KEYLESS_SEARCH="Yes"',
    )
    assert (settings.openai_base_url, settings.tavily_base_url) == ("http://model.example/v1", "http://search.example")
    assert (settings.threadcrew_admins, settings.threadcrew_models) == (("U1", "U2"), ("a:7b", "b/c", "d"))
    assert settings.teams_dir == tmp_path / "my teams"
    assert settings.threadcrew_keyless_search


@pytest.mark.parametrize(("typed", "meant"), [("a/b?c@ #d$e%",) * 2, ("a%40b", "a@b")])
def test_both_database_drivers_get_the_whole_password(env, typed, meant):
    libpq = pytest.importorskip("psycopg.conninfo")
    settings = loaded(env, f"THREADCREW_DATABASE_URL='postgresql://me:{typed}@db:5432/crew?application_name=a@b'")
    url = reveal(settings.threadcrew_database_url)
    assert sa.make_url(url).password == libpq.conninfo_to_dict(url)["password"] == meant


def test_the_environment_wins_unless_it_is_empty_and_libraries_see_the_file(env):
    os.environ |= {"THREADCREW_MODEL": "outer", "THREADCREW_TEAM": ""}
    settings = loaded(env, "threadcrew_model=inner\nTHREADCREW_TEAM=solo\nLANGSMITH_PROJECT=crew")
    assert (settings.threadcrew_model, settings.threadcrew_team) == ("outer", "solo")
    assert os.environ["LANGSMITH_PROJECT"] == "crew"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('A=1\n\nOPENAI_API_KEY="hunter2', ".env, line 3"),
        ("OPENAI_API_KEY=\nhunter2", ".env, line 2"),
        ("OPENAI_API_KEY: hunter2", ".env, line 1"),
        ("OPENAI_BASE_URL=localhost:11434", "OPENAI_BASE_URL: must be a full address"),
        ("OPENAI_BASE_URL=http://host:hunter2/v1", "OPENAI_BASE_URL: must be a full address"),
        ("THREADCREW_CODE_SECONDS=60s", "THREADCREW_CODE_SECONDS: must be a number"),
        ("THREADCREW_CODE_SECONDS=inf", "THREADCREW_CODE_SECONDS: must be a finite number"),
        ("THREADCREW_TIMEZONE=Mars", "THREADCREW_TIMEZONE: must be a time zone's name"),
        ("THREADCREW_TIMEZONE=Europe", "THREADCREW_TIMEZONE: must be a time zone's name"),
        ("THREADCREW_ENCODINGS=utf-8, ansi1252", "THREADCREW_ENCODINGS: unknown encoding: ansi1252"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_quoted(env, text, words):
    with pytest.raises(SettingsError, match=re.escape(words)) as error:
        loaded(env, text)
    assert "hunter2" not in str(error.value)


def test_writing_keeps_what_is_there_and_closes_the_file_to_others(env):
    real = Path("real.env")
    real.write_bytes(b'# Mine\r\nA=1\r\n\r\nexport b="old"\r\nC=gone\r\nD=\r\nB=older\r\nOTHER="two\r\nlines" # note')
    real.chmod(0o644)
    env.symlink_to(real)
    env_file.write({"A": "1", "B": "new", "C": "", "D": "filled", "E": "new", "F": ""})
    assert real.read_text() == (
        '# Mine\nA=1\n\n# export b="old"\nB=new\n# C=gone\nC=\nD=filled\n# B=older\nOTHER="two\nlines" # note\nE=new\n'
    )
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    assert env.is_symlink()


def test_whatever_is_written_is_read_back(env):
    chance, expected = random.Random(7), {}
    for _ in range(100):
        value = "".join(chance.choices([*"a1 #$'\"\\=é\t", "${A}", "${PATH}"], k=chance.randrange(8)))
        env_file.write(change := {chance.choice("ABC"): value})
        expected = {name: value for name, value in (expected | change).items() if value}
        assert {name: value for name, value in env_file.read().items() if value} == expected


def test_the_example_names_real_settings_and_sets_none(env):
    env.write_bytes((ROOT / ".env.example").read_bytes())
    assert {name.lower() for name in env_file.read()} <= Settings.model_fields.keys()
    assert set(env_file.read().values()) == {""}


def test_the_reference_is_current():
    assert SECTIONS.keys() <= Settings.model_fields.keys()
    page = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    assert page == reference() + "\n", "Run: python -m bot.admin.reference > docs/settings.md"
