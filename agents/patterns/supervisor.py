"""A supervisor that plans once. It is asked again only to merge results, or when a step could not be done."""

from dataclasses import replace
from functools import partial

from agents.patterns import charts
from agents.patterns.job import Assignment, Job, Move, Pattern, roster
from agents.patterns.plan import Planned, parameters, read_plan
from agents.spec import SUPERVISOR, Agent, Team
from agents.tools.kit import switched_off
from agents.tools.tool import Arguments, Finish, Mistake, Output, Tool
from agents.work import prompts
from agents.work.ledger import Place, Result
from agents.work.run import HALTS, gravest
from agents.work.step import Step
from agents.work.worker import work

MAX_SAME_PLANS = 3  # Plans in a row for the same agents, before that counts as going in circles.

PROTOCOL = """Answer greetings, settled general knowledge and what this thread already says yourself. For anything \
else call delegate, and write nothing beside it. Your team:
{roster}
They see the question, the files and the recent thread, so keep tasks short. Use the fewest steps. Steps run in \
parallel; one that needs others' results lists their indexes (from 0) in `after`.{queries} {rhythm}"""
QUERIES = " Give each web search step `queries`."
PLAN_ONCE = "Plan everything in one call: a single last step answers the person directly."
REVIEW = "Delegate only what can start now: you decide again after it."
RESUMED = """If these results answer the question, write the answer, with their figures unchanged; charts \
and files are attached for you. If not, delegate what remains, in a new way, or say what is missing."""
UNDRAWN = "The question asks for a chart, and none is drawn yet: only the {coder} can draw one."


def pattern(team: Team) -> Pattern:
    members = list(team.members)
    edges = {SUPERVISOR: members} | {name: [SUPERVISOR] for name in members}
    return Pattern({SUPERVISOR: _supervise} | dict.fromkeys(members, _carry_out), edges, SUPERVISOR)


async def _supervise(job: Job, _: int) -> Move:
    if job.plans and (reply := _take_stock(job, job.plans[-1])):
        return reply
    team = job.team
    role = team.supervisor.prompt or "You lead a team."
    agent = Agent.model_construct(name=SUPERVISOR, prompt=role, model=team.supervisor.model)
    coder = charts.owes_chart(job) if any(result.ok for result in job.results) else None
    note = " ".join([RESUMED, UNDRAWN.format(coder=coder.name) if coder else ""]).strip() if job.plans else ""
    step = job.step(agent, None, job.results, final=not coder, passes_on=True, note=note)
    delegate = Tool("delegate", "Give steps to your team.", parameters(team), partial(_delegate, job))
    result = await work(step, _protocol(job, step), [delegate])
    if result.ok and result.decisions:
        plan = [planned for decision in result.decisions for planned in decision]
    elif coder:
        plan = [Planned(coder, charts.TASK, [])]
    else:
        return result
    if team.supervisor.review:
        plan = [planned for planned in plan if not planned.after]
    job.count_steps(len(plan))
    job.plans.append(_assign(job, plan))
    return job.plans[-1]


def _protocol(job: Job, step: Step) -> str:
    team, off = job.team, switched_off(step)
    searches = any("web_search" in agent.tools for agent in team.agents)
    rhythm = REVIEW if team.supervisor.review else PLAN_ONCE
    members = roster(list(team.members.values()))
    parts = [PROTOCOL.format(roster=members, queries=QUERIES if searches else "", rhythm=rhythm)]
    if problems := dict.fromkeys(off[tool] for agent in team.everyone() for tool in agent.tools if tool in off):
        parts.append("\n- ".join([prompts.OFF, *problems]))
    return "\n\n".join(parts)


async def _delegate(job: Job, step: Step, place: Place, arguments: Arguments) -> Output:
    plan = read_plan(arguments, job.team, {a.step.agent.name for p in job.plans for a in p if a.result and a.result.ok})
    done = {(a.step.agent.name, a.step.task, a.step.queries) for p in job.plans for a in p if a.result}
    names = {planned.agent.name for planned in plan}
    recent = [{a.step.agent.name for a in earlier} for earlier in job.plans[-MAX_SAME_PLANS:]]
    if all((p.agent.name, p.task, p.queries) in done for p in plan) or recent == [names] * MAX_SAME_PLANS:
        raise Mistake(
            f"The {' and '.join(sorted(names))} had this work already; the answer must come from the results."
        )
    return Output(finish=Finish("", decision=tuple(plan)))


def _assign(job: Job, plan: list[Planned]) -> list[Assignment]:
    awaited = {earlier for planned in plan for earlier in planned.after}
    # What an earlier plan found would be lost if a later step's result were the whole reply.
    replies = len(plan) - len(awaited) == 1 and not job.team.supervisor.review and not any(r.ok for r in job.results)
    if charts.owes_chart(job) and not any(charts.runs_code(planned.agent) for planned in plan):
        replies = False
    assignments: dict[Planned, Assignment] = {}
    for planned in plan:
        final = replies and planned not in awaited
        step = job.step(planned.agent, planned.task, job.results, queries=planned.queries, final=final, escalates=True)
        assignments[planned] = Assignment(step, [assignments[earlier] for earlier in planned.after], replies=final)
    return list(assignments.values())


async def _carry_out(job: Job, index: int) -> Move:
    """All steps start together and each waits for its own inputs, so none waits for an unrelated one."""
    assignment = job.plans[-1][index]
    try:
        for earlier in assignment.after:
            await earlier.over.wait()
        inputs = [earlier.result for earlier in assignment.after if earlier.result and earlier.result.ok]
        if len(inputs) == len(assignment.after):
            step = assignment.step
            assignment.result = await job.perform(replace(step, inputs=(*step.inputs, *inputs)))
    except HALTS as halt:
        assignment.halt = halt
    finally:
        assignment.over.set()
    return SUPERVISOR


def _take_stock(job: Job, plan: list[Assignment]) -> Result | None:
    """The reply, if the plan has produced it."""
    if halts := [assignment.halt for assignment in plan if assignment.halt]:
        raise gravest(halts)
    job.results += [assignment.result for assignment in plan if assignment.result]
    return next((a.result for a in plan if a.replies and a.result and a.result.ok), None)
