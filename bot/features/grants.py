"""Which databases a channel may query. Whoever can read the channel can read the answers, so the grant is its own."""

import time
from collections.abc import Collection, Iterable

from agents.errors import CrewError
from agents.turn import Grant, Work
from bot.core.messages import ChannelKind, Member
from bot.core.options import NO_DATABASES, Options
from bot.core.platform import PlatformError
from bot.turn import TurnContext

TERMINAL = "terminal"  # The workspace of whoever can read databases.toml anyway.
KIND_SECONDS = 5  # How long one run's queries share a look-up. Slack allows about 50 of them a minute.

# None of these names a database, since they go to the model.
NOT_GIVEN = "No database has been given to this channel. An admin can give one with `/crew set databases`."
SUSPENDED = "Databases are suspended here, because this channel is shared with people outside the workspace."
NOT_FOR_GUESTS = "The workspace's databases are not available to guests in DMs or private channels."
UNKNOWN = "Databases are withheld for now, because I could not check who can read this channel."


def given(options: Options, declared: Collection[str]) -> tuple[str, ...]:
    """What admins have given, as far as the operator still declares it."""
    value = options["databases"]
    return () if value == NO_DATABASES else tuple(name for name in value.split() if name in declared)


def databases_of(work: Iterable[Work]) -> set[str]:
    return {query.database for entry in work for query in entry.queries if query.database}


def refusal(options: Options, kind: ChannelKind, asker: Member) -> str:
    """Why what was given does not hold here, or nothing."""
    if kind == "shared" or asker.standing not in ("member", "guest"):
        return SUSPENDED
    # A guest may be allowed to make a private channel, and be alone in it with the bot.
    with_guest = kind == "direct with a guest" or (asker.standing == "guest" and kind != "public")
    return NOT_FOR_GUESTS if with_guest and "databases" not in options.of_channel else ""


class Grants:
    """A turn's grant, read anew each time, so that taking it back stops a program that is running."""

    def __init__(self, context: TurnContext) -> None:
        self._context = context
        self._kind: ChannelKind = "shared"
        self._kind_until = 0.0

    async def current(self, *, fresh: bool = True) -> Grant:
        """Unless `fresh`, the kind of channel may be a few seconds old."""
        services, thread = self._context.services, self._context.thread
        if not (declared := services.databases.names) or thread.workspace == TERMINAL:
            return Grant(tuple(declared))
        options = await services.options(thread.workspace, thread.channel)
        if not (names := given(options, declared)):
            return Grant(refusal=NOT_GIVEN)
        if fresh or time.monotonic() > self._kind_until:
            self._kind_until = 0
            try:
                self._kind = await self._context.look_up_channel()
            except PlatformError as error:
                return Grant(refusal=f"{UNKNOWN} {error}")
            self._kind_until = time.monotonic() + KIND_SECONDS
        reason = refusal(options, self._kind, self._context.member)
        return Grant(refusal=reason) if reason else Grant(names)

    async def require(self, work: Iterable[Work]) -> None:
        """Raises unless the channel still has the databases that this work queried."""
        await self.require_names(databases_of(work))

    async def require_names(self, used: Collection[str]) -> None:
        if used and not set(used) <= set((grant := await self.current()).names):
            reason = grant.refusal or "An admin can give it back with `/crew set databases`."
            raise CrewError(f"That work used a database which this channel does not have now. {reason}")
