"""The ideal model for each contender's agents.

Findings and programs come from one place, so every contender's are the same. Like the tests' script, this keeps no
state: all that it says comes from the request in front of it.
"""

import csv
import re
from dataclasses import replace
from types import SimpleNamespace

from benchmarks.analyses import asked_for
from tests.fakes import script
from tests.fakes.model import Say
from tests.fakes.script.brain import CODE_TASKS
from tests.fakes.script.questions import Wish, understand
from tests.fakes.script.reading import Prompt, blocks
from tests.fakes.script.work import FIGURE, compute, research

FIELD = re.compile(r"\{.+?\}")


TABLE = "\nanswer(table)"
TO_BARS = (("plt.plot(years, values, marker='o')", "plt.bar(years, values)"), ("line chart", "bar chart"))


def with_short_cuts(request):
    """Threadcrew's team, doing as its prompts say: no needless task, simple lookups in one step, marks and edits."""
    prompt = Prompt(request)
    wish = _wish(prompt.last("question") or "")
    if prompt.role == "supervisor" and not (wish.reply or prompt.results):
        steps = [{"agent": "researcher", "queries": wish.queries}] * bool(wish.lookups)
        steps += [{"agent": "coder"} | ({"after": [0]} if steps else {})] * bool(wish.code)
        return Say(calls=[("delegate", {"steps": steps})])
    if prompt.role == "coder" and not prompt.calls and (edits := _edits(wish)):
        return _edit(edits)
    if prompt.role == "coder" and not prompt.calls and wish.code == "analysis":
        return _run(_code(wish, ""))
    say = script.ideal(request)
    for link, mark in re.findall(r"(?m)^(\[.+\)) (\[\^\w+])", prompt.briefing):
        say = replace(say, text=say.text.replace(link, mark))
    return say


def without_short_cuts(request):
    """Threadcrew's team with a model that takes none: tasks, no opening queries, no `answer()` and no edits."""
    prompt = Prompt(request)
    wish = _wish(prompt.last("question") or "")
    if prompt.role == "coder":
        return _print_then_answer(request, _code(wish, "\n".join(dict.fromkeys(prompt.briefing.splitlines()))))
    if wish.code == "analysis":
        return Say(calls=[("delegate", {"steps": [{"agent": "coder", "task": wish.subject[0].case.question}]})])
    say = script.ideal(request)
    for _, arguments in say.calls:
        for step in arguments.get("steps", ()):
            step.pop("queries", None)
    return say


def peer(request):
    asked, since = _turn(request)
    match script.role(request):
        case "researcher":
            return _research(asked, since)
        case "coder":
            wish, findings = _read_coder_query(asked) or (_wish(asked), _latest_findings(request))
            edits = _edits(wish) if "edit_python" in request.tools else ()
            return _print_then_answer(request, _code(wish, findings), edits)
    wish = _wish(asked)
    if wish.reply:
        return Say(wish.reply)
    return (_transfer if "transfer_to_coder" in request.tools else _call)(request, wish, since)


def hand_tuned(request):
    asked, since = _turn(request)
    match script.role(request):
        case "researcher":
            return _research(asked, since)
        case "coder":
            return _run(_code(_wish(blocks("question", asked)[0][1]), asked))
    wish = _wish(asked)
    if wish.reply:
        return Say(wish.reply)
    if wish.lookups and not since:
        return Say(calls=[_lookup(wish, **({} if wish.code else {"final": True}))])
    return Say(calls=[("coder", {"query": CODE_TASKS.get(wish.code, "Answer it."), "final": True})])


def _wish(question):
    analysis = asked_for(question)
    return Wish(code="analysis", subject=(analysis,)) if analysis else understand(question)


def _edits(wish):
    return TO_BARS if wish.code == "redraw" else wish.subject[0].edits if wish.code == "analysis" else ()


def _run(code):
    return Say(calls=[("run_python", {"code": code})])


def _edit(edits):
    return Say(calls=[("edit_python", {"edits": list(edits)})])


def _turn(request):
    """The last thing that the agent was asked, and the messages since."""
    last = max(index for index, message in enumerate(request.messages) if message["role"] == "user")
    return request.messages[last]["content"], request.messages[last + 1 :]


def _latest_findings(request):
    return next((m["content"] for m in reversed(request.messages) if FIGURE.search(m["content"])), "")


def _fake_prompt(searches=()):
    """What the script needs to know of a prompt."""
    return SimpleNamespace(searches=searches, calls=(), tools=(), last=lambda tag: None)


# The workers


def _research(asked, since):
    task = re.fullmatch(r"Find (.+)\.", asked)
    wish = Wish(lookups=(tuple(task[1].split(" and ")),)) if task else understand(asked)
    return research(_fake_prompt(blocks("search", "\n".join(message["content"] for message in since))), wish)


def _code(wish, findings):
    if wish.code == "analysis":
        return wish.subject[0].program
    [(_, arguments)] = compute(
        _fake_prompt(), replace(wish, code="chart") if wish.code == "redraw" else wish, findings
    ).calls
    return arguments["code"]


def _print_then_answer(request, code, edits=()):
    """Where `answer()` ends nothing, the reply is written once: the code prints only the figures that it needs."""
    work, _, sentence = code.removesuffix(TABLE).removesuffix('")').rpartition('answer(f"')
    if not (printed := blocks("output", request.messages[-1]["content"])):
        if edits:
            return _edit([(old, new) for old, new in edits if new in work])
        table = "\nprint(table.to_csv(index=False))" * code.endswith(TABLE)
        return _run(f'{work}print(f"{" ".join(FIELD.findall(sentence))}"){table}')
    line, *lines = printed[0][1].splitlines()
    figures, rows = iter(line.split()), [f"|{'|'.join(row)}|" for row in csv.reader(lines)]
    rows[1:1] = ["|-" * (rows[0].count("|") - 1) + "|"] if rows else []
    return Say("\n".join([FIELD.sub(lambda _: next(figures), sentence), "", *rows]).strip())


# The supervisors


def _transfer(request, wish, since):
    """langgraph-supervisor: workers read the conversation, so a hand-off has no arguments."""
    said = {m.get("name"): m["content"] for m in since if m["role"] == "assistant" and not m.get("tool_calls")}
    needed = ["researcher"] * bool(wish.lookups) + ["coder"] * bool(wish.code)
    if waiting := [worker for worker in needed if worker not in said]:
        return Say(calls=[(f"transfer_to_{waiting[0]}", {})])
    answer = _answer(request, wish, [said[worker] for worker in needed])
    if "forward_message" in request.tools and answer == said[needed[-1]]:
        return Say(calls=[("forward_message", {"from_agent": needed[-1]})])
    return Say(answer)


def _call(request, wish, since):
    """Subagents as tools: each sees only its query, so the coder's has to hold the figures."""
    results = [message["content"] for message in since if message["role"] == "tool"]
    if wish.lookups and not results:
        return Say(calls=[_lookup(wish)])
    if wish.code and len(results) == bool(wish.lookups):
        return Say(calls=[("coder", {"query": _coder_query(wish, _latest_findings(request))})])
    return Say(_answer(request, wish, results))


def _lookup(wish, **more):
    return "researcher", {"query": f"Find {' and '.join(wish.queries)}.", **more}


def _answer(request, wish, results):
    """What Threadcrew's answer says, once: the result, what it was computed from, the sources and the caveats."""
    if wish.code == "redraw":
        findings = _latest_findings(request)
        return results[-1] + findings[findings.index("\n\nSource: ") :]
    return "\n\n".join(results[::-1] if wish.code else results)


def _coder_query(wish, findings):
    """A query for a coder that sees nothing else, in as few words as will do."""
    if wish.code == "analysis":
        return wish.subject[0].case.question
    if wish.code == "root":
        return f"Square root of {wish.subject[0]}"
    figures = FIGURE.findall(findings)
    title, _, _, unit = figures[0]
    if wish.code == "average":
        return f"Average, in {unit}: {', '.join(value for _, _, value, _ in figures)}"
    points = ", ".join(f"{year} {value}" for _, year, value, _ in figures)
    return f"A {wish.subject[0]} chart of {title}, in {unit}: {points}"


def _read_coder_query(query):
    """The wish and findings behind a `_coder_query` that holds figures. None for any other query."""
    if not (match := re.fullmatch(r"(?:Average|A (\w+) chart of (.+)), in (.+): (.+)", query)):
        return None
    kind, title, unit, points = match.groups()
    lines = [f"- {title}, {point.replace(' ', ': ')}" if kind else f"- Value: {point}" for point in points.split(", ")]
    wish = Wish(code="chart", subject=(kind,)) if kind else Wish(code="average")
    return wish, "\n".join(f"{line} {unit}" for line in lines)
