"""A fixed chain: each agent works on the result of the one before. `solo` is a chain of one."""

from functools import partial

from agents.patterns.job import Job, Move, Pattern
from agents.spec import Team

DEFAULT_TASK = "Do your part, using the result above."


def pattern(team: Team) -> Pattern:
    names = list(team.members)
    following = dict(zip(names, [*names[1:], None], strict=True))
    nodes = {name: partial(_stage, name, after) for name, after in following.items()}
    return Pattern(nodes, {name: [after] if after else [] for name, after in following.items()}, names[0])


async def _stage(name: str, following: str | None, job: Job, _: int) -> Move:
    agent = job.team.agent(name)
    task = agent.description or DEFAULT_TASK if job.results else None
    step = job.step(agent, task, job.results[-1:], final=not following)
    if following:
        step.start()
    result = await job.perform(step)
    job.results.append(result)
    return following if following and result.ok else result
