"""The `threadcrew` command. Each subcommand imports what it needs, so that `--help` is instant."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from agents.errors import CrewError

if TYPE_CHECKING:
    from bot.settings import Settings

app = App(
    name="threadcrew",
    help="A team of agents that researches, computes and charts in Slack and Discord threads.",
    default_parameter=Parameter(negative=()),
)


@app.command
async def run() -> int:
    """Start the bot on every platform that has tokens; with none, chat in the terminal."""
    settings = await _settings(serving=True)
    if not settings.has_chat:
        print("No Slack or Discord token is set, so this is a terminal chat.", file=sys.stderr)
        return await chat()
    from bot.app import serve_until_signalled

    await serve_until_signalled(settings)
    return 0


@app.command
async def ask(
    question: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    file: list[Path] | None = None,
    team: str | None = None,
    thread: str | None = None,
    json: bool = False,
) -> int:
    """Ask one question.

    Parameters
    ----------
    question
        The question, or a word such as "show work".
    file
        A file to attach. May be repeated.
    team
        The team that answers, from now on in this thread.
    thread
        A name under which the conversation goes on.
    json
        Print the answer, its files and its cost as JSON.
    """
    settings = await _settings()
    from bot.terminal import conversation

    return await conversation.ask(settings, question, file or (), team, thread, json)


@app.command
async def chat(*, team: str | None = None, thread: str | None = None) -> int:
    """Talk in the terminal. Also takes piped lines.

    Parameters
    ----------
    team
        The team that answers, from now on in this thread.
    thread
        A name under which the conversation goes on.
    """
    settings = await _settings()
    from bot.terminal import conversation

    return await conversation.chat(settings, team, thread)


async def _settings(*, serving: bool = False) -> "Settings":
    from bot.ops import logs
    from bot.settings import load_settings

    settings = load_settings()
    settings.require_model()
    logs.configure(settings, quiet=not (serving and settings.has_chat))
    return settings


def main() -> None:
    try:
        app()
    except CrewError as error:
        sys.exit(str(error))
