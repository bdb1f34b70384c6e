"""Reads the arguments of `delegate` as a plan that can be carried out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from agents.spec import Agent, Team, find, suggest
from agents.tools.research import as_queries
from agents.tools.tool import TEXT, TEXTS, Arguments, Mistake, as_list, as_text, given, shape

MAX_PLANNED = 100  # Far past any limit on steps; it only bounds the work of reading a plan.


@dataclass(eq=False)
class Planned:
    agent: Agent
    task: str
    after: list["Planned"]
    queries: tuple[str, ...] = ()


def parameters(team: Team) -> dict[str, Any]:
    agent = TEXT | {"enum": list(team.members)}
    step = shape({"agent": agent, "task": TEXT}, after={"type": "array", "items": {"type": "integer"}}, queries=TEXTS)
    return shape({"steps": {"type": "array", "items": step}})


def read_plan(arguments: Arguments, team: Team, worked: Collection[str]) -> list[Planned]:
    """Steps in an order in which they can run. `worked` names the agents that have a result from an earlier plan."""
    items = [arguments] if "agent" in arguments else as_list(given(arguments, "steps"))[:MAX_PLANNED]
    if not all(isinstance(item, dict) for item in items):
        raise Mistake("Each step must be an object with `agent` and `task`.")
    waits = [[as_text(reference).strip() for reference in as_list(item.get("after"))] for item in items]
    counts_from_one = any(str(index) in wait for index, wait in enumerate(waits)) and not any("0" in w for w in waits)
    plan: list[Planned] = []
    by_index: dict[str, list[Planned]] = {}
    for index, (item, wait) in enumerate(zip(items, waits, strict=True)):
        agent = _agent(as_text(item.get("agent")), team)
        after = list(dict.fromkeys(step for reference in wait for step in _earlier(reference, by_index, plan)))
        queries = as_queries(item.get("queries") or item.get("query"))
        task = as_text(item.get("task")).strip() or "; ".join(queries) or "Do your part of the question."
        if agent.name in team.members:
            after = [_add(Planned(agent, task, after, queries), plan, team, worked)]
        by_index[str(index + counts_from_one)] = after  # A reviewer follows its author unasked, so its step is that.
    if not plan:
        raise Mistake(f"A reviewer cannot be given a task. Choose from: {', '.join(team.members)}.")
    return plan


def _agent(name: str, team: Team) -> Agent:
    if not (known := find(name, [agent.name for agent in team.agents])):
        raise Mistake(f"There is no agent {name[:40]!r}. {suggest(name, list(team.members))}")
    return team.agent(known)


def _earlier(reference: str, by_index: Mapping[str, list[Planned]], plan: list[Planned]) -> list[Planned]:
    if reference in by_index:
        return by_index[reference]
    if named := [step for step in plan if find(reference, [step.agent.name])]:
        return named
    if not plan:  # A first step has nothing to wait for, whatever it says.
        return []
    raise Mistake(f"`after` lists indexes of earlier steps in this plan, counted from 0; {reference[:20]} is not one.")


def _add(step: Planned, plan: list[Planned], team: Team, worked: Collection[str]) -> Planned:
    """Append the step, after those that its agent needs, adding them if the model left them out."""
    for needed in step.agent.needs:
        if any(earlier.agent.name == needed for earlier in step.after):
            continue
        providers = [earlier for earlier in plan if earlier.agent.name == needed]
        if not providers and needed not in worked:
            task = f"Provide what the {step.agent.name} needs for this: {step.task}"
            providers = [_add(Planned(team.agent(needed), task, [], step.queries), plan, team, worked)]
        step.after += providers
    plan.append(step)
    return step
