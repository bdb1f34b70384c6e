import re
import sys
from pathlib import Path

import pytest

from agents.errors import CrewError
from agents.tools.mcp import ServerError, Servers
from agents.tools.mcp.config import read_config
from agents.tools.mcp.remote import portable
from tests.fakes.model_requests import read_request


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "mcp.toml").write_text(text, encoding=encoding)
        return read_config(tmp_path / "mcp.toml")

    return read


def test_no_file_means_no_servers(tmp_path):
    assert not Servers.load(tmp_path / "mcp.toml").names


def test_the_example_in_the_docs_is_valid(read, monkeypatch):
    example = re.search(r"```toml\n(.*?)```", (Path(__file__).parents[2] / "docs/mcp.md").read_text("utf-8"), re.S)[1]
    for name in re.findall(r"\$\{(\w+)\}", example):
        monkeypatch.setenv(name, "value")
    assert list(read(example.replace("\n", "\r\n"), "utf-8-sig").servers) == ["warehouse", "tickets"]


def test_variables_come_from_the_environment(read, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "a password")
    monkeypatch.setenv("DB_USER", "analyst")
    config = read(
        '[servers.db]\ncommand = "db"\n'
        'env = { DSN = "${DB_USER}:${DB_PASSWORD}", KEPT = "$${DB_USER} $5", PORT = 5432, READ_ONLY = true }'
    )
    expected = {"DSN": "analyst:a password", "KEPT": "${DB_USER} $5", "PORT": "5432", "READ_ONLY": "true"}
    assert config.servers["db"].env == expected
    assert "a password" not in repr(config)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[servers.db", "not valid TOML"),
        ('[db]\ncommand = "x"', r"db: not expected here.*\[servers.warehouse\]"),
        ('[servers]\ncommand = "x"', "servers.command: must be a table"),
        ('[servers."a.b"]\ncommand = "x"', "servers.a.b: a name is"),
        ("[servers.db]", "servers.db: needs either `command`"),
        ('[servers.db]\ncommand = "x"\nurl = "https://db.example"', "not both"),
        ('[servers.db]\ncomand = "x"', "servers.db.comand: no such field. Use command"),
        ('[servers.db]\ncommand = "x"\nsafe = "query"', "servers.db.safe: must be a list"),
        ('[servers.db]\ncommand = "x"\ntimeout = 0', "servers.db.timeout: .*greater than 0"),
        ('[servers.db]\ncommand = "x"\nenv.KEY = "${NOT_SET_ANYWHERE}"', "env.KEY: the variable NOT_SET_ANYWHERE"),
        ('[servers.db]\nurl = "db.example/hunter2"', "servers.db.url: must be a full address"),
        ('[servers.db]\nurl = "https://db.example"\nenv.KEY = "hunter2"', "`env` has no effect beside `url`"),
        ('[servers.db]\nurl = "https://db.example"\nheaders.Key = "hunter2…"', "servers.db.headers: must be plain"),
    ],
)
def test_a_mistake_names_the_file_and_field_but_no_value(read, text, named):
    with pytest.raises(CrewError, match=rf"mcp\.toml.*{named}") as raised:
        read(text)
    assert "hunter2" not in str(raised.value)


async def test_a_missing_extra_gives_the_install_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(ServerError, match=r"db needs the mcp extra.*pip install .*\[mcp\]"):
        await Servers(read('[servers.db]\ncommand = "x"')).tools("db")


def test_schemas_that_openai_would_refuse_are_made_acceptable():
    schema = portable(
        {"anyOf": [{"properties": {"ids": {"type": "array"}}}], "properties": {"type": {"type": "string"}}}
    )
    assert list(schema["properties"]) == ["ids", "type"]
    body = {"model": "m", "input": "Hi", "tools": [{"name": "query", "parameters": schema}]}
    assert read_request("responses", body).tools == ["query"]
