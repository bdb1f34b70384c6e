"""Trying each part of an installation for real, for `setup` and `doctor`.

A check returns what it established, or raises a `CrewError` that names the setting and the fix.
"""

import os
import sqlite3
import tempfile
from difflib import get_close_matches

import sqlalchemy as sa
from langchain_core.messages import HumanMessage, SystemMessage

from agents import clients
from agents.errors import CrewError, ModelError, TeamError
from agents.models.failures import Unexplained
from agents.settings import SettingsError, reveal
from agents.text import shorten
from agents.tools.mcp import Servers
from bot.admin import env_file
from bot.settings import Settings
from bot.storage.checkpoints import sqlite_saver
from bot.storage.database import Database, StorageError

TOOL_REQUEST = (
    SystemMessage("You are the coder. Never work a figure out yourself: call run_python."),
    HumanMessage("<question>\nWhat's the square root of 42?\n</question>"),
)
TOOL = {
    "type": "function",
    "function": {
        "name": "run_python",
        "description": "Run Python code.",
        "parameters": {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
    },
}
TOOL_TRIES = 2  # A small model that can call tools still answers in words now and then.
PATIENCE_SECONDS = 5  # A check reports a rate limit or an outage, where a turn would wait it out.
SAID_CHARS = 400
CHART = "import matplotlib.pyplot as plt\nplt.plot([1, 2], [3, 4])"
LIKENESS = 0.85  # DISCORD_BOT_TOKEN is this like DISCORD_TOKEN; SLACK_USER_TOKEN is not so like SLACK_APP_TOKEN.


class NoToolCall(ModelError):
    """The model answers, but did not call the tool that it was told to."""


async def spelling(settings: Settings) -> str:
    """A misspelt name would otherwise be ignored in silence."""
    known = {name.upper() for name in Settings.model_fields}
    unset = sorted(known - {name.upper() for name in settings.model_fields_set})
    given = {*env_file.read(), *(name for name in os.environ if name.startswith("THREADCREW_"))}
    _raise_any(
        [
            f"{name} is not a setting, so it has no effect. Rename it to {close[0]}, or remove it."
            for name in sorted(given - known)
            if (close := get_close_matches(name, unset, 1, LIKENESS))
        ]
    )
    return f"{len(settings.model_fields_set)} set, all well formed"


async def teams(settings: Settings) -> str:
    if settings.threadcrew_teams_dir and not settings.threadcrew_teams_dir.is_dir():
        raise SettingsError(
            f"THREADCREW_TEAMS_DIR: there is no folder {settings.teams_dir}. Create it, or correct this."
        )
    plugins, catalog = clients.load_extensions(settings)
    problems = []
    for name in catalog.names():
        try:
            grants = [grant for agent in catalog.load(name).everyone() for grant in agent.tools]
            problems += [f"{name}.toml: there is no tool {grant}." for grant in grants if plugins.lacks(grant)]
        except TeamError as error:
            problems.append(str(error))
    try:
        catalog.resolve(settings.threadcrew_team)
    except TeamError as error:
        problems.append(f"THREADCREW_TEAM: {error}")
    _raise_any(problems)
    return f"{len(catalog.names())} team files load"


async def own_tools(settings: Settings) -> str:
    """Imports the tools folder, as `run` does."""
    if not settings.tools_dir.is_dir():
        raise SettingsError(
            f"THREADCREW_TOOLS_DIR: there is no folder {settings.tools_dir}. Create it, or correct this."
        )
    plugins, _ = clients.load_extensions(settings)
    _raise_any(list(plugins.problems.values()))
    return f"every file in {settings.tools_dir} loads ({len(plugins.names)})"


async def database(settings: Settings) -> str:
    """Opens it as `run` does, which creates or upgrades it."""
    folder, url = settings.threadcrew_data_dir, reveal(settings.threadcrew_database_url)
    db = await Database.open(folder, url)
    try:
        await db.run(lambda db: db.execute(sa.text("UPDATE alembic_version SET version_num = version_num")).close())
        if url:
            from bot.storage.postgres import postgres_saver
        async with postgres_saver(url, db) if url else sqlite_saver(folder):
            pass
    except sqlite3.Error as error:
        raise StorageError(
            f"The checkpoints cannot be opened: {error}. Check THREADCREW_DATA_DIR ({folder})."
        ) from None
    finally:
        await db.close()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise StorageError(f"{folder} cannot be written: {error.strerror}. Check THREADCREW_DATA_DIR.") from None
    return f"{'Postgres' if url else f'SQLite in {folder}'} opens and takes a write"


async def sandbox(settings: Settings) -> str:
    box = clients.make_sandbox(settings)
    try:
        if problem := await box.problem():
            raise CrewError(problem)
        outcome = await box.run(CHART)
    finally:
        await box.close()
    if not outcome.files:
        raise CrewError(
            f"Confined code could not draw a chart. {outcome.error} "
            "Check THREADCREW_CODE_SECONDS and THREADCREW_CODE_MEMORY_MB."
        )
    return "its guards held in the self-test, and confined code drew a chart"


async def model(settings: Settings, name: str | None = None) -> str:
    """The default model, unless another is named."""
    name = name or clients.model_names(settings)[0]
    models = clients.make_models(settings.model_copy(update={"threadcrew_fallback_model": None}))
    try:
        for _ in range(TOOL_TRIES):
            completion = await models.complete(name, TOOL_REQUEST, [TOOL], max_chars=2_000, patience=PATIENCE_SECONDS)
            if completion.message.tool_calls:
                notes = [f"it refused the {option}, so none is sent" for option in models.refused_options(name)]
                if completion.usage.cost is None:
                    notes.append("its price is unknown, and THREADCREW_PRICES can give it")
                return "; ".join([f"{name} made a tool call", *notes])
    except Unexplained as error:  # The prompt was ours, so the service's words give nothing away.
        raise ModelError(f"{error.summary} It said: {shorten(' '.join(error.said.split()), SAID_CHARS)}") from None
    finally:
        await models.close()
    raise NoToolCall(
        f"The model {name} answered without calling the tool that it was told to, so a team would hardly work. "
        "Set THREADCREW_MODEL to one that calls tools, or turn on tool calling in the model server."
    )


async def search(settings: Settings) -> str:
    web = clients.make_web(settings)
    try:
        hits = await web.search("capital of France", workspace="")
    finally:
        await web.close()
    return f"a {'' if settings.tavily_api_key else 'keyless '}search was answered (results: {len(hits)})"


async def mcp_server(settings: Settings, name: str) -> str:
    servers = Servers.load(settings.mcp_file)
    try:
        return f"{name} listed its tools ({len(await servers.tools(name))})"
    finally:
        await servers.close()


async def slack(settings: Settings, *, whole: bool = True) -> str:
    """Short of `whole`, only the tokens that are set so far."""
    from bot.slack.checks import check, transport_problems

    _raise_any(await check(settings) + (transport_problems(settings) if whole else []))
    if settings.slack_app_token:
        return "both tokens are accepted, and no scope is reported missing"
    found = "the bot token is accepted, and no scope is reported missing"
    return found + ("; only an event from Slack can prove SLACK_SIGNING_SECRET" if whole else "")


async def discord(settings: Settings) -> str:
    from bot.discord.checks import check

    _raise_any(await check(settings))
    return "the token is accepted, and the gateway grants the Message Content intent"


def _raise_any(problems: list[str]) -> None:
    if problems:
        raise CrewError("\n".join(dict.fromkeys(problems)))
