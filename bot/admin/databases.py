"""The company's databases, for `setup` and `doctor`."""

import re
from pathlib import Path, PurePosixPath

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from agents.clients import load_databases
from agents.databases import Databases, add_database
from agents.errors import CrewError
from agents.settings import SettingsError
from bot.admin.prompts import ask, confirm, refuse
from bot.settings import Settings

FILE_URL = re.compile(r"((?:sqlite|duckdb):///)(.+)")


def declared(settings: Settings) -> list[str]:
    if settings.threadcrew_databases_file and not settings.databases_file.exists():
        raise SettingsError(
            f"THREADCREW_DATABASES_FILE: there is no file {settings.databases_file}. Write it, or correct this."
        )
    return list(load_databases(settings).names)


async def check(settings: Settings, name: str) -> str:
    async with load_databases(settings) as databases:
        return f"{name}: {await databases.check(name)}"


async def connect(settings: Settings) -> None:
    """The last step of `setup`, so that piped answers which end before it skip it."""
    question = "\nConnect a database, for the team to query?"
    while confirm(question, optional=True) and await _add(settings):
        question = "\nConnect another database?"


async def _add(settings: Settings) -> bool:
    print("Give the URL of a login that can only read, such as postgresql://reader:PASSWORD@host/shop,")
    print("mysql://reader:PASSWORD@host/shop, sqlite:///shop.db or duckdb:///shop.duckdb.")
    while url := _from_here(ask("Its URL [Enter skips]", secret=True)):
        default = _name_in(url)
        name = ask(f"Its name in chat [{default}]", optional=True) or default
        print("Checking…", flush=True)
        try:
            async with Databases.draft(settings.databases_file, name, url, settings.own_files) as draft:
                print(f"✓ {await draft.check(name)}")
        except CrewError as error:
            refuse(str(error))
            continue
        description = ask("What it is for, in a sentence for the model [Enter skips]", optional=True)
        add_database(settings.databases_file, name, url, description)
        print(f"Saved in {settings.databases_file}. The terminal has it now, and the bot from its next start.")
        print(f"An admin gives it to a channel by typing there: /crew set databases {name}")
        return True
    return False


def _from_here(url: str) -> str:
    """A path typed at the prompt starts from the working folder. In the file it would start from the file's."""
    parts = FILE_URL.fullmatch(url)
    return f"{parts[1]}{Path(parts[2]).expanduser().absolute()}" if parts and "${" not in url else url


def _name_in(url: str) -> str:
    try:
        database = make_url(url).database or ""
    except (ArgumentError, ValueError):
        database = ""
    # With an unescaped @, part of the password would be taken for the database.
    return re.sub(r"[^A-Za-z0-9_-]", "", PurePosixPath("" if "@" in database else database).stem)[:32] or "data"
