"""The `threadcrew` command. Each subcommand imports what it needs, so that `--help` is instant."""

import gc
import os
import sys
from contextlib import redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

if TYPE_CHECKING:
    from bot.settings import Settings

BUNDLED_EXAM = "share/threadcrew/exam/cases.jsonl"  # Where pyproject.toml has it installed.
YOUNG_OBJECTS = 20_000  # At Python's 700, collecting takes a tenth of the start-up and of a busy bot's time.
INTERRUPTED = 130  # As shells report Ctrl-C.

app = App(
    name="threadcrew",
    help="A team of agents that researches, computes and charts in Slack and Discord threads.",
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    version=lambda: version("threadcrew"),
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
        The question, a word such as "show work", or - to read it from standard input.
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
    from bot.app import open_terminal
    from bot.terminal import conversation

    async with open_terminal(settings, replies=not json) as services:
        return await conversation.ask(services, question, file or (), team, thread, json)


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
    from bot.app import open_terminal
    from bot.terminal import conversation

    async with open_terminal(settings) as services:
        return await conversation.chat(services, team, thread)


@app.command
async def setup() -> int:
    """Choose a model, search, Slack and Discord, check each, and write them to .env."""
    from bot.admin import env_file
    from bot.admin.setup import Interview

    await Interview(env_file.load()).everything()
    return 0


@app.command
async def doctor() -> int:
    """Check the settings, teams, database, sandbox, model, search, own tools, MCP servers, Slack and Discord."""
    from bot.admin.doctor import examine

    return 0 if await examine() else 1


@app.command(name="eval")
async def evaluate(cases: Path | None = None, /, *, team: list[str] | None = None, json: bool = False) -> int:
    """Score teams on questions whose answers are known.

    Parameters
    ----------
    cases
        A JSON Lines file, with a question and its expected answer on each line. By default, the bundled exam.
    team
        A team to score. May be repeated.
    json
        Print the scores as JSON.
    """
    settings = await _settings()
    from bot.admin.eval.run import run_exam

    cases = cases or Path(sys.prefix, BUNDLED_EXAM)
    return await run_exam(settings, cases, team or (), json)


@app.command
async def backup(folder: Path, /) -> int:
    """Copy a SQLite installation, also while the bot runs.

    Parameters
    ----------
    folder
        A new or empty folder for the copy.
    """
    settings = await _settings(model=False)
    from bot.storage.backup import back_up

    print(await back_up(settings, folder))
    return 0


@app.command
async def restored() -> int:
    """Say that the database was put back from a snapshot, before the bot starts. Backups and dumps need no word."""
    settings = await _settings(model=False)
    from bot.storage.backup import mark_restored

    print(await mark_restored(settings))
    return 0


@app.command
async def move_to_postgres() -> int:
    """Copy a SQLite installation to the database at THREADCREW_DATABASE_URL."""
    settings = await _settings(model=False)
    from bot.storage import move

    print(await move.move_to_postgres(settings))
    return 0


async def _settings(*, model: bool = True, serving: bool = False) -> "Settings":
    """When a model is needed and none is set, a person at a terminal is asked for one."""
    from bot.admin import env_file
    from bot.core import logs
    from bot.settings import Settings

    outside = env_file.load()
    settings = Settings.load()
    if model and not settings.has_model and sys.stdin.isatty() and sys.stderr.isatty():
        from bot.admin.setup import Interview

        with redirect_stdout(sys.stderr):
            settings = await Interview(outside).first_run()
    if model:
        settings.require_model()
    logs.configure(settings, quiet=not (serving and settings.has_chat))
    return settings


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        app()
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        sys.exit(INTERRUPTED)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough. Python would flush once more, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        from bot.admin.errors import describe

        sys.exit(describe(error))
