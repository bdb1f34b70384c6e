"""A fixed chain: each agent works on the result of the one before. `solo` is a chain of one."""

from langgraph.types import Command

from agents.patterns.builder import Builder, Node, TeamGraph
from agents.spec import Agent
from agents.state import TeamState, goes_on, substep

DEFAULT_TASK = "Do your part, using the result above."


def pattern(builder: Builder) -> TeamGraph:
    graph, names = builder.new_graph(), list(builder.team.members)
    graph.add_edge(builder.start, builder.node(names[0]))
    for before, name, after in zip([None, *names], names, [*names[1:], None], strict=False):
        node = _stage(builder, builder.team.agent(name), before, after)
        graph.add_node(builder.node(name), node, destinations=(builder.node(after) if after else builder.end,))
    return graph


def _stage(builder: Builder, agent: Agent, before: str | None, after: str | None) -> Node:
    member = builder.member(agent)

    async def stage(state: TeamState) -> Command[str]:
        task, inputs = (
            (agent.description or DEFAULT_TASK, [f"{state['step']['id']}.{before}"]) if before else (None, [])
        )
        step = substep(state, agent.name, agent, task, inputs, final=not after)
        step["announced"] |= bool(after and not agent.reviewer)
        results = await builder.perform(member, step)
        if after and goes_on(results[step["id"]]):
            return Command(update={"results": results}, goto=builder.node(after))
        return builder.finish(results, step["id"])

    return stage
