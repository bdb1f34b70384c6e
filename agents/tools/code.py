"""`run_python`."""

import re
from dataclasses import asdict

from langchain_core.tools import ToolException, tool

from agents.sandbox import Outcome
from agents.state import FileRef
from agents.text import block, clip
from agents.tools.calls import Effects, Finish, Output, Run, Runtime, Text
from agents.turn import Work

MAX_OUTPUT_CHARS = 8_000  # What the model sees. Anything longer is data, and belongs in a file.
MAX_EVIDENCE_CHARS = 4_000  # What `show work` keeps of it.
FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)


@tool(response_format="content_and_artifact")
async def run_python(code: Text, runtime: Runtime) -> Output:
    """Run Python in a sandbox."""
    context, step, sandbox = runtime.context, runtime.state["step"], runtime.context.clients.sandbox
    if not (code := fenced[1] if (fenced := FENCED.fullmatch(code)) else code):
        raise ToolException("The argument `code` is empty.")
    context.announce(step, "running code")
    if problem := await sandbox.problem():
        return problem, {"notices": [problem]}
    outcome = await sandbox.run(code, await context.host.open_files(), owner=context.question.person)
    new = () if outcome.error else outcome.files
    kept = await context.host.keep_files(new) if new else {}
    files = [
        FileRef(id=number, name=name, alt=file.alt, heading=file.heading, doubted=bool(outcome.doubts))
        for (number, name), file in zip(kept.items(), new, strict=True)
    ]

    answer, warnings = (outcome.answer or "").strip(), list(outcome.hinted_warnings)
    gave = "\n".join(filter(None, (clip(outcome.output.strip(), MAX_OUTPUT_CHARS), answer, outcome.error)))
    work = Work(step["agent"], "code", code, clip(gave, MAX_EVIDENCE_CHARS), files=tuple(kept), ok=not outcome.error)
    effects: Effects = {"work": [asdict(work)], "shown": warnings}
    # The model sees each of load_table's warnings once. Code that it runs after that is its considered reading.
    concerns = [*(warning for warning in warnings if warning not in runtime.state["shown"]), *outcome.doubts]
    if not outcome.error:
        effects["run"], effects["found"] = Run(code=code, files=files, warnings=warnings), work.output
        effects["previews"] = {file["name"]: "" for file in files if not file["alt"]}
        if answer and not concerns:
            effects["finish"] = Finish(text=answer, ok=True, decision=None)
    return _report(outcome, files, concerns), effects


def describe(files: list[FileRef]) -> str:
    return "; ".join(f"{file['name']} ({file['alt']})" if file["alt"] else file["name"] for file in files)


def _report(outcome: Outcome, files: list[FileRef], concerns: list[str]) -> str:
    parts = [block("output", clip(outcome.output.strip(), MAX_OUTPUT_CHARS))] if outcome.output.strip() else []
    if outcome.error:
        parts.append(block("error", outcome.error))
    if files:
        parts.append(f"Will be attached: {describe(files)}")
    if concerns:
        parts.append(block("warnings", "\n".join(concerns)))
    if outcome.answer and not outcome.error:
        parts.append(block("answer", clip(outcome.answer.strip(), MAX_OUTPUT_CHARS)))
        parts.append(
            "That answer is not sent yet. Correct the code and run it again, or if it is right, reply with it."
        )
    return "\n".join(parts) or "The code ran and printed nothing."
