import subprocess
import sys

import pytest

from agents.databases import Databases, Unavailable, add_database
from agents.databases.config import parse_config
from agents.errors import CrewError
from tests.databases.conftest import on


@pytest.fixture
def path(tmp_path):
    return tmp_path / "databases.toml"


async def test_no_file_means_no_databases(path):
    databases = Databases.load(path)
    assert not databases.names and (await databases.describe([], "anything", 1000)).text == ""
    with pytest.raises(Unavailable, match="No database is named shop"):
        await databases.query("shop", "SELECT 1")


def test_loading_imports_no_driver_or_parser(path):
    add_database(path, "shop", "postgresql://reader@127.0.0.1/shop")
    code = (
        "import sys, pathlib, agents.databases as d; d.Databases.load(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert not {"sqlglot", "pyarrow", "pandas", "psycopg", "pymysql", "duckdb"} & set(modules)


def test_variables_are_filled_in_and_a_password_may_hold_any_character(path, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "p@ss/w:rd%41#?")
    monkeypatch.setenv("CRM_URL", "mariadb+pymysql://crm:other%40secret@db/crm?ssl_key_password=third-secret")
    text = '[databases.shop]\nurl = " postgres://me:${SHOP_PASSWORD}@db/shop "\n[databases.crm]\nurl = "${CRM_URL}"'
    config = parse_config(text, path)
    shop, crm = (declared.url for declared in config.databases.values())
    assert (shop.password, shop.host, crm.drivername) == ("p@ss/w:rd%41#?", "db", "mysql")
    assert {"p@ss/w:rd%41#?", "other@secret", "other%40secret", "third-secret"} <= set(config.secrets)
    assert "secret" not in repr(config)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("", r"url: is missing"),
        ('url = "${NOT_SET_ANYWHERE}"', "url: the variable NOT_SET_ANYWHERE is not set"),
        ('url = "host=db password=hunter2-secret"', "url: must be a URL"),
        ('url = "postgresql://me:hunter2-secret/shop"', "url: must be a URL"),
        ('url = "oracle://me:hunter2-secret@db/x"', "url: must begin with one of sqlite://"),
        ('url = "postgresql://me:a@hunter2-secret@db/x"', "url: .*write @ as %40"),
        ('url = "postgresql://me:a@hunter2?secret@db/x"', "url: .*write @ as %40"),
        ('url = "postgresql://me:a@hunter2/b?c=d@db/x"', "url: .*write @ as %40"),
        ('url = "mysql://me:hunter2-secret@db"', "url: must end with the database's name"),
        ('url = "sqlite://shop.db"', "url: must name a file"),
        ('url = "sqlite:///shop.db?mode=rw"', "url: must name a file and no options"),
        ("url = 5", "url: must be text"),
        ('url = "sqlite:///a"\ntables = []', "tables: is empty"),
        ('url = "sqlite:///a"\ntables = "orders"', "tables: must be a list"),
        ('url = "sqlite:///a"\ntable = ["orders"]', "table: no such field. Use tables"),
        ('url = "sqlite:///a"\nmax_rows = 0', "max_rows: .*greater than 0"),
    ],
)
def test_an_error_names_the_file_and_field_and_no_secret(path, fields, message):
    path.write_text(f"[databases.shop]\n{fields}")
    with pytest.raises(CrewError, match=rf"databases\.toml: databases\.shop\.{message}") as failure:
        Databases.load(path)
    assert "hunter2" not in str(failure.value)


def test_adding_keeps_what_was_there_and_closes_the_file_to_others(path):
    path.write_text(before := '# Ours.\n[databases.crm]\nurl = "sqlite:///crm.db" # Copied nightly.')
    add_database(path, "shop", "sqlite:///shop.db", 'Says "hi"\n[databases.x] \\ 🛒')
    assert path.read_text().startswith(before) and path.stat().st_mode & 0o777 == 0o600
    assert Databases.load(path).descriptions == {"crm": "", "shop": 'Says "hi"\n[databases.x] \\ 🛒'}


@pytest.mark.parametrize(("name", "url"), [("crm", "sqlite:///b"), ("a.b", "sqlite:///b"), ("shop", "nonsense")])
def test_a_bad_addition_changes_nothing(path, name, url):
    add_database(path, "crm", "sqlite:///crm.db")
    before = path.read_text()
    with pytest.raises(CrewError, match=name):
        add_database(path, name, url)
    assert path.read_text() == before


@on("sqlite")
async def test_a_url_can_be_checked_before_it_is_saved(shop, path):
    draft = Databases.draft(path, "shop", shop.url)
    assert (await draft.check("shop")).endswith(", 4 tables, read-only") and not path.exists()
    await draft.close()
