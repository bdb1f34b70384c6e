"""An author and its reviewer. Code runs the loop, so no supervisor is asked and it always ends."""

import itertools
from dataclasses import replace
from functools import partial

from agents.spec import Agent
from agents.tools.tool import TEXT, Arguments, Finish, Output, Tool, as_text, given, shape
from agents.work.ledger import Place, Result, supersede
from agents.work.step import Step
from agents.work.worker import traced, work

PROTOCOL = "If the work is sound, say so in a word. If not, call revise with exactly what to change; do not redo it."
AFTERWARDS = 1_000  # Files reviews and revisions after the first draft's model calls, which never number this many.


async def _revise(step: Step, place: Place, arguments: Arguments) -> Output:
    return Output(finish=Finish(as_text(given(arguments, "notes")), decision=True))


REVISE = Tool("revise", "Send the work back to its author.", shape({"notes": TEXT}), _revise)


async def reviewed(first: Step, reviewer: Agent, revisions: int) -> Result:
    """Each draft replaces the last in the ledger. Objections that outlast the revisions reach the person."""
    ledger, author, numbers = first.run.ledger, first.agent, itertools.count(AFTERWARDS)

    def follow(agent: Agent, task: str, *inputs: Result) -> Step:
        return Step(first.run, (*first.place, next(numbers)), first.teams, agent, task, (*first.inputs, *inputs))

    first.drafts = False
    draft = ledger.results[first.place] = await work(first)
    while draft.ok:
        check = follow(reviewer, f"Check the {author.name}'s work. {first.task or ''}".strip(), draft)
        verdict = await traced(check, partial(work, protocol=PROTOCOL, extra=[REVISE]))
        if not verdict.ok:
            ledger.notices[check.place] = f"The {reviewer.name} could not check this."
        if not verdict.decisions:
            break
        task = f"Revise your work as the {reviewer.name} asks, and give all of it again. {first.task or ''}"
        again = replace(follow(author, task.strip(), draft, verdict), final=first.final, drafts=False)
        ledger.notices[check.place] = f"The {reviewer.name} still objects: {verdict.text}"
        if not revisions or not (revised := await work(again)).ok:
            break
        del ledger.notices[check.place]
        revisions -= 1
        draft = ledger.results[first.place] = replace(
            revised,
            code=revised.code or draft.code,
            warnings=revised.warnings if revised.code else draft.warnings,
            inputs=first.inputs,
            sources=revised.sources or draft.sources,
            files=supersede((replace(file, doubted=True) for file in draft.files), revised.files),
        )
    return draft
