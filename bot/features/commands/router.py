"""The subcommands of `/crew`, and who may use each. Every command, pick and submission is checked here."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from bot.core.dialogs import Command, Response, Subcommand
from bot.core.platform import Inbox
from bot.features.authorization import authorize
from bot.features.commands import changes, files, forgetting, notes, schedules, settings, teams, usage
from bot.features.commands.call import Call, one_of
from bot.features.words import help_for
from bot.services import Services

SCOPE = "`workspace` for every channel; by default this one"


@dataclass(frozen=True)
class Route:
    subcommand: Subcommand
    handler: Callable[[Call], Awaitable[Response]]
    admin: bool = False
    completions: Callable[[Call], Sequence[str]] = lambda _: ()


async def _help(call: Call) -> Response:
    def lines(admin: bool) -> str:
        return "\n".join(
            f"- `/crew {' '.join([sub.name, *(f'[{name.upper()}]' for name in sub.arguments)])}`: {sub.description}"
            for sub in (route.subcommand for route in ROUTES.values() if route.admin == admin)
        )

    intro = help_for(call.command.workspace).rpartition("\n\n")[0]
    return Response(f"{intro}\n\n**For anyone**\n{lines(False)}\n\n**For admins**\n{lines(True)}")


ROUTES = {
    route.subcommand.name: route
    for route in (
        Route(Subcommand("help", "What I can do"), _help),
        Route(Subcommand("teams", "List the teams"), teams.listing),
        Route(
            Subcommand("show", "This channel's team and settings, with its graph", {"team": "Another team to look at"}),
            teams.show,
            completions=teams.completions,
        ),
        Route(
            Subcommand("usage", "Your tokens and cost; for admins, everyone's", {"days": "30 by default"}), usage.show
        ),
        Route(
            Subcommand(
                "schedules",
                "List, run, pause, resume or remove reports and alerts",
                {"action": "run, pause, resume or remove", "number": "The schedule's number"},
            ),
            schedules.manage,
            completions=schedules.completions,
        ),
        Route(
            Subcommand(
                "remember",
                "Keep a rule or a definition for the team",
                {"text": "The note", "scope": "`workspace` for every channel (admins); otherwise leave it empty"},
            ),
            notes.remember,
        ),
        Route(
            Subcommand(
                "notes", "List or remove notes", {"action": "remove, share or history", "number": "The note's number"}
            ),
            notes.manage,
            completions=notes.completions,
        ),
        Route(
            Subcommand("files", "List or remove pinned files", {"action": "remove", "name": "The file's name"}),
            files.manage,
            completions=files.completions,
        ),
        Route(
            Subcommand("forget", "Remove all that I hold of a thread", {"link": "A link to it, or to a message in it"}),
            forgetting.forget,
        ),
        Route(
            Subcommand("use", "Switch the team", {"team": "The team's name", "scope": SCOPE}),
            teams.use,
            admin=True,
            completions=teams.completions,
        ),
        Route(
            Subcommand("edit", "Copy or change a team", {"team": "The team to start from"}),
            teams.edit,
            admin=True,
            completions=teams.completions,
        ),
        Route(
            Subcommand(
                "set",
                "Set the model, progress, follow-ups, budgets, access or databases",
                {"setting": "What to set", "value": "Its value, or `default`", "scope": SCOPE},
            ),
            settings.change,
            admin=True,
            completions=settings.completions,
        ),
        Route(Subcommand("history", "Who changed what"), changes.history, admin=True),
        Route(Subcommand("undo", "Take back the last change"), changes.undo, admin=True),
    )
}
SUBCOMMANDS = [route.subcommand for route in ROUTES.values()]


async def respond(services: Services, inbox: Inbox, command: Command) -> Response:
    name, *words = command.text.split() or ["help"]
    route = ROUTES[one_of(name, ROUTES, "command")]
    return await route.handler(await _authorized_call(services, inbox, command, words, route, fresh=True))


async def suggest(services: Services, inbox: Inbox, command: Command) -> Sequence[str]:
    name, *words = command.text.split() or [""]
    typed = "" if command.text.endswith(" ") or not words else words.pop().lower()
    if not (route := ROUTES.get(name.lower())):
        return ()
    call = await _authorized_call(services, inbox, command, words, route, fresh=False)
    return [choice for choice in route.completions(call) if typed in choice.lower()][:25]


async def _authorized_call(
    services: Services, inbox: Inbox, command: Command, words: list[str], route: Route, *, fresh: bool
) -> Call:
    member, options = await authorize(
        services, command.workspace, command.channel, command.person, fresh=fresh, admin=route.admin
    )
    return Call(services, inbox, command, member, options, words)
