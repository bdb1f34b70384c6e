"""Puts other lines in the mouths of some agents. The rest stay ideal."""

import asyncio
import itertools

from tests.fakes.model import Say
from tests.fakes.script import ideal, role


def cast(**parts):
    """Each part is a reply, a function of the request, or a list of these whose last item repeats."""
    lines = {name: part if isinstance(part, list) else [part] for name, part in parts.items()}
    lines = {name: itertools.chain(part, itertools.repeat(part[-1])) for name, part in lines.items()}

    def brain(request):
        line = next(lines[role(request)]) if role(request) in lines else ideal
        return Say(line) if isinstance(line, str) else line(request) if callable(line) else line

    return brain


def call(tool, /, **arguments):
    return Say(calls=[(tool, arguments)])


def plan(*steps):
    return call("delegate", steps=list(steps))


def step(agent, task="Do it.", **more):
    return {"agent": agent, "task": task, **more}


def python(code):
    return call("run_python", code=code)


async def hang(request):
    await asyncio.Event().wait()


def roles(model):
    return [role(request) for request in model.requests]


def seen_by(model, name, index=-1):
    """All the text of one of that agent's requests."""
    request = [request for request in model.requests if role(request) == name][index]
    return "\n".join([request.system, *(message["content"] for message in request.messages)])
