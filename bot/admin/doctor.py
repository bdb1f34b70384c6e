"""`threadcrew doctor`: every check at once, reported in order."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Literal

from langsmith.utils import tracing_is_enabled

from agents.clients import model_names
from agents.errors import CrewError
from agents.settings import SettingsError
from agents.tools.mcp import Servers
from bot.admin import checks, databases, env_file
from bot.admin.errors import describe
from bot.core import logs
from bot.settings import Settings

Verdict = Literal["ok", "FAIL", "skip"]
Check = Callable[[Settings], Awaitable[str]]
Plan = Iterator[tuple[str, Check | CrewError | str]]  # A part with its check, its failure, or why it has no check.

PART_WIDTH = 8


async def examine() -> bool:
    """Prints a line for each part, and tells whether none failed."""
    try:
        env_file.load()
        settings = Settings.load()
    except (SettingsError, OSError) as error:
        _report("FAIL", "Settings", describe(error))
        print("\nNothing else can be checked until that is corrected.")
        return False
    logs.configure(settings, quiet=True)
    failures = 0
    async with asyncio.TaskGroup() as group:
        for part, finding in [(part, group.create_task(_find(check, settings))) for part, check in _plan(settings)]:
            verdict, words = await finding
            _report(verdict, part, logs.redact(words, settings.secrets))
            failures += verdict == "FAIL"
    print(f"\n{failures} failed." if failures else "\nNothing failed.")
    return not failures


def _plan(settings: Settings) -> Plan:
    yield "Settings", checks.spelling
    yield "Teams", checks.teams
    yield "Database", checks.database
    yield "Sandbox", checks.sandbox
    yield "Model", checks.model
    if settings.has_model:
        default, *others = model_names(settings)
        for name in dict.fromkeys([*others, settings.threadcrew_fallback_model or default]):
            if name != default:
                yield "Model", partial(checks.model, name=name)
    searches = settings.tavily_api_key or settings.threadcrew_keyless_search
    yield "Search", checks.search if searches else "off; TAVILY_API_KEY or THREADCREW_KEYLESS_SEARCH turns it on"
    if settings.threadcrew_tools_dir or settings.tools_dir.is_dir():
        yield "Tools", checks.own_tools
    yield from _mcp_plan(settings)
    yield from _sql_plan(settings)
    slack = settings.has_slack or settings.slack_signing_secret
    yield "Slack", checks.slack if slack else "off; SLACK_BOT_TOKEN and SLACK_APP_TOKEN turn it on"
    yield "Discord", checks.discord if settings.discord_token else "off; DISCORD_TOKEN turns it on"
    if tracing_is_enabled():
        yield "Tracing", "on, so prompts and answers go to LangSmith; its key was not checked"


def _mcp_plan(settings: Settings) -> Plan:
    try:
        if settings.threadcrew_mcp_file and not settings.mcp_file.exists():
            raise SettingsError(
                f"THREADCREW_MCP_FILE: there is no file {settings.mcp_file}. Write it, or correct this."
            )
        for name in Servers.load(settings.mcp_file).names:
            yield "MCP", partial(checks.mcp_server, name=name)
    except CrewError as error:
        yield "MCP", error


def _sql_plan(settings: Settings) -> Plan:
    try:
        for name in databases.declared(settings):
            yield "SQL", partial(databases.check, name=name)
    except CrewError as error:
        yield "SQL", error


async def _find(check: Check | CrewError | str, settings: Settings) -> tuple[Verdict, str]:
    if isinstance(check, str):
        return "skip", check
    if isinstance(check, CrewError):
        return "FAIL", str(check)
    try:
        return "ok", await check(settings)
    except Exception as error:
        return "FAIL", describe(error)


def _report(verdict: Verdict, part: str, words: str) -> None:
    head = f"{verdict:<4}  {part:<{PART_WIDTH}}  "
    print(head + words.replace("\n", "\n" + " " * len(head)), flush=True)
