"""The team's use of databases: the queries of a run of code, the schema for a prompt, and `find_tables`."""

from collections.abc import Collection
from dataclasses import replace

from langchain_core.tools import tool

from agents.conversation import last_code
from agents.databases import DatabaseError, Databases, Memory, Refused, Schema, Unavailable
from agents.databases.errors import TimedOut
from agents.sandbox.channel import NO_DATABASE
from agents.spec import Agent, find
from agents.state import Excerpt, Step
from agents.text import block, clip, shorten
from agents.tools.calls import Output, Runtime, Text
from agents.tools.context import Context
from agents.turn import Host, Query

SCHEMA_CHARS = 24_000  # Some fifty tables, and about 7,000 tokens in each of the coder's calls.
SQL_CHARS = 200_000  # Of all the queries of one run, since each is kept whole.
REFUSED_CHARS = 2_000  # What is kept of a query that reached no database, perhaps for its length.
PREVIEW_CHARS = 1_500  # What `show work` keeps of a result.
KEPT_BYTES = 25_000_000  # Of one run's results, compressed: about a million rows. They are held until the run ends.
UNFINISHED = "The run ended before this query did."
NO_ROWS = "A query returned no rows. Check its spellings, letter case and dates against the data."


class Queries:
    """Answers the `sql()` calls of one run, and records them as evidence."""

    def __init__(self, databases: Databases, host: Host, author: str, person: str, zone: str) -> None:
        self._databases, self._host, self._zone = databases, host, zone
        self._running = Memory()
        self._asker = f"{shorten(author, 60)} ({person})" if person else author
        self._made: list[Query] = []
        self._results: dict[int, bytes] = {}  # By position in `_made`.
        self.problems: list[str] = []  # The databases that could not be used, for the person.
        self.timeouts: list[str] = []
        self.warnings: dict[str, None] = {}  # For the model.
        self.caveats: dict[str, None] = {}  # For the person.

    async def run(self, sql: str, database: str | None) -> bytes:
        try:
            name = await self._admit(sql, database)
        except Refused as refusal:  # The code may catch it and go on, so an export must refuse the same call.
            self._made.append(Query("", _storable(sql[:REFUSED_CHARS]), _storable(str(refusal))))
            raise
        position = len(self._made)
        self._made.append(query := Query(name, _storable(sql), UNFINISHED))
        try:
            result = await self._databases.query(name, sql, asker=self._asker, zone=self._zone, memory=self._running)
        except DatabaseError as error:
            self._made[position] = replace(query, output=_storable(str(error)))
            if isinstance(error, Unavailable):
                self.problems.append(str(error).partition("\n")[0])
            elif isinstance(error, TimedOut):
                self.timeouts.append(str(error))
            raise
        finally:
            self._running = Memory()
        self.warnings |= dict.fromkeys(result.warnings if result.rows else [*result.warnings, NO_ROWS])
        self.caveats |= dict.fromkeys([result.caveat] if result.caveat else [])
        self._made[position] = replace(query, output=_storable(clip(result.preview, PREVIEW_CHARS)), rows=result.rows)
        if len(result.data) + sum(map(len, self._results.values())) <= KEPT_BYTES:
            self._results[position] = result.data
        return result.data

    async def _admit(self, sql: str, database: str | None) -> str:
        """The name of the database that the query may go to."""
        sent = [query.sql for query in self._made if query.database]
        if len(sql) + sum(map(len, sent)) > SQL_CHARS:
            raise Refused(f"A run's queries may have {SQL_CHARS:,} characters in all. Join a file's rows in pandas.")
        grant = await self._host.grant(fresh=not sent)
        if not grant.names:
            raise Refused(grant.refusal or NO_DATABASE)
        return _chosen(database, grant.names)

    async def keep(self, *, results: bool) -> tuple[Query, ...]:
        """The record of the queries. With `results`, the host stores their rows too."""
        keys = {at: await self._host.keep_result(data) for at, data in self._results.items()} if results else {}
        return tuple(replace(query, result=keys.get(at, "")) for at, query in enumerate(self._made))

    def memory(self) -> int:
        """The bytes that the run holds outside the sandbox."""
        return self._running.rows + self._running.engine() + sum(map(len, self._results.values()))


def _chosen(wanted: str | None, granted: Collection[str]) -> str:
    """A database that is not granted is refused like one that does not exist, and its name is not repeated."""
    if not wanted and len(granted) == 1:
        return next(iter(granted))
    if name := wanted if wanted in granted else find(wanted or "", list(granted)):
        return name
    cause = "There is no such database here" if wanted else "There are several databases"
    raise Refused(f"{cause}. Write sql(query, database=NAME), with one of: {', '.join(granted)}.")


def _storable(text: str) -> str:
    return text.replace("\0", "")  # Postgres cannot store it.


async def schema_for(context: Context, agent: Agent, step: Step, room: float = 1) -> Schema | None:
    """None for an agent that cannot query. It stays the same through a step, so that its prompt can be cached."""
    if not (context.grant.names and "run_python" in agent.tools):
        return None
    if (key := (step["id"], room)) not in context.schemas:
        earlier = [exchange["asked"] for exchange in context.history.get("exchanges", [])[-1:]]
        words = "\n".join([context.question.text, step["task"] or "", *earlier, last_code(context.history)])
        describe = context.clients.databases.describe
        context.schemas[key] = await describe(context.grant.names, words, int(SCHEMA_CHARS * room))
    return context.schemas[key]


@tool(response_format="content_and_artifact")
async def find_tables(words: Text, runtime: Runtime) -> Output:
    """Show the database tables whose names, columns or comments have any of these words."""
    context = runtime.context
    context.announce(runtime.state["step"], "looking for tables")
    if not (grant := await context.host.grant()).names:
        return grant.refusal or NO_DATABASE, {}
    text = await context.clients.databases.find_tables(grant.names, words)
    return block("databases", text), {"announced": True, "evidence": [schema_evidence(text)]}


def schema_evidence(text: str) -> Excerpt:
    return Excerpt(kind="file", ref="the database's schema", title="", text=text)
