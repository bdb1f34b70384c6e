"""Agents as tools: the first agent leads, and calls the others as it calls its plain tools."""

from functools import partial

from agents.patterns.job import Job, Move, Pattern
from agents.spec import Agent, Team
from agents.tools.tool import TEXT, Arguments, Output, Tool, as_text, given, shape
from agents.work.ledger import Place
from agents.work.step import Step
from agents.work.worker import traced

PROTOCOL = "Some of your tools are colleagues: give each a complete task. Make independent calls in the same reply."


def pattern(team: Team) -> Pattern:
    lead = next(iter(team.members))
    return Pattern({lead: _lead}, {lead: []}, lead)


async def _lead(job: Job, _: int) -> Move:
    lead, *others = job.team.members.values()
    tools = [Tool(agent.name, agent.description, shape({"task": TEXT}), partial(_call, job, agent)) for agent in others]
    return await job.perform(job.step(lead, final=True), PROTOCOL, tools)


async def _call(job: Job, agent: Agent, lead: Step, place: Place, arguments: Arguments) -> Output:
    task = as_text(given(arguments, "task") if "task" in arguments or len(arguments) < 2 else arguments)
    job.count_steps()
    lead.start()
    result = await traced(Step(job.run, place, lead.teams, agent, task, escalates=True), job.perform)
    return Output(result.text if result.ok else f"Failed: {result.text}")
