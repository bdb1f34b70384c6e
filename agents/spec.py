"""What a team is. These models are also the format of a team file, where `agents` is a table keyed by name."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

TOOLS = ("web_search", "read_page", "read_file", "read_channel", "run_python", "add", "multiply", "divide")
PATTERNS = ("supervisor", "network", "pipeline", "tools", "solo")  # `agents.graph` has the graph of each.
SUPERVISOR = "supervisor"
# An agent can be offered as a tool, so it may not share a name with one.
RESERVED = (
    SUPERVISOR,
    "delegate",
    "hand_off",
    "report_missing",
    "ask_person",
    "stay_silent",
    "propose_note",
    "propose_schedule",
    "propose_schedule_change",
    "edit_python",
    "send_answer",
    "find_tables",
    "revise",
    *TOOLS,
)
NAME = re.compile(r"[a-z][a-z0-9_-]{0,31}")  # Fits a tool's name at every provider, a file's name and a picker.
NAME_RULE = "a name has up to 32 letters (a-z), digits, - and _, and starts with a letter"
MAX_AGENTS = 12  # More than this and no model picks well among them.


def tidy_name(name: str) -> str:
    return "-".join(name.lower().split())


def find(name: str, names: list[str]) -> str | None:
    """The one of `names` that is meant, whatever the case, and whichever of space, - and _ joins the words."""
    if name in names:
        return name
    return next((known for known in names if _letters(known) == _letters(name)), None)


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def suggest(name: str, names: list[str]) -> str:
    """A sentence that offers the nearest of `names`, or else all of them."""
    if near := get_close_matches(name.lower().strip()[:100], names, n=1):
        return f"Did you mean {near[0]}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none."


def _word(value: Any) -> Any:
    return tidy_name(value) if isinstance(value, str) else value


def _list(value: Any) -> Any:
    return [part for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Name = Annotated[str, BeforeValidator(_word)]
Effort = Annotated[Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"], BeforeValidator(_word)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)


class Limits(Part):
    """The ceilings are hard because admins edit teams from chat, and spend the operator's money."""

    steps: int = Field(default=12, ge=1, le=40)
    revisions: int = Field(default=2, ge=0, le=5)
    model_calls: int = Field(default=40, ge=1, le=150)
    tokens: int = Field(default=500_000, ge=1, le=2_000_000)
    output_chars: int = Field(default=40_000, ge=100, le=100_000)
    seconds: float = Field(default=900, gt=0, le=1_800)  # Room for a few calls to a model that thinks for minutes.


class Supervisor(Part):
    prompt: str = ""
    model: str | None = None
    effort: Effort | None = None  # How long it reasons, in place of the operator's setting.
    review: bool = False  # Decide again after every worker, in place of planning once.
    direct: Name | None = None  # The member that takes new tables, and follow-ups to its own answers, unasked.


class Agent(Part):
    name: Name
    description: str = Field(default="", max_length=500)
    prompt: str = ""
    tools: Annotated[tuple[str, ...], BeforeValidator(_list)] = ()
    model: str | None = None
    effort: Effort | None = None  # How long it reasons, in place of the operator's setting.
    context: Annotated[Literal["filtered", "shared"], BeforeValidator(_word)] = "filtered"
    needs: Annotated[tuple[Name, ...], BeforeValidator(_list)] = ()  # Agents that must have worked before this one.
    reviewer: Name | None = None
    team: "Team | None" = None  # A whole team does this member's work.
    graph: str | None = None  # Or a compiled graph from the tools folder does, named as "file.attribute".

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not NAME.fullmatch(self.name):
            raise ValueError(f"rename it: {NAME_RULE}")
        if self.name in RESERVED:
            raise ValueError(f"rename it: the name {self.name} is taken by the bot")
        if self.team and (self.prompt or self.tools or self.model or self.effort or self.reviewer):
            raise ValueError("a member with a team has no prompt, tools, model, effort or reviewer: its agents do")
        if self.graph and (self.prompt or self.tools or self.model or self.effort or self.reviewer or self.team):
            raise ValueError("a member with a graph has no prompt, tools, model, effort, reviewer or team: remove them")
        return self


class Team(Part):
    name: str
    description: str = Field(default="", max_length=500)
    pattern: Name = ""
    supervisor: Supervisor = Supervisor()
    limits: Limits = Limits()
    agents: tuple[Agent, ...]

    @property
    def members(self) -> dict[str, Agent]:
        """The agents that can be given work, in the file's order. A reviewer only ever follows its author."""
        reviewers = {agent.reviewer for agent in self.agents}
        return {agent.name: agent for agent in self.agents if agent.name not in reviewers}

    @property
    def direct(self) -> str | None:
        """A supervisor that reviews, or a member that needs another, cannot do without a plan."""
        name = self.supervisor.direct
        return name if name and not (self.supervisor.review or self.agent(name).needs) else None

    def agent(self, name: str) -> Agent:
        return next(agent for agent in self.agents if agent.name == name)

    def everyone(self) -> Iterator[Agent]:
        """Every agent, those of nested teams included."""
        for agent in self.agents:
            yield agent
            if agent.team:
                yield from agent.team.everyone()

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if problem := next(self._problems(), None):
            raise ValueError(problem)
        return self

    def _problems(self) -> Iterator[str]:
        names, members = [agent.name for agent in self.agents], list(self.members)
        if self.pattern not in PATTERNS:
            yield "pattern: set it to " + " or ".join(f'"{pattern}"' for pattern in PATTERNS)
        if not 1 <= len(names) <= MAX_AGENTS:
            yield f"agents: a team has 1 to {MAX_AGENTS} agents, each under a heading such as [agents.researcher]"
        if self.pattern != "supervisor" and self.supervisor != Supervisor():
            yield 'supervisor: remove it, or set pattern = "supervisor"'
        if (direct := self.supervisor.direct) and direct not in members:
            yield f"supervisor.direct: there is no member {direct}. {suggest(direct, members)}"
        for agent in self.agents:
            where = f"agents.{agent.name}"
            if names.count(agent.name) > 1:
                yield f"{where}: two agents have this name; rename one"
            if agent.reviewer:
                if agent.reviewer not in names:
                    yield f"{where}.reviewer: there is no agent {agent.reviewer}. {suggest(agent.reviewer, names)}"
                elif (reviewer := self.agent(agent.reviewer)).reviewer or reviewer.team or reviewer.graph:
                    yield f"{where}.reviewer: name a single agent that has no reviewer itself"
            if agent.needs and self.pattern != "supervisor":
                yield f"{where}.needs: remove it; only a supervisor's plans are checked against it"
            for needed in agent.needs:
                if needed not in members or names.index(needed) >= names.index(agent.name):
                    yield f"{where}.needs: {needed} must be an agent listed above this one, and not a reviewer"
            leads = self.pattern == "network" or (self.pattern == "tools" and members[:1] == [agent.name])
            if leads and (agent.team or agent.graph or agent.reviewer):
                yield f"{where}: remove its team, graph or reviewer; an agent that passes work on must do so itself"
        if self.pattern == "solo" and len(members) != 1:
            yield "agents: a solo team has one agent; remove the others, or choose another pattern"
        if self.pattern == "network" and len(members) < 2:
            yield 'agents: a network needs two agents or more; add one, or set pattern = "solo"'
        if self.pattern == "pipeline" and len(members) > self.limits.steps:
            yield f"limits.steps: this pipeline could never finish; raise it to {len(members)}"
