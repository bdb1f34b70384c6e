"""Peers that hand work to each other. Only a tool call passes it on and only a reply ends it, never a phrase."""

from collections import Counter
from dataclasses import replace
from functools import partial

from agents.errors import LimitReached
from agents.patterns import charts
from agents.patterns.job import Job, Move, Pattern, roster
from agents.spec import Team, find, suggest
from agents.tools.tool import TEXT, Arguments, Finish, Mistake, Output, Tool, as_text, shape
from agents.work.ledger import Place
from agents.work.step import Step

MAX_SAME_HAND_OFFS = 2  # Going back once for something missing is teamwork. A third time is ping-pong.

PROTOCOL = """Your colleagues:
{roster}
Do your part. If some of the question is left that a colleague can do, call hand_off with all that you found: they \
cannot see your tool results. If not, your reply ends the work."""


def pattern(team: Team) -> Pattern:
    names = list(team.members)
    edges = {name: [other for other in names if other != name] for name in names}
    return Pattern({name: partial(_take_over, name) for name in names}, edges, _last_active)


def _last_active(job: Job) -> str:
    members = job.team.members
    last = next((e["agent"] for e in reversed(job.run.history.get("exchanges", [])) if "agent" in e), None)
    return last if last and last in members else next(iter(members))


async def _take_over(name: str, job: Job, _: int) -> Move:
    job.count_steps()
    peers = [agent for agent in job.team.members.values() if agent.name != name]
    names = [peer.name for peer in peers]
    parameters = shape({"agent": TEXT | {"enum": names}, "task": TEXT}, findings=TEXT)
    hand_off = Tool("hand_off", "Pass the work to a colleague.", parameters, partial(_hand_off, names))
    task = job.results[-1].decisions[0][1] if job.results else None
    inputs = [result for result in job.results if result.text]
    step = job.step(job.team.agent(name), task, inputs, final=True, passes_on=True)
    result = await job.perform(step, PROTOCOL.format(roster=roster(peers)), [hand_off])
    ends_on_findings = result.ok and result.first_hand and not result.decisions and not charts.runs_code(step.agent)
    if ends_on_findings and (coder := charts.owes_chart(job)):
        job.run.drop_draft()
        result = replace(result, decisions=((coder.name, charts.TASK),))
    if not result.ok or not result.decisions:
        return result
    job.results.append(result)
    peer: str = result.decisions[0][0]
    if Counter((r.agent, r.decisions[0][0]) for r in job.results)[name, peer] > MAX_SAME_HAND_OFFS:
        raise LimitReached(f"The {name} and the {peer} kept handing the work back and forth. Ask in other words.")
    return peer


async def _hand_off(peers: list[str], step: Step, place: Place, arguments: Arguments) -> Output:
    wanted = as_text(arguments.get("agent"))
    if not (peer := peers[0] if len(peers) == 1 and not wanted else find(wanted, peers)):
        raise Mistake(f"There is no colleague {wanted[:40]!r}. {suggest(wanted, peers)}")
    step.start()
    task = as_text(arguments.get("task")).strip() or "Carry on with the question."
    return Output(finish=Finish(as_text(arguments.get("findings")).strip(), decision=(peer, task)))
