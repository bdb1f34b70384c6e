"""Finds team files and reads them: those edited in chat first, then the operator's folder, then the built-ins."""

import tomllib
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from agents.errors import CrewError, TeamError
from agents.spec import NAME, NAME_RULE, TOOLS, Agent, Limits, Supervisor, Team, find, suggest, tidy_name
from agents.tools.plugins import Plugins

BUILT_IN = Path(__file__).with_name("teams")
MAX_SOURCE_CHARS = 50_000  # A team's text is sent with every model call.
MAX_DEPTH = 3  # Each level of teams adds a supervisor's call to every question.
MAX_AGENTS_IN_ALL = 40  # Teams that name each other many times would otherwise multiply.
CACHED_TEAMS = 128
NO_EXTRA: Mapping[str, str] = MappingProxyType({})

Table = dict[str, Any]


class Catalog:
    """`extra` holds the teams edited in chat, as TOML by name. A team may name only what the operator defined."""

    def __init__(
        self, folder: Path, *, models: Collection[str], servers: Collection[str], plugins: Plugins | None = None
    ) -> None:
        self._folder, self._models, self._plugins = folder, list(models), plugins
        self._servers = [*servers, *(plugins.names if plugins else ())]
        self._built_in = _listing(BUILT_IN)
        self._read = lru_cache(CACHED_TEAMS)(_read)
        self._parse = lru_cache(CACHED_TEAMS)(_parse)
        self._build = lru_cache(CACHED_TEAMS)(self._build_team)

    def names(self, extra: Mapping[str, str] = NO_EXTRA) -> list[str]:
        return list(self._origins(extra))

    def resolve(self, name: str, extra: Mapping[str, str] = NO_EXTRA) -> str:
        return _resolve(name, self.names(extra))

    def source(self, name: str, extra: Mapping[str, str] = NO_EXTRA) -> str:
        origins = self._origins(extra)
        return self._text(origins[_resolve(name, list(origins))])

    def load(self, name: str, extra: Mapping[str, str] = NO_EXTRA) -> Team:
        origins = self._origins(extra)
        name = _resolve(name, list(origins))
        sources: dict[str, str] = {}
        self._collect((name,), origins, sources)
        return self._build(name, tuple(sources.items()))

    def _origins(self, extra: Mapping[str, str]) -> dict[str, Path | str]:
        return {**self._built_in, **_listing(self._folder), **{tidy_name(name): text for name, text in extra.items()}}

    def _text(self, origin: Path | str) -> str:
        if isinstance(origin, str):
            return origin
        try:
            status = origin.stat()
            return self._read(origin, status.st_ctime_ns, status.st_size)
        except OSError as error:
            raise TeamError(f"{origin.name} cannot be read ({error.strerror}). Check the file.") from None
        except UnicodeDecodeError:
            raise TeamError(f"{origin.name} is not UTF-8. Save it again as UTF-8.") from None

    def _collect(self, trail: tuple[str, ...], origins: Mapping[str, Path | str], sources: dict[str, str]) -> None:
        """Gather the text of the last team in `trail`, and of every team that it names."""
        name = trail[-1]
        sources[name] = self._text(origins[name])
        for where, named in _references(self._parse(name, sources[name])):
            where = f"{name}.toml: {where}"
            if not (inner := find(named, list(origins))):
                raise TeamError(f"{where}: there is no team {named[:40]}. {suggest(named, list(origins))}")
            if inner in trail:
                cycle = " → ".join((*trail[trail.index(inner) :], inner))
                raise TeamError(f"{where}: the teams form a cycle ({cycle}). Remove one of these links.")
            if len(trail) >= MAX_DEPTH:
                raise TeamError(f"{where}: teams nest {MAX_DEPTH} deep at most. Remove a level.")
            if inner not in sources:
                self._collect((*trail, inner), origins, sources)

    def _build_team(self, name: str, sources: tuple[tuple[str, str], ...]) -> Team:
        if not NAME.fullmatch(name):
            raise TeamError(f"{name[:40]}.toml: rename the team: {NAME_RULE}.")
        return self._team(name, self._parse(name, dict(sources)[name]), f"{name}.toml: ", sources)

    def _team(self, name: str, table: Table, where: str, sources: tuple[tuple[str, str], ...], depth: int = 1) -> Team:
        table = _fields(table, where, Team)
        agents = table.get("agents", {})
        if not isinstance(agents, dict) or not all(isinstance(agent, dict) for agent in agents.values()):
            raise TeamError(f"{where}agents: put each agent under its own heading, such as [agents.researcher].")
        table["agents"] = []
        for key, agent in agents.items():
            inside = f"{where}agents.{key[:40]}."
            agent = self._grants(_fields(agent, inside, Agent), inside) | {"name": key}
            if isinstance(inner := agent.get("team"), dict):
                if depth >= MAX_DEPTH:
                    raise TeamError(f"{inside}team: teams nest {MAX_DEPTH} deep at most. Remove a level.")
                agent["team"] = self._team(tidy_name(key), inner, f"{inside}team.", sources, depth + 1)
            elif isinstance(inner, str):
                agent["team"] = self._build(find(inner, list(dict(sources))), sources)
            table["agents"].append(agent)
        for key, part in (("supervisor", Supervisor), ("limits", Limits)):
            if isinstance(table.get(key), dict):
                table[key] = self._grants(_fields(table[key], f"{where}{key}.", part), f"{where}{key}.")
        try:
            team = Team.model_validate(table | {"name": name})
        except ValidationError as error:
            raise TeamError(where + _explain(error.errors()[0], list(agents))) from None
        if sum(1 for _ in team.everyone()) > MAX_AGENTS_IN_ALL or _depth(team) > MAX_DEPTH:
            raise TeamError(f"{where}agents: keep to {MAX_AGENTS_IN_ALL} agents in all, {MAX_DEPTH} teams deep.")
        return team

    def _grants(self, table: Table, where: str) -> Table:
        """The table with its model and tools spelled as the operator defined them."""
        if isinstance(model := table.get("model"), str):
            table["model"] = find(model, self._models)
            if model.strip() and not table["model"]:
                raise TeamError(
                    f"{where}model: {model[:80]} is not among the operator's models (THREADCREW_MODELS). "
                    + suggest(model, self._models)
                )
        if isinstance(graph := table.get("graph"), str):
            table["graph"] = self._graph(graph.strip(), where)
        tools = table.get("tools")
        tools = tools.replace(",", " ").split() if isinstance(tools, str) else tools
        if isinstance(tools, list):
            table["tools"] = list(dict.fromkeys(self._tool(str(tool), where) for tool in tools))
        return table

    def _graph(self, reference: str, where: str) -> str:
        """A file that failed to load may be named: the turn then says so, and the rest of the team carries on."""
        files = self._plugins.names if self._plugins else []
        file, _, attribute = reference.partition(".")
        if not (self._plugins and (found := find(file, files)) and attribute):
            raise TeamError(
                f'{where}graph: write "FILE.attribute", for a file in the tools folder. {suggest(file, files)}'
            )
        try:
            if found not in self._plugins.problems:
                self._plugins.graph(f"{found}.{attribute}")
        except CrewError as error:
            raise TeamError(f"{where}graph: {error}") from None
        return f"{found}.{attribute}"

    def _tool(self, grant: str, where: str) -> str:
        known = [*TOOLS, *self._servers]
        if found := find(grant, known):
            return found
        server, _, tool = grant.partition(".")
        if tool.strip() and (found := find(server, self._servers)):
            return f"{found}.{tool.strip()}"
        raise TeamError(
            f"{where}tools: there is no tool, MCP server or tools file {grant[:80]}. {suggest(grant, known)}"
        )


def _listing(folder: Path) -> dict[str, Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError:
        return {}
    return {tidy_name(p.stem): p for p in paths if p.suffix.lower() == ".toml" and not p.name.startswith(".")}


def _resolve(name: str, names: list[str]) -> str:
    if found := find(name, names):
        return found
    raise TeamError(f"There is no team named {name.strip()[:40]}. {suggest(name, names)}")


def _read(path: Path, *_version: int) -> str:
    with path.open(encoding="utf-8-sig") as file:
        return file.read(MAX_SOURCE_CHARS + 1)


def _parse(name: str, text: str) -> Table:
    if len(text) > MAX_SOURCE_CHARS:
        raise TeamError(f"{name}.toml is over {MAX_SOURCE_CHARS:,} characters. Shorten its prompts.")
    try:
        return tomllib.loads(text.removeprefix("\ufeff").replace("\xa0", " "))  # As pasted from a page or a chat.
    except (ValueError, RecursionError) as error:
        fix = 'Text goes in straight quotes, like "this".' if "“" in text else "Correct that line."
        if text.lstrip().startswith("```"):
            fix = "Remove the ``` lines around it."
        raise TeamError(f"{name}.toml is not valid TOML: {error}. {fix}") from None


def _references(table: Table, where: str = "", depth: int = 1) -> list[tuple[str, str]]:
    """The teams that a file names, each with the field that names it. Faults of form are left to validation."""
    found = []
    agents = _entry(table, "agents")
    for key, agent in agents.items() if isinstance(agents, dict) and depth <= MAX_DEPTH else ():
        inner, field = _entry(agent, "team"), f"{where}agents.{key[:40]}.team"
        found += [(field, inner)] if isinstance(inner, str) else _references(inner, f"{field}.", depth + 1)
    return found


def _entry(table: Any, field: str) -> Any:
    return table.get(find(field, list(table))) if isinstance(table, dict) else None


def _fields(table: Table, where: str, part: type[Team | Agent | Supervisor | Limits]) -> Table:
    """A copy of the table under its fields' proper names."""
    known = [field for field in part.model_fields if field != "name"]
    tidy = {}
    for key, value in table.items():
        if find(key, ["name"]):
            raise TeamError(f"{where}name: remove it. A team is named by its file, and an agent by its heading.")
        if not (field := find(key, known)):
            raise TeamError(f"{where}{key[:40]}: there is no such field. {suggest(key, known)}")
        if field in tidy:
            raise TeamError(f"{where}{field}: it is given twice. Remove one.")
        tidy[field] = value
    return tidy


def _explain(error: ErrorDetails, agents: list[str]) -> str:
    place = list(error["loc"])
    if place[:1] == ["agents"] and len(place) > 1:
        place[1] = agents[int(place[1])][:40]
    field = ".".join(map(str, place))
    said = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if error["type"] in ("model_type", "tuple_type"):
        said = "it should be a [heading] with fields" if error["type"] == "model_type" else 'it should be a ["list"]'
    return (f"{field}: {said}" if field else said) + ("" if said.endswith((".", "?")) else ".")


def _depth(team: Team) -> int:
    return 1 + max((_depth(agent.team) for agent in team.agents if agent.team), default=0)
