"""An author and its reviewer. The graph runs the loop, so no supervisor is asked and it always ends."""

from typing import Any

from langchain_core.tools import tool
from langgraph.types import Command

from agents.patterns.builder import Builder, TeamGraph
from agents.spec import Agent
from agents.state import Result, Step, TeamState, goes_on, substep, supersede
from agents.tools.calls import Output, Text, finish
from agents.worker import Role, build_worker

PROTOCOL = """Check the work against the evidence, not only the notes. If it is sound, say so in a word. If not, \
call revise with exactly what to change; do not redo it."""


@tool(response_format="content_and_artifact")
async def revise(notes: Text) -> Output:
    """Send the work back to its author."""
    return finish(notes, decision=True)


def pattern(builder: Builder, author: Agent, reviewer: Agent) -> TeamGraph:
    """`outcome` is the latest good draft. Objections that outlast the revisions reach the person."""
    writing, checking = build_worker(Role(author)), build_worker(Role(reviewer, PROTOCOL, [revise]))
    author_node, reviewer_node = builder.node(author.name), builder.node(reviewer.name)

    def next_step(state: TeamState, agent: Agent, ask: str | None, inputs: list[str], **fields: Any) -> Step:
        task = ask and f"{ask} {state['step']['task'] or ''}".strip()
        fields |= {
            "teams": state["step"]["teams"],
            "streams": False,
            "announced": (task or state["step"]["task"]) is not None,
        }
        return substep(state, len(state["results"]) + 1, agent, task, inputs, **fields)

    async def write(state: TeamState) -> Command[str]:
        if not state["results"]:
            step = next_step(state, author, None, [], final=True)
            results = await builder.perform(writing, step)
        else:
            draft, verdict = state["results"][state["outcome"]], [*state["results"].values()][-1]
            ask = f"Revise your work as the {reviewer.name} asks, and give all of it again."
            step = next_step(state, author, ask, [draft["id"], verdict["id"]], final=True)
            revised = (await builder.perform(writing, step))[step["id"]]
            if not revised["ok"]:
                outcome = revised["id"] if revised["halt"] else draft["id"]
                return builder.finish({revised["id"]: revised | {"counts": False}}, outcome)
            results = {draft["id"]: draft | {"counts": False}, verdict["id"]: verdict | {"notices": []}}
            results[revised["id"]] = _merged(draft, revised)
        if not goes_on(results[step["id"]]):
            return builder.finish(results, step["id"])
        return Command(update={"results": results, "outcome": step["id"]}, goto=reviewer_node)

    async def check(state: TeamState) -> Command[str]:
        step = next_step(state, reviewer, f"Check the {author.name}'s work.", [state["outcome"]], checks=True)
        verdict = (await builder.perform(checking, step))[step["id"]] | {"counts": False}
        if verdict["decisions"]:
            verdict["notices"].append(f"The {reviewer.name} still objects: {verdict['text']}")
        elif not verdict["ok"]:
            verdict["notices"].append(f"The {reviewer.name} could not check this.")
        if verdict["decisions"] and len(state["results"]) // 2 < builder.team.limits.revisions:
            return Command(update={"results": {step["id"]: verdict}}, goto=author_node)
        return builder.finish({step["id"]: verdict}, step["id"] if verdict["halt"] else state["outcome"])

    graph = builder.new_graph()
    graph.add_node(author_node, write, destinations=(reviewer_node,))
    graph.add_node(reviewer_node, check, destinations=(author_node, builder.end))
    return graph.add_edge(builder.start, author_node)


def _merged(draft: Result, revised: Result) -> Result:
    """The revision, with whatever of the draft it did not redo."""
    return revised | {
        "code": revised["code"] or draft["code"],
        "warnings": revised["warnings"] if revised["code"] else draft["warnings"],
        "inputs": draft["inputs"],
        "sources": revised["sources"] or draft["sources"],
        "files": supersede((file | {"doubted": True} for file in draft["files"]), revised["files"]),
    }
