"""`delegate`: the supervisor's tool, which turns its arguments into a plan that can be carried out."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, WithJsonSchema, create_model
from pydantic_core import from_json

from agents.spec import SUPERVISOR, Agent, Team, find, suggest
from agents.state import News, PlannedStep, children
from agents.text import digest
from agents.tools.calls import Output, Runtime, Text, Texts, as_list, finish
from agents.tools.context import Context
from agents.tools.research import Recent, search_ahead

MAX_PLANNED = 100  # Far past any limit on steps; it only bounds the work of reading a plan.
MAX_SAME_PLANS = 3  # Plans in a row for the same agents, before that counts as going in circles.
WATCHED_CHARS = 4_000  # Of a plan that is streaming, since each piece has it parsed again from the start.
CHART_TASK = "Draw the chart that the question asks for, from the results above."


class Proposal(BaseModel):
    agent: Text
    task: Text = ""
    after: Annotated[Texts, WithJsonSchema({"type": "array", "items": {"type": "integer"}})] = Field(
        default_factory=list
    )
    news_of_last: Recent = "any"
    queries: Texts = Field(default_factory=list, validation_alias=AliasChoices("queries", "query"))


def delegate_tool(team: Team) -> BaseTool:
    names = WithJsonSchema({"type": "string", "enum": list(team.members)})
    step: Any = create_model("Step", __base__=Proposal, agent=(Annotated[Text, names], ...))

    @tool(response_format="content_and_artifact")
    async def delegate(
        steps: Annotated[list[step], BeforeValidator(as_list)],
        runtime: Runtime,
        chart: Annotated[bool, BeforeValidator(lambda value: value or False)] = False,
    ) -> Output:
        """Give steps to your team. `chart`: the person wants a chart drawn."""
        own = runtime.state["step"]
        results = children(own["id"].rpartition(".")[0], own["earlier"])
        worked = {result["agent"] for result in results if result["ok"]}
        prefix = f"{own['id']}-{digest(str(runtime.state['call']['id']))[:4]}"
        plan = read_plan(steps[:MAX_PLANNED], team, worked, prefix, chart=chart)
        earlier = [[s for p in result["decisions"] for s in p] for result in results if result["agent"] == SUPERVISOR]
        done = [_work(s) for p in earlier for s in p if s["id"] in own["earlier"]]
        agents = {s["agent"] for s in plan}
        recent = [{s["agent"] for s in p} for p in earlier[-MAX_SAME_PLANS:]]
        if all(_work(s) in done for s in plan) or recent == [agents] * MAX_SAME_PLANS:
            who = " and ".join(sorted(agents))
            raise ToolException(f"The {who} had this work already; the answer must come from the results.")
        return finish(decision=plan)

    return delegate


def _work(step: PlannedStep) -> object:
    return step["agent"], step["task"], step["queries"], step.get("news_of_last", "any")


def start_searches(team: Team, context: Context, tool_name: str, arguments: str) -> None:
    """Given a call as far as it has been written. Only a whole step counts: `news_of_last` may follow `queries`."""
    if tool_name != "delegate" or len(arguments) > WATCHED_CHARS:
        return
    with suppress(ValueError, KeyError, TypeError):  # The whole call is checked once it is there.
        closed = arguments[: arguments.rindex("}") + 1]
        for step in map(Proposal.model_validate, from_json(closed, allow_partial=True)["steps"]):
            if step.agent in team.members and "web_search" in team.agent(step.agent).tools:
                search_ahead(context, step.queries, step.news_of_last)


def read_plan(
    proposals: Sequence[Proposal], team: Team, worked: Collection[str], prefix: str, *, chart: bool = False
) -> list[PlannedStep]:
    """Steps in an order in which they can run. `worked` names the agents that have a result from an earlier plan."""
    plan: list[PlannedStep] = []

    def add(agent: Agent, task: str, after: list[str], queries: list[str], news: News = "any") -> str:
        """Append a step, after those that its agent needs, adding them if the model left them out."""
        for needed in agent.needs:
            providers = [step["id"] for step in plan if step["agent"] == needed]
            if not providers and needed not in worked:
                providers = [
                    add(
                        team.agent(needed),
                        f"Provide what the {agent.name} needs for this: {task or 'the question'}",
                        [],
                        queries,
                        news,
                    )
                ]
            after = after + (providers if set(providers).isdisjoint(after) else [])
        key = f"{prefix}-{len(plan)}"
        plan.append(PlannedStep(id=key, agent=agent.name, task=task, queries=queries, after=after, final=False))
        plan[-1]["news_of_last"] = news
        return key

    waits = [proposal.after for proposal in proposals]
    counts_from_one = any(str(index) in wait for index, wait in enumerate(waits)) and not any("0" in w for w in waits)
    by_index: dict[str, list[str]] = {}
    for index, proposal in enumerate(proposals):
        agent, queries = _agent(proposal.agent, team), list(filter(None, proposal.queries))
        after = list(dict.fromkeys(key for reference in proposal.after for key in _earlier(reference, by_index, plan)))
        if agent.name in team.members:
            own_part = "; ".join(queries) if sum(each.agent == proposal.agent for each in proposals) > 1 else ""
            after = [add(agent, proposal.task or own_part, after, queries, proposal.news_of_last)]
        by_index[str(index + counts_from_one)] = after  # A reviewer follows its author unasked, so its step is that.
    if not plan:
        raise ToolException(f"Give at least one step, for one of: {', '.join(team.members)}.")
    coders = [agent for agent in team.members.values() if _runs_code(agent)]
    if chart and coders and {*worked, *(step["agent"] for step in plan)}.isdisjoint(coder.name for coder in coders):
        add(coders[0], CHART_TASK, [step["id"] for step in plan], [])
    return plan


def _runs_code(agent: Agent) -> bool:
    return any("run_python" in each.tools for each in (agent.team.everyone() if agent.team else [agent]))


def _agent(name: str, team: Team) -> Agent:
    if not (known := find(name, [agent.name for agent in team.agents])):
        raise ToolException(f"There is no agent {name[:40]!r}. {suggest(name, list(team.members))}")
    return team.agent(known)


def _earlier(reference: str, by_index: Mapping[str, list[str]], plan: list[PlannedStep]) -> list[str]:
    if reference in by_index:
        return by_index[reference]
    if named := [step["id"] for step in plan if find(reference, [step["agent"]])]:
        return named
    if not plan:  # A first step has nothing to wait for, whatever it says.
        return []
    raise ToolException(f"`after` lists indexes of earlier steps in this plan, from 0; {reference[:20]} is not one.")
