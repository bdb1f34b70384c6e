"""What a step's figures may rest on: what its tools gave, what people wrote, and figures that were traced before.

Text that a model wrote is never evidence, and neither is a value that no model was shown and no code put out.
"""

from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from functools import cached_property

from agents.conversation import Origin, Traced, has_looked_up, people_wrote
from agents.erasure import repeated
from agents.figures import Evidence, Figure, Index, find_figures, typed_figures
from agents.figures.numbers import RUN, values
from agents.prompts.files import file_entries
from agents.spec import Agent
from agents.state import Excerpt, Step, file_origins
from agents.tools.calls import Effects, Run
from agents.tools.context import Context
from agents.tools.sql import schema_evidence
from agents.tools.toolbox import switched_off

PICTURE = "picture"


class Tracer:
    def __init__(self, context: Context, agent: Agent, step: Step, calls: Sequence[Effects]) -> None:
        self._context, self._agent, self._step = context, agent, step
        self.excerpts = [excerpt for call in calls if "operands" not in call for excerpt in call.get("evidence", ())]
        self.pictures = [name for call in calls for name in call.get("pictures", ())]
        self._messages = {each["ref"] for call in calls if "messages" in call for each in call["evidence"]}
        self._results = [*step["earlier"].values(), *(r for call in calls for r in call.get("results", {}).values())]
        self._schemas = [schema.text for (shown_to, _), schema in context.schemas.items() if shown_to == step["id"]]
        self._doubted_runs: dict[str, list[str]] = {}
        self.doubted_files = {name: origin["unverified"] for name, origin in self.origins.items()}
        # A pin is there whatever is asked, so it counts only for an agent that is shown its rows.
        uploads = any(c.report and (not c.pinned or "run_python" in agent.tools) for c in context.question.files)
        before = has_looked_up(context.history) or any(result["looked_up"] for result in self._results)
        self.looked_up = bool(uploads or self._schemas or before or any("work" in call for call in calls))
        self.operands: list[Figure] = []  # Those without evidence.
        for call in (call for call in calls if "operands" in call):
            self._admit(call)

    def trace(self, figure: Figure, cited: Collection[str] = ()) -> Traced | None:
        """Where the figure stands in the evidence. One that was marked must be found exactly, and not just quoted."""
        match = None if figure.marked else self._index.weigh(figure, cited)
        if self.was_marked(figure) and not (match and match.exact and match.evidence.kind != "person"):
            return None
        if match:
            record = self._records[match.evidence]
            traced = record | {"figure": figure.text, "passage": record["passage"] or match.passage}
            if match.loose:
                traced["loose"] = True
            if doubts := record.get("rests_on") or self._doubted_runs.get(record["ref"]):
                # Putting an unverified figure out again does not verify it.
                return None if _listed(doubts).find(figure) else traced | {"rests_on": doubts}
            return traced
        if self.pictures and not figure.links:
            images = ", ".join(self.pictures)
            return Traced(figure=figure.text, kind=PICTURE, ref=images, title="", passage="", turn=self._turn)
        return None

    def repeated_in(self, text: str) -> dict[str, list[str]]:
        """`Answer.repeats`, for this text."""
        pins = {card.name for card in self._context.question.files if card.pinned}
        if not (pins or self._messages):
            return {}
        watched, others = dict[str, str](), list[str]()
        for each in self._excerpts():
            if each["kind"] == "file" and each["ref"] in pins:
                _, _, described = each["text"].partition("\n")  # The first line is our own receipt.
                watched[each["ref"]] = f"{watched.get(each['ref'], each['ref'])}\n{described}"
            elif each["kind"] == "page" and each["ref"] in self._messages:
                watched[each["ref"]] = each["text"]
            else:
                others.append(each["text"])
        return repeated(text, watched, others)

    def follow(self, run: Run, typed: Sequence[Figure]) -> None:
        """Note the unverified figures that a run was typed or loaded with. They pass to its output and its files."""
        loaded = (figure for name in run["opened"] for figure in self.doubted_files.get(name, ()))
        doubts = self._doubted_runs[run["ref"]] = list(dict.fromkeys([*(figure.text for figure in typed), *loaded]))
        self.doubted_files |= {file["name"]: doubts for file in run["files"]}

    def was_marked(self, figure: Figure) -> bool:
        return figure.marked or bool((match := self._marked.find(figure)) and match.exact)

    def _admit(self, calculation: Effects) -> None:
        """Its result becomes evidence if its operands have some, by the rule for data that is typed into code."""
        # In "1234x5678" the numbers look like parts of a name.
        asked = {value for run in RUN.findall(self._context.question.text) for value in values(run)}
        operands = (n for n in map(Decimal, calculation["operands"]) if n not in asked and not self._applies_rate(n))
        typed = (each.figure for n in operands for each in typed_figures(f"n = {n}"))
        if untraced := [figure for figure in typed if not self.trace(figure)]:
            self.operands += untraced
        else:
            self.excerpts += calculation["evidence"]
            for stale in ("_records", "_index"):
                vars(self).pop(stale, None)

    def _applies_rate(self, factor: Decimal) -> bool:
        """Whether it adds or takes off a percentage that has evidence, as 1.0725 does 7.25%."""
        return factor < 2 and any(map(self.trace, find_figures(f"{abs(factor - 1).scaleb(2):f}%")))

    @cached_property
    def origins(self) -> dict[str, Origin]:
        return file_origins(self._context.history, self._results)

    @cached_property
    def titles(self) -> dict[str, str]:
        """Of the pages that the thread has retrieved, by address."""
        exchanges = self._context.history.get("exchanges", [])
        titles = {url: title for exchange in exchanges for url, title in exchange.get("sources", ())}
        titles |= {url: title for result in self._results for url, title in result["sources"].items()}
        for each in (each for each in self.excerpts if each["kind"] == "page"):
            titles[each["ref"]] = each["title"] or titles.get(each["ref"], "")
        return titles

    @property
    def _turn(self) -> int:
        return self._context.question.turn

    @cached_property
    def _index(self) -> Index:
        return Index(self._records)

    @cached_property
    def _marked(self) -> Index:
        exchanges = self._context.history.get("exchanges", [])
        texts = [result["text"] for result in self._results] + [
            e.get("answer", "") + e.get("findings", "") for e in exchanges
        ]
        marked = [f.text for text in texts if "unverified" in text for f in find_figures(text) if f.marked]
        marked += [figure for origin in self.origins.values() for figure in origin["unverified"]]
        return _listed(marked)

    @cached_property
    def _records(self) -> dict[Evidence, Traced]:
        """The freshest first, since of equally good matches the first is taken."""
        records: dict[Evidence, Traced] = {}
        for each in self._excerpts():
            record = Traced(
                figure="", kind=each["kind"], ref=each["ref"], title=each["title"], passage="", turn=self._turn
            )
            records.setdefault(Evidence(each["kind"], each["ref"], each["text"]), record)
        history = self._context.history
        earlier = [exchange.get("figures", []) for exchange in reversed(history.get("exchanges", []))]
        for traces in (*(result["figures"] for result in self._results), *earlier, history.get("figures", [])):
            for traced in traces:
                records.setdefault(Evidence(traced["kind"], traced["ref"], traced["figure"], traced=True), traced)
        return records

    def _excerpts(self) -> Iterator[Excerpt]:
        question = self._context.question
        yield from reversed(self.excerpts)
        yield from (excerpt for result in self._results for excerpt in result["evidence"])
        for name, text in file_entries(question, self._agent, self._step).items():
            yield Excerpt(kind="file", ref=name, title="", text=text)
        yield from map(schema_evidence, self._schemas)
        said = [(question.author, question.text), *((r.author, r.text) for r in question.remarks if not r.notice)]
        said += [(note.label, note.text) for note in question.notes or ()]
        said += [("", people_wrote(exchange)) for exchange in self._context.history.get("exchanges", [])]
        yield from (Excerpt(kind="person", ref=author, title="", text=text) for author, text in said)
        prompts = "\n".join(agent.prompt for agent in self._context.team.everyone())
        yield Excerpt(kind="person", ref="the team's author", title="", text=prompts)
        yield from (
            Excerpt(kind="tool", ref=tool, title="", text=why)
            for tool, why in switched_off(self._context.clients).items()
        )


def _listed(figures: Sequence[str]) -> Index:
    return Index([Evidence("answer", "", " ; ".join(figures))])
