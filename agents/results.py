"""A step's result: the effects of its tool calls put together, with its figures and links checked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from agents.conversation import Origin, Traced
from agents.errors import CrewError, ModelError
from agents.evidence import Tracer
from agents.figures import Figure, find_figures, mark, typed_figures
from agents.figures.prose import MARK
from agents.series import save_tables
from agents.spec import Agent
from agents.state import Excerpt, FileRef, Halt, Result, Step, new_result, supersede
from agents.text import addresses, clip
from agents.tools.calls import Effects, Finish, Run
from agents.tools.context import Context

MAX_NAMED = 20  # Figures or links in one objection or notice.
EVIDENCE_CHARS = 12_000  # Of the evidence that a step used, for its reviewer.
BLOCKS = MarkdownIt().disable("inline")

FIGURES = (
    "These figures are in nothing that was retrieved, computed by code or written by a person: {}. Correct them from "
    "the evidence, have them looked up or computed, or leave them out. A figure beside a link must be on that page."
)
TYPED = (
    "These figures were typed into the code and are in no evidence: {}. Load the data from its file, or correct them."
)
OPERANDS = "A calculation counts only if its operands are in the evidence, and these are not: {}."
LINKS = "These addresses in the files were neither retrieved nor written by a person: {}. Make the files without them."
AGAIN = "Then give your whole reply again, with no word of this check. Whatever is still unsupported will be marked."


def halted(error: CrewError) -> Halt:
    return Halt(reason=str(error), error=isinstance(error, ModelError))


@dataclass
class _CodeCheck:
    """What is known of the runs of code that a result rests on."""

    traces: list[Traced] = field(default_factory=list)
    typed: list[Figure] = field(default_factory=list)  # Data with no evidence.
    links: list[str] = field(default_factory=list)  # Addresses in its files that the thread does not know.


class Draft:
    """A step's text and effects. `check` may object to it; `accept` marks what it found, and makes the result."""

    def __init__(self, context: Context, agent: Agent, step: Step, calls: Sequence[Effects], text: str) -> None:
        self._context, self._step, self._calls, self._text = context, step, calls, text
        self._tracer = Tracer(context, agent, step, calls)
        self._runs = [call["run"] for call in calls if "run" in call]
        self._traces: list[Traced] = []
        self._untraced: list[Figure] = []
        self._code, self._files = _CodeCheck(), list[FileRef]()
        self._used: list[Run] = []

    async def check(self) -> str:
        """What the author should mend, if anything. A figure that was marked before is only marked again."""
        tracer = self._tracer
        checks = [await self._check_run(run) for run in self._runs]
        cited = _cited(self._text)
        traces = [(figure, tracer.trace(figure, cited)) for figure in find_figures(self._text)]
        # A person's figure may stand beside a link only in a sentence that the link also bears out.
        borne_out = {(), *(figure.links for figure, traced in traces if traced and traced["kind"] != "person")}
        for figure, traced in traces:
            if traced and figure.links in borne_out:
                self._traces.append(traced)
            elif tracer.looked_up:
                self._untraced.append(figure)
        for run, found in zip(self._runs, checks, strict=True):
            doubted = bool(found.typed or found.links)
            self._files = supersede(
                self._files, [file | {"doubted": file["doubted"] or doubted} for file in run["files"]]
            )
        delivered, quoted = {file["id"] for file in self._files}, {traced["ref"] for traced in self._traces}
        for run, found in zip(self._runs, checks, strict=True):
            has_files = any(file["id"] in delivered for file in run["files"])
            if has_files or run is self._runs[-1] or run["ref"] in quoted:
                self._used.append(run)
                self._code.traces += found.traces
                self._code.typed += found.typed
                self._code.links += found.links if has_files else []
        new = [[f.text for f in figures if not tracer.was_marked(f)] for figures in (self._untraced, self._code.typed)]
        operands = [figure.text for figure in tracer.operands if new[0]]
        faults = {FIGURES: new[0], TYPED: new[1], OPERANDS: operands, LINKS: self._code.links}
        objections = [words.format(_named(found)) for words, found in faults.items() if found]
        return " ".join([*objections, AGAIN]) if objections else ""

    async def accept(self, finishes: Sequence[Finish] = (), halt: Halt | None = None) -> dict[str, Result]:
        """The step's own result, then those of the colleagues that it called."""
        calls, text = self._calls, mark(self._text, self._untraced)
        work = [entry for call in calls for entry in call.get("work", ())]
        choices = next((finish["choices"] for finish in finishes if "choices" in finish), None)
        decisions = [finish["decision"] for finish in finishes if finish["decision"] is not None]
        origin = self._origin(text, own_caveats=bool(work))
        quoted = [traced["passage"] for traced in (*self._traces, *self._code.traces)]
        result = new_result(
            self._step,
            text,
            announced=bool(self._step["announced"] or work or any("announced" in call for call in calls)),
            counts=bool(text or self._files),
            ok=not halt and all(finish["ok"] for finish in finishes),
            halt=halt,
            decisions=decisions if choices is None else [],  # A plan made beside a question back would prejudge it.
            choices=choices,
            silent=bool(finishes) and all("silent" in finish for finish in finishes),
            caveats=origin["caveats"],
            sources=origin["sources"],
            looked_up=self._tracer.looked_up,
            figures=[*self._traces, *self._code.traces],
            evidence=self._used_evidence(origin),
            pictures=self._tracer.pictures,
            repeats=self._tracer.repeated_in("\n".join([text, *quoted, *(entry["request"] for entry in work)])),
            code=self._runs[-1]["code"] if self._runs else "",
            warnings=self._warnings(),
            files=self._files,
            previews={name: preview for call in calls for name, preview in call.get("previews", {}).items()},
            origins={name: held for call in calls for name, held in call.get("origins", {}).items()},
            work=work,
            proposals=[call["proposal"] for call in calls if "proposal" in call],
            notices=[*(notice for call in calls for notice in call.get("notices", ())), *self._notices(origin)],
        )
        for name in (file["name"] for file in self._files if not file["alt"]):
            made = origin | {"unverified": self._tracer.doubted_files.get(name, [])}
            result["origins"] |= {name: made} if any(made.values()) or name in self._tracer.origins else {}
        if work and not self._runs:
            await save_tables(self._context.host, result)
        return {result["id"]: result} | {key: r for call in calls for key, r in call.get("results", {}).items()}

    async def _check_run(self, run: Run) -> _CodeCheck:
        found = _CodeCheck()
        for typed in typed_figures(run["code"]):
            if typed.in_answer:
                continue  # It is checked where it stands in the text.
            if traced := self._tracer.trace(typed.figure):
                found.traces.append(traced)
            else:
                found.typed.append(typed.figure)
        self._tracer.follow(run, found.typed)
        given = [each["text"] for each in self._tracer.excerpts if each["kind"] in ("file", "tool")]
        for url in run["links"]:
            if not (await self._context.host.known_link(url) or any(url in text for text in given)):
                found.links.append(url)
        return found

    def _origin(self, text: str, own_caveats: bool) -> Origin:
        """The sources and caveats of the text: its own, and those of the data that its code used."""
        tracer, traces = self._tracer, [*self._traces, *self._code.traces]
        cited = {*_cited(text), *(url for run in self._used for url in run["links"])}
        sources = {url: title for url, title in tracer.titles.items() if url in cited or url.rstrip(".,)") in cited}
        held = (traced for traced in traces if traced["kind"] == "page" and "loose" not in traced)
        sources |= {traced["ref"]: tracer.titles.get(traced["ref"]) or traced["title"] for traced in held}
        opened = [tracer.origins[name] for run in self._used for name in run["opened"] if name in tracer.origins]
        turns = {traced["turn"] for traced in self._code.traces if traced["kind"] == "page"}
        exchanges = (each for each in self._context.history.get("exchanges", []) if each["turn"] in turns)
        inherited = [caveat for holder in (*opened, *exchanges) for caveat in holder.get("caveats", ())]
        doubts = [figure for origin in opened for figure in origin["unverified"]]
        doubts += [figure for traced in traces for figure in traced.get("rests_on", ())]
        typed = {figure.text for figure in self._code.typed}  # They have a notice of their own.
        return Origin(
            sources=sources | {url: title for origin in opened for url, title in origin["sources"].items()},
            caveats=list(dict.fromkeys([*inherited, *(caveats(text) if own_caveats else ())])),
            unverified=[figure for figure in dict.fromkeys(doubts) if figure not in typed],
        )

    def _used_evidence(self, origin: Origin) -> list[Excerpt]:
        refs = {*origin["sources"], *(traced["ref"] for traced in self._traces)}
        used = [each for each in self._tracer.excerpts if each["ref"] in refs or each["kind"] != "page"]
        return [each | {"text": clip(each["text"], EVIDENCE_CHARS // len(used))} for each in used]

    def _warnings(self) -> list[str]:
        warnings: list[str] = []
        for run in self._runs:
            # A warning starts with its file's name, and no longer holds once that file has been loaded another way.
            warnings = [*(w for w in warnings if w.partition(": ")[0] not in run["code"]), *run["warnings"]]
        # A retrieved table is shown whole, or has had its receipt.
        return [warning for warning in warnings if warning.partition(": ")[0] not in self._tracer.origins]

    def _notices(self, origin: Origin) -> list[str]:
        found = {
            "Typed into the code, with no evidence found: {}.": [figure.text + MARK for figure in self._code.typed],
            "The data that the code used includes {}.": [figure + MARK for figure in origin["unverified"]],
            "A file has links that could not be confirmed: {}.": [f"`{url}`" for url in self._code.links],
        }
        coverage = [call["coverage"] for call in self._calls if "coverage" in call][-1:]
        return [*coverage, *(words.format(_named(named)) for words, named in found.items() if named)]


def caveats(text: str) -> list[str]:
    """What the model marked as caveats: the lines of its block quotes."""
    lines = re.split(r"\r\n?|\n", text)
    quotes = [token.map for token in BLOCKS.parse(text) if token.type == "blockquote_open" and token.map]
    quoted = (line.strip() for start, end in quotes for line in lines[start:end])
    return list(dict.fromkeys(caveat for line in quoted if line.startswith(">") and (caveat := line.lstrip("> "))))


def _cited(text: str) -> set[str]:
    """Its addresses, also as they were before a bar in them was escaped."""
    return {spelling for url in addresses(text) for spelling in (url, url.replace("%7C", "|"))}


def _named(items: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(items))
    return "; ".join(distinct[:MAX_NAMED]) + (f"; and {len(distinct) - MAX_NAMED} more" if distinct[MAX_NAMED:] else "")
