"""MCP tools as an agent uses them: approved first, never repeated blindly, and with large results kept as files."""

import hashlib
import json
import re
from dataclasses import asdict
from functools import partial
from typing import Any

from agents.files import NewFile
from agents.spec import RESERVED, TOOLS
from agents.text import block, clip
from agents.tools.mcp import OutcomeUnknown, RemoteTool, ServerError, ToolError
from agents.tools.tool import Arguments, Output, Tool
from agents.turn import Approval, Work
from agents.work.ledger import Place, label
from agents.work.run import Run, Waiting, together
from agents.work.step import Step

MAX_RESULT_CHARS = 6_000  # A longer result is data for code, and the model would only miscopy it.
PREVIEW_CHARS = 800
MAX_NAME_CHARS = 64  # The providers' limit.
DENIED = "The person denied this call, so it was not made. Do not ask again; say that it was not done."


async def remote_tools(step: Step) -> tuple[list[Tool], list[str]]:
    """The agent's MCP tools, and what is wrong with those that it has to do without."""
    grants: dict[str, set[str]] = {}
    for grant in step.agent.tools:
        if grant not in TOOLS:
            server, _, name = grant.partition(".")
            grants.setdefault(server, set()).add(name)
    if not grants:
        return [], []
    run, tools, problems = step.run, list[Tool](), []
    # Journaled, so that a replay knows the same tools even if a server has died since.
    listings = await together([run.once(f"tools:{label(step.place)}:{s}", partial(_list, run, s)) for s in grants])
    for (server, names), listing in zip(grants.items(), listings, strict=True):
        if "error" in listing:
            problems.append(listing["error"])
            continue
        offered = [RemoteTool(**tool) for tool in listing["tools"]]
        for name in sorted(names - {"", *(tool.name for tool in offered)}):
            problems.append(f"The MCP server {server} has no tool {name}. An admin can correct the team's tools.")
        for tool in offered:
            if names & {"", tool.name}:
                alias = _alias(tool, [*RESERVED, *(taken.name for taken in tools)])
                tools.append(Tool(alias, tool.description, tool.schema, partial(_use, tool)))
    run.ledger.notices |= {(*step.place, 0, 1, index): problem for index, problem in enumerate(problems)}
    return tools, problems


async def _list(run: Run, server: str) -> dict[str, Any]:
    try:
        return {"tools": [asdict(tool) for tool in await run.services.servers.tools(server)]}
    except ServerError as error:
        return {"error": str(error)}


def _alias(tool: RemoteTool, taken: list[str]) -> str:
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", f"{tool.server}_{tool.name}")
    if len(name) <= MAX_NAME_CHARS and name not in taken:
        return name
    return f"{name[: MAX_NAME_CHARS - 9]}_{_digest(f'{tool.server}.{tool.name}')[:8]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


async def _use(tool: RemoteTool, step: Step, place: Place, arguments: Arguments) -> Output:
    run, ledger, name = step.run, step.run.ledger, f"{tool.server}.{tool.name}"
    request = f"{name} {json.dumps(arguments, ensure_ascii=False, sort_keys=True)}"
    # The digest ties an approval to exactly these arguments.
    digest = _digest(request)
    call = f"{label(place)}:{digest}"
    unknown = f"`{name}` was called, but whether it took effect is unknown. Check before asking for it again."

    async def attempt() -> dict[str, Any]:
        if f"started:{call}" in run.host.journal:
            return {"error": unknown, "barred": True}
        if not tool.safe:
            if (decision := run.host.journal.get(f"approval:{call}")) is None:
                if digest in ledger.barred:
                    return {"refusal": ledger.barred[digest]}
                step.busy("waiting for approval")
                ledger.approvals[place] = Approval(f"approval:{call}", step.agent.name, name, arguments)
                raise Waiting
            if decision.get("approved") is not True:
                return {"refusal": DENIED, "barred": True}
            ledger.notices[place] = unknown  # It stands if time runs out during the call.
            await run.host.record(f"started:{call}", True)
        step.busy(f"calling {name}")
        try:
            return await _keep(run, tool, place, await run.services.servers.call(tool, arguments))
        except ToolError as error:
            return {"refusal": clip(str(error), MAX_RESULT_CHARS)}
        except ServerError as error:
            if isinstance(error, OutcomeUnknown) and not tool.safe:
                return {"error": unknown, "barred": True}
            return {"error": str(error)}

    step.start()
    if f"started:{call}" in run.host.journal:
        ledger.notices[place] = unknown
    record = await run.once(f"tool:{call}", attempt)
    ledger.notices.pop(place, None)
    text = record.get("error") or record.get("refusal") or record["text"]
    if record.get("barred"):
        ledger.barred[digest] = text
    if "error" in record:
        ledger.notices[place] = text
    elif text == DENIED:
        ledger.notices[place] = f"`{name}` was not approved, so it did not run."
    if "text" in record:
        step.output = f"`{name}` gave: {text}"
    files = (record["file"],) if "file" in record else ()
    ledger.work[place] = Work(step.agent.name, "tool", request, text, files=files, ok="text" in record)
    if files:
        ledger.previews[record["name"]] = text
        saved = f"The result is too long to show, and is saved as {record['name']} for code to load. Name that file."
        return Output(f"{saved}\n{block('preview', text)}")
    return Output(block("output", text) if "text" in record else text)


async def _keep(run: Run, tool: RemoteTool, place: Place, text: str) -> dict[str, Any]:
    if len(text) <= MAX_RESULT_CHARS:
        return {"text": text}
    name = f"{_alias(tool, [])}-{run.question.turn}-{'-'.join(map(str, place))}{_suffix(text)}"
    ((number, name),) = (await run.host.keep_files([NewFile(name, text.encode(errors="replace"))])).items()
    return {"text": clip(text, PREVIEW_CHARS), "file": number, "name": name}


def _suffix(text: str) -> str:
    """`load_table` goes by the suffix."""
    first, second, *_ = [*text[:MAX_RESULT_CHARS].strip().splitlines(), "", ""]
    if first.startswith(("[", "{")):
        return ".jsonl" if first.rstrip().endswith("}") and second.startswith("{") else ".json"
    return ".csv" if any(0 < first.count(mark) <= second.count(mark) for mark in ",;\t") else ".txt"
