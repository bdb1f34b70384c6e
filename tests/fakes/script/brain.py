"""What the ideal model does in each seat of each built-in team."""

import re

from tests.fakes.model import Say
from tests.fakes.script import sums
from tests.fakes.script.questions import understand
from tests.fakes.script.reading import Prompt, blocks
from tests.fakes.script.work import compute, research

CANNOT_COMPUTE = "This team cannot calculate or draw."
SUMMARY_CHARS = 2_000
CODE_TASKS = {
    "root": "Calculate the square root.",
    "expression": "Work out the expression.",
    "average": "Calculate the average.",
    "chart": "Draw the chart.",
    "redraw": "Redraw the last chart as asked.",
    "total": "Total the column.",
    "signups": "Chart signups by week since March.",
}


def ideal(request):
    if "send_answer" in request.tools and "run_python" not in request.tools:  # It reads a scheduled report.
        return Say(calls=[("send_answer", {})])
    prompt = Prompt(request)
    if prompt.role == "archivist":
        return _summarise(request.messages[-1]["content"])
    wish = understand(prompt.last("question") or "")
    if "delegate" in prompt.tools:
        return _supervise(prompt, wish)
    if "revise" in prompt.tools:
        return Say("Sound.")
    if operation := next((tool for tool in ("add", "multiply") if tool in prompt.tools), None):
        return sums.operate(prompt, operation)
    if prompt.role in ("summariser", "formatter"):
        return Say(prompt.results[-1][1])
    if prompt.role == "writer":
        return Say(f"**In brief**\n\n{prompt.results[0][1]}")
    if wish.reply:
        return Say(wish.reply)
    if "divide" in prompt.tools:
        return (
            sums.lead(prompt, wish.subject[0]) if wish.code == "expression" else Say("I only add, multiply and divide.")
        )
    return _work(prompt, wish)


def _supervise(prompt, wish):
    if wish.reply:
        return Say(wish.reply)
    if problem := (wish.lookups and prompt.switched_off("search")) or (wish.code and prompt.switched_off("code")):
        return Say(problem)

    def member(*names):
        return next((name for name in names if name in prompt.colleagues), None)

    finder, coder, writer = member("researcher", "research", "searcher"), member("coder", "build"), member("writer")
    task = prompt.last("task")  # Only a nested team has one.
    lookups = [queries for queries in wish.lookups if not task or queries[0] in task] if finder else []
    steps = [
        {"agent": finder, "task": f"Find {' and '.join(queries)}."}
        | ({"queries": list(queries)} if "`queries`" in prompt.system else {})
        for queries in lookups
    ]
    after = {"after": list(range(len(steps)))} if steps else {}
    if wish.code and coder:
        steps.append({"agent": coder, "task": CODE_TASKS[wish.code]} | after)
    elif writer and (wish.article or (wish.code and steps)):
        steps.append({"agent": writer, "task": "Write it up."} | after)
    failed = any(labels.get("status") for labels, _ in prompt.results)
    if prompt.results and (failed or len(prompt.results) >= len(steps)):
        texts = [text for _, text in prompt.results]
        return Say(texts[-1] if after and len(steps) > len(lookups) else "\n\n".join(texts))
    if prompt.results:  # It is asked after every worker, and what remains needs only what is already there.
        steps = [{"agent": step["agent"], "task": step["task"]} for step in steps[len(prompt.results) :]]
    return Say(calls=[("delegate", {"steps": steps})]) if steps else Say(CANNOT_COMPUTE)


def _work(prompt, wish):
    """Whatever part of the wish this agent's tools allow, handing the rest to a peer if it has one."""
    findings = "\n\n".join(text for _, text in prompt.results)
    peer = prompt.colleagues[0] if "hand_off" in prompt.tools else None
    if wish.lookups and "web_search" in prompt.tools:
        found = research(prompt, wish)
        if found.calls or not wish.code:
            return found
        findings = found.text
    elif wish.lookups and not findings and peer:
        task = f"Find {' and '.join(wish.queries)}."
        return Say(calls=[("hand_off", {"agent": peer, "task": task})])
    if "run_python" in prompt.tools:
        return compute(prompt, wish, findings)
    if peer:
        return Say(calls=[("hand_off", {"agent": peer, "task": CODE_TASKS[wish.code], "findings": findings})])
    return Say(findings or CANNOT_COMPUTE)


def _summarise(material):
    earlier = [line for _, text in blocks("summary", material) for line in text.splitlines()]
    said = [
        line for tag in ("question", "answer", "sources") for _, t in blocks(tag, material) for line in t.splitlines()
    ]
    lines = dict.fromkeys(line[:200] for line in (*earlier, *said) if re.search(r"\w", line))
    return Say("\n".join(lines)[-SUMMARY_CHARS:])
