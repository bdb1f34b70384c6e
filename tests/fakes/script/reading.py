"""What a request says, read as a model would read it."""

import json
import re
from functools import cached_property


def role(request):
    """The agent that is being asked: its name in the team file, "supervisor", or "archivist" for a summary."""
    match = re.match(r"You are the ([\w-]+)", request.system)
    return match[1] if match else None


def blocks(tag, text):
    """Each block of that tag, as its labels and its text."""
    found = re.findall(rf"^<{tag}((?: \w+=\"[^\"]*\")*)>\n(.*?)\n</{tag}>$", text, re.DOTALL | re.MULTILINE)
    return [(dict(re.findall(r'(\w+)="([^"]*)"', labels)), body) for labels, body in found]


class Prompt:
    def __init__(self, request):
        self.role, self.system, self.tools = role(request), request.system, request.tools
        asked = [i for i, m in enumerate(request.messages) if m["role"] == "user" and "<question" in m["content"]]
        self.briefing = request.messages[asked[-1]]["content"] if asked else ""
        self._since = request.messages[asked[-1] + 1 :] if asked else []

    def last(self, tag):
        return next((text for _, text in reversed(blocks(tag, self.briefing))), None)

    @cached_property
    def results(self):
        return blocks("result", self.briefing)

    @cached_property
    def colleagues(self):
        return re.findall(r"^- ([a-z][\w-]*): ", self.system, re.MULTILINE)

    @cached_property
    def calls(self):
        """This step's calls so far, as name, arguments and output."""
        outputs = {m["tool_call_id"]: m["content"] for m in self._since if m["role"] == "tool"}
        made = [call for message in self._since for call in message.get("tool_calls") or ()]
        return [(c["function"]["name"], json.loads(c["function"]["arguments"]), outputs[c["id"]]) for c in made]

    @cached_property
    def searches(self):
        return blocks("search", "\n".join([self.briefing, *(output for *_, output in self.calls)]))

    def switched_off(self, what):
        """The line of the prompt which says that "search", or else "code", is off."""
        notes = self.system.partition("Not available now.")[2].split("\n\n")[0].split("\n- ")[1:]
        return next((note for note in notes if note.startswith("Web search") == (what == "search")), None)
