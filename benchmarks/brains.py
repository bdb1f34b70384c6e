"""The ideal model for the peers' agents, and for ours when it takes no short cuts.

Findings and code come from the script that drives Threadcrew, so every contender's are the same. Like that script,
this one keeps no state: all that it says comes from the request in front of it.
"""

import re
from dataclasses import replace
from types import SimpleNamespace

from tests.fakes import script
from tests.fakes.model import Say
from tests.fakes.script.brain import CODE_TASKS
from tests.fakes.script.questions import Wish, understand
from tests.fakes.script.reading import Prompt, blocks
from tests.fakes.script.work import FIGURE, compute, research

FIELD = re.compile(r"\{.+?\}")


def without_short_cuts(request):
    """Threadcrew's team, given no opening queries and never calling `answer()`."""
    if script.role(request) == "coder":
        prompt = Prompt(request)
        each_line_once = "\n".join(dict.fromkeys(prompt.briefing.splitlines()))
        return _print_then_answer(request, _code(understand(prompt.last("question")), each_line_once))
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
            wish, findings = _read_coder_query(asked) or (understand(asked), _latest_findings(request))
            return _print_then_answer(request, _code(wish, findings))
    wish = understand(asked)
    if wish.reply:
        return Say(wish.reply)
    return (_transfer if "transfer_to_coder" in request.tools else _call)(request, wish, since)


def hand_tuned(request):
    asked, since = _turn(request)
    match script.role(request):
        case "researcher":
            return _research(asked, since)
        case "coder":
            return Say(calls=[("run_python", {"code": _code(understand(blocks("question", asked)[0][1]), asked)})])
    wish = understand(asked)
    if wish.reply:
        return Say(wish.reply)
    if wish.lookups and not since:
        return Say(calls=_lookups(wish, **({} if wish.code else {"final": True})))
    return Say(calls=[("coder", {"query": CODE_TASKS[wish.code], "final": True})])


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
    [(_, arguments)] = compute(
        _fake_prompt(), replace(wish, code="chart") if wish.code == "redraw" else wish, findings
    ).calls
    return arguments["code"]


def _print_then_answer(request, code):
    """Where `answer()` ends nothing, the sentence is written once: the code prints only the figures that it needs."""
    work, _, sentence = code.removesuffix('")').rpartition('answer(f"')
    if not (printed := blocks("output", request.messages[-1]["content"])):
        return Say(calls=[("run_python", {"code": f'{work}print(f"{" ".join(FIELD.findall(sentence))}")'})])
    figures = iter(printed[0][1].split())
    return Say(FIELD.sub(lambda _: next(figures), sentence))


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
        return Say(calls=_lookups(wish))
    if wish.code and len(results) == len(wish.lookups):
        return Say(calls=[("coder", {"query": _coder_query(wish, _latest_findings(request))})])
    return Say(_answer(request, wish, results))


def _lookups(wish, **more):
    return [("researcher", {"query": f"Find {' and '.join(queries)}.", **more}) for queries in wish.lookups]


def _answer(request, wish, results):
    """What Threadcrew's answer says, once: the result, what it was computed from, the sources and the caveats."""
    if wish.code == "redraw":
        findings = _latest_findings(request)
        return results[-1] + findings[findings.index("\n\nSource: ") :]
    return "\n\n".join(results[::-1] if wish.code else results)


def _coder_query(wish, findings):
    """A query for a coder that sees nothing else, in as few words as will do."""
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
