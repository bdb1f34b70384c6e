"""`run_python`."""

import re
from dataclasses import asdict
from typing import Any

from agents.text import block, clip
from agents.tools.tool import TEXT, Arguments, Finish, Output, Tool, as_text, given, shape
from agents.turn import Work
from agents.work.ledger import Made, Place, label, supersede
from agents.work.step import Step

MAX_OUTPUT_CHARS = 8_000  # What the model sees. Anything longer is data, and belongs in a file.
MAX_EVIDENCE_CHARS = 4_000  # What `show work` keeps of it.
FENCED = re.compile(r"\s*```\w*\n(.*)\n```\s*", re.DOTALL)


async def _run_python(step: Step, place: Place, arguments: Arguments) -> Output:
    run, code = step.run, as_text(given(arguments, "code"))
    code = fenced[1] if (fenced := FENCED.fullmatch(code)) else code

    async def execute() -> dict[str, Any]:
        if problem := await run.services.sandbox.problem():
            return {"off": problem}
        outcome = await run.services.sandbox.run(code, await run.host.open_files(), owner=run.question.person)
        files = () if outcome.error else outcome.files
        kept = await run.host.keep_files(files) if files else {}
        made = [
            Made(number, name, file.alt, file.heading, bool(outcome.doubts))
            for (number, name), file in zip(kept.items(), files, strict=True)
        ]
        return {
            "output": clip(outcome.output.strip(), MAX_OUTPUT_CHARS),
            "error": outcome.error,
            "answer": (outcome.answer or "").strip(),
            "warnings": list(outcome.hinted_warnings),
            "doubts": list(outcome.doubts),
            "files": [asdict(file) for file in made],
        }

    async with step.coding:
        step.busy("running code")
        record = await run.once(f"code:{label(place)}", execute)
    if "off" in record:
        run.ledger.notices[place] = record["off"]
        return Output(record["off"])

    made, ok = [Made(**file) for file in record["files"]], not record["error"]
    gave = "\n".join(filter(None, (record["output"], record["answer"], record["error"])))
    evidence = clip(gave, MAX_EVIDENCE_CHARS)
    run.ledger.work[place] = Work(step.agent.name, "code", code, evidence, files=tuple(f.id for f in made), ok=ok)
    # The model sees each of load_table's warnings once. Code that it runs after that is its considered reading.
    concerns = [*(warning for warning in record["warnings"] if warning not in step.shown), *record["doubts"]]
    step.shown.update(record["warnings"])
    if ok:
        step.code, step.output, step.files = code, evidence, supersede(step.files, made)
        # A warning starts with its file's name, and no longer holds once that file has been loaded another way.
        standing = (warning for warning in step.warnings if warning.partition(": ")[0] not in code)
        step.warnings = (*standing, *record["warnings"])
        run.ledger.previews |= {file.name: "" for file in made if not file.alt}
    finish = Finish(record["answer"]) if ok and record["answer"] and not concerns else None
    return Output(_report(record, made, concerns), finish)


def _report(record: dict[str, Any], made: list[Made], concerns: list[str]) -> str:
    parts = [block("output", record["output"])] if record["output"] else []
    if record["error"]:
        parts.append(block("error", record["error"]))
    if made:
        parts.append("Will be attached: " + "; ".join(f"{f.name} ({f.alt})" if f.alt else f.name for f in made))
    if concerns:
        parts.append(block("warnings", "\n".join(concerns)))
    if record["answer"] and not record["error"]:
        parts.append(block("answer", clip(record["answer"], MAX_OUTPUT_CHARS)))
        parts.append(
            "That answer is not sent yet. Correct the code and run it again, or if it is right, reply with it."
        )
    return "\n".join(parts) or "The code ran and printed nothing."


RUN_PYTHON = Tool("run_python", "Run Python in a sandbox.", shape({"code": TEXT}), _run_python)
