"""A supervisor that plans once. It is asked again only to merge results, or when a step could not be done."""

from functools import partial

from langgraph.types import Command, Send

from agents.patterns.builder import Builder, Node, TeamGraph
from agents.patterns.plan import delegate_tool, start_searches
from agents.spec import SUPERVISOR, Agent
from agents.state import TRANSIENT, Graph, PlannedStep, Result, TeamState, children, substep
from agents.tools.context import Context
from agents.worker import Role, build_worker

DISPATCH = "dispatch steps"

PROTOCOL = """Answer greetings, settled general knowledge and what this thread already says yourself. For anything \
else call delegate, and write nothing beside it. Your team:
{{roster}}
They see the question, the files and the recent thread, so give a step a `task` only for what those do not say. Use \
the fewest steps. Steps run in parallel; one that needs others' results lists their indexes (from 0) in `after`.\
{queries} {rhythm}"""
QUERIES = " Give each web search step up to 6 `queries`; several simple lookups are one step."
PLAN_ONCE = "Plan everything in one call: a single last step answers the person directly."
REVIEW = "Delegate only what can start now: you decide again after it."
RESUMED = """If these results answer the question, write the answer, with their figures unchanged; charts \
and files are attached for you. If not, delegate what remains, in a new way, or say what is missing."""
GIVE_BACK = """Your reply goes to the person. If the message needs anything that you cannot do, call report_missing \
before any work, and your colleagues take over:
{colleagues}"""


def pattern(builder: Builder) -> TeamGraph:
    members = {name: builder.member(agent) for name, agent in builder.team.members.items()}
    supervisor = builder.node(SUPERVISOR)

    async def dispatch(state: TeamState) -> Command[str]:
        results = [state["results"][step["id"]] for step in state["plan"] if step["id"] in state["results"]]
        finals = {step["id"] for step in state["plan"] if step["final"]}
        if last := next((r for r in results if r["halt"] or (r["ok"] and r["id"] in finals)), None):
            return builder.finish({}, last["id"])
        chains = ready_chains(state["plan"], state["results"])
        # Every step is given what earlier plans found.
        earlier = [result["id"] for result in _found(state) if result not in results]
        step = state["step"] | {"inputs": [*state["step"]["inputs"], *earlier]}
        inputs = {"step": step, "results": state["results"]}
        sends = [Send(builder.node(chain[0]["agent"]), inputs | {"plan": chain}) for chain in chains]
        return Command(goto=sends or supervisor)

    graph = builder.new_graph().add_edge(builder.start, supervisor)
    graph.add_node(supervisor, _supervisor(builder), destinations=(DISPATCH, builder.end))
    graph.add_node(DISPATCH, dispatch, destinations=(*map(builder.node, members), supervisor, builder.end))
    for name in members:
        graph.add_node(builder.node(name), _member(builder, members[name], members))
        graph.add_edge(builder.node(name), DISPATCH)
    return graph


def ready_chains(plan: list[PlannedStep], results: dict[str, Result]) -> list[list[PlannedStep]]:
    """The steps that can start, each followed by those that would otherwise wait for an unrelated one.

    A superstep ends only when all its tasks have, so steps that run beside others go on within their own task.
    """
    done = {key for key, result in results.items() if result["ok"]}
    waiting = [step for step in plan if step["id"] not in results]
    chains = [[step] for step in waiting if done.issuperset(step["after"])]
    for chain in chains if len(chains) > 1 else ():
        for step in waiting:
            if chain[-1]["id"] in step["after"] and done.union(s["id"] for s in chain).issuperset(step["after"]):
                chain.append(step)
    return chains


def _supervisor(builder: Builder) -> Node:
    team, settings = builder.team, builder.team.supervisor
    agent = Agent.model_construct(
        name=SUPERVISOR, prompt=settings.prompt or "You lead a team.", model=settings.model, effort=settings.effort
    )
    searches = any("web_search" in member.tools for member in team.agents)
    protocol = PROTOCOL.format(queries=QUERIES if searches else "", rhythm=REVIEW if settings.review else PLAN_ONCE)
    colleagues, on_call = list(team.members.values()), partial(start_searches, team) if searches else None
    role = Role(agent, protocol, [delegate_tool(team)], colleagues, on_call=on_call)
    worker = build_worker(role).with_config(tags=[TRANSIENT])

    async def supervise(state: TeamState) -> Command[str]:
        earlier, found = children(state["step"]["id"], state["results"]), _found(state)
        inputs, note = [result["id"] for result in found], RESUMED if found else ""
        step = substep(state, len(earlier), agent, None, inputs, announced=False, final=True, passes_on=True, note=note)
        if team.direct and step["task"] is None and not earlier and _is_for(team.direct, await builder.context(step)):
            direct = PlannedStep(id=step["id"], agent=team.direct, task=None, queries=[], after=[], final=True)
            return Command(update={"plan": [direct]}, goto=DISPATCH)
        if not found:  # A member may have given the message straight back, which leaves it as it came.
            step["earlier"] = state["step"]["earlier"]
        result = (await builder.perform(worker, step))[step["id"]]
        results = {step["id"]: result | {"counts": result["counts"] and not result["decisions"]}}
        if not (result["ok"] and result["decisions"]):
            return builder.finish(results, step["id"])
        plan = [planned for decision in result["decisions"] for planned in decision]
        plan = [planned for planned in plan if not (settings.review and planned["after"])]
        if limit := builder.too_many(len(found) + len(plan)):
            return builder.stop(state, results, limit)
        last = [planned for planned in plan if not any(planned["id"] in other["after"] for other in plan)]
        # What an earlier plan found would be lost if a later step's result were the whole reply.
        last[0]["final"] = len(last) == 1 and not settings.review and not any(each["ok"] for each in found)
        return Command(update={"results": results, "plan": plan}, goto=DISPATCH)

    return supervise


def _is_for(member: str, context: Context) -> bool:
    """Whether the message brings a table that nobody has asked about, or follows a turn of that member's alone."""
    exchanges = context.history.get("exchanges", [])
    routes = [exchange["route"] for exchange in exchanges if "route" in exchange]
    tables = [card for card in context.question.files if card.report and card.report.kind == "table"]
    return routes[-1:] == [[member]] or any(card.new or not (card.pinned or exchanges) for card in tables)


def _member(builder: Builder, member: Graph, members: dict[str, Graph]) -> Node:
    async def carry_out(state: TeamState) -> Command[str]:
        """Here `plan` is one chain, whose first step is this member's."""
        results: dict[str, Result] = {}
        for planned in state["plan"]:
            agent, so_far = builder.team.agent(planned["agent"]), state | {"results": state["results"] | results}
            fields = {"id": planned["id"], "queries": planned["queries"], "final": planned["final"], "escalates": True}
            fields["news_of_last"] = planned.get("news_of_last", "any")
            if (task := planned["task"]) is None:
                others = (
                    f"- {each.name}: {each.description}" for each in builder.team.members.values() if each != agent
                )
                fields["note"] = GIVE_BACK.format(colleagues="\n".join(others))
            step = substep(so_far, "", agent, task or state["step"]["task"] or task, planned["after"], **fields)
            results |= await builder.perform(members[agent.name] if results else member, step)
            if not (result := results[step["id"]])["ok"]:
                if result["task"] is None and not result["halt"]:  # The supervisor takes the message, and may propose.
                    results[step["id"]] = result | {"counts": result["counts"] and _is_found(result), "proposals": []}
                break
        return Command(update={"results": results})

    return carry_out


def _found(state: TeamState) -> list[Result]:
    """The members' results, without that of one who took the message and gave it straight back."""
    results = children(state["step"]["id"], state["results"])
    return [each for each in results if each["agent"] != SUPERVISOR and _is_found(each)]


def _is_found(result: Result) -> bool:
    return result["task"] is not None or bool(result["work"])
