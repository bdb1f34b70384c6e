"""MCP tools and the operator's own: approved first, never repeated blindly, and with large results kept as files."""

import asyncio
import json
import re
from dataclasses import asdict

from langgraph.types import interrupt

from agents.errors import FileError
from agents.files import NewFile
from agents.spec import RESERVED, TOOLS, Agent
from agents.state import Excerpt
from agents.text import block, clip, digest
from agents.tools.calls import CallState, Effects, Output
from agents.tools.context import Clients, Context
from agents.tools.mcp import OutcomeUnknown, RemoteTool, ServerError, Servers, ToolError, ToolResult
from agents.tools.plugins import Plugins
from agents.tools.reading import saved
from agents.turn import Work

MAX_RESULT_CHARS = 6_000  # A longer result is data for code, and the model would only miscopy it.
PREVIEW_CHARS = 800
MAX_NAME_CHARS = 64  # The providers' limit.
NOT_AGAIN = "Do not make this call again; say what became of it."


async def granted(clients: Clients, agent: Agent) -> tuple[dict[str, RemoteTool], list[str]]:
    """The agent's external tools by the names that its model sees, and what is wrong with those that it lacks."""
    grants: dict[str, set[str]] = {}
    for provider, _, name in (grant.partition(".") for grant in agent.tools if grant not in TOOLS):
        grants.setdefault(provider, set()).add(name)
    tools, problems = dict[str, RemoteTool](), []
    listings = (_provider(clients, provider).tools(provider) for provider in grants)
    offers = await asyncio.gather(*listings, return_exceptions=True) if grants else []
    for (provider, names), offered in zip(grants.items(), offers, strict=True):
        if isinstance(offered, ServerError):
            problems.append(str(offered))
        elif isinstance(offered, BaseException):
            raise offered
        else:
            for name in sorted(names - {"", *(tool.name for tool in offered)}):
                problems.append(f"{provider} has no tool {name}. An admin can correct the team's tools.")
            for tool in (tool for tool in offered if names & {"", tool.name}):
                tools[_alias(tool, [*RESERVED, *tools])] = tool
    return tools, problems


async def call(context: Context, state: CallState, tool: RemoteTool, key: str) -> Output:
    """An unsafe call interrupts the graph for approval, and leaves a marker under `key` before it is made.

    A checkpoint cannot say whether a call that was under way took effect. The marker keeps it from being repeated.
    """
    host, step, arguments = context.host, state["step"], state["call"]["args"]
    label = f"{tool.server}.{tool.name}"
    request = f"{label} {json.dumps(arguments, ensure_ascii=False, sort_keys=True)}"

    def failed(text: str, *notices: str) -> Output:
        work = Work(step["agent"], "tool", request, notices[0] if notices else text, ok=False)
        return text, {"work": [asdict(work)], "notices": list(notices)}

    async def barred(notice: str) -> Output:
        """No call with the same arguments is made, or offered for approval, in the rest of the turn."""
        await host.mark(digest(request), notice)
        return failed(f"{notice} {NOT_AGAIN}", notice)

    unknown = f"`{label}` was called, but whether it took effect is unknown. Check before asking for it again."
    if notice := host.markers.get(key) or host.markers.get(digest(request)):
        return await barred(notice)
    if not tool.safe:
        context.announce(step, "waiting for approval")
        if interrupt({"agent": step["agent"], "tool": label, "arguments": arguments}) is not True:
            return await barred(f"`{label}` was not approved, so it did not run.")
        await host.mark(key, unknown)
    context.announce(step, f"calling {label}")
    try:
        result = await _provider(context.clients, tool.server).call(tool, arguments)
    except ToolError as error:
        return failed(clip(str(error), MAX_RESULT_CHARS))
    except ServerError as error:
        if isinstance(error, OutcomeUnknown) and not tool.safe:
            return await barred(unknown)
        return failed(str(error), str(error))

    result = ToolResult((result,)) if isinstance(result, str) else result
    stem = f"{_alias(tool, [])}-{digest(key)[:6]}"
    files = [NewFile(f"{stem}-{file.name}", file.data) for file in result.files]
    for part in (part for part in result.parts if len(part) > MAX_RESULT_CHARS):
        files.append(NewFile(stem + (f"-{len(files)}" if files else "") + _suffix(part), part.encode(errors="replace")))
    text = "\n".join(part for part in result.parts if len(part) <= MAX_RESULT_CHARS)
    try:
        told, effects = saved(await host.take_in(files)) if files else ("", Effects())
    except FileError as error:
        told, effects = f"The rest of the result could not be read: {error}", Effects()
    shown = "\n".join(filter(None, [block("output", text) if text or not files else "", told]))
    text = "\n".join(
        filter(None, [text, *(f"{name}: {clip(p, PREVIEW_CHARS)}" for name, p in effects.get("previews", {}).items())])
    )
    effects["work"], effects["found"] = [asdict(Work(step["agent"], "tool", request, text))], f"`{label}` gave: {text}"
    return shown, effects | {"evidence": [Excerpt(kind="tool", ref=label, title="", text=shown)]}


def _provider(clients: Clients, name: str) -> Plugins | Servers:
    return clients.plugins if name in clients.plugins.names else clients.servers


def _alias(tool: RemoteTool, taken: list[str]) -> str:
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", f"{tool.server}_{tool.name}")
    if len(name) <= MAX_NAME_CHARS and name not in taken:
        return name
    return f"{name[: MAX_NAME_CHARS - 9]}_{digest(f'{tool.server}.{tool.name}')[:8]}"


def _suffix(text: str) -> str:
    """`load_table` goes by the suffix."""
    first, second, *_ = [*text[:MAX_RESULT_CHARS].strip().splitlines(), "", ""]
    if first.startswith(("[", "{")):
        return ".jsonl" if first.rstrip().endswith("}") and second.startswith("{") else ".json"
    return ".csv" if any(0 < first.count(mark) <= second.count(mark) for mark in ",;\t") else ".txt"
