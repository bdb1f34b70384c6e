"""What the person is told of each arrival. An archive gets a line for each layout, not for each file."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from agents.files import Report, by_topic, plainly
from bot.features.uploads.arrivals import Arrival
from bot.markdown import escape

T = TypeVar("T", bound=Hashable)

NAMED = 3  # Files named in one line.
MAX_LINES = 10  # Of each sort for one archive: layouts, warnings, and reasons for leaving members out.


def receipt(arrival: Arrival) -> str:
    if arrival.error:
        return f"⚠️ I could not read **{escape(arrival.source.name)}**: {arrival.error}"
    reports = {file.name: file.report for file in arrival.stored if file.report}
    if len(reports) == 1 and not arrival.unread:
        return file_receipt(*reports.popitem())
    layouts = _grouped((tuple(report.columns.items()) or name, name) for name, report in reports.items())
    problems = _grouped((member.problem, member.name) for member in arrival.unread)
    count = f"{len(reports):,} of {len(reports) + len(arrival.unread):,}" if arrival.unread else f"{len(reports):,}"
    lines = [
        f"🗜️ **{escape(arrival.source.name)}**: {count} files read",
        *_capped("📎", [(names, _layout([reports[name] for name in names])) for names in layouts.values()], "read too"),
        *_capped("⚠️", _warnings(reports), "other warnings"),
        *_capped("⚠️ I could not read", [(names, problem) for problem, names in problems.items()], "other reasons"),
    ]
    return "\n".join(lines)


def file_receipt(name: str, report: Report) -> str:
    warnings = (f"⚠️ {escape(plainly(warning))}" for warning in report.warnings)
    return "\n".join([f"📎 **{escape(name)}**: {escape(report.receipt)}", *warnings])


def problems(arrival: Arrival) -> list[str]:
    """For the model, in plain text."""
    if arrival.error:
        return [f"The file {arrival.source.name} could not be read: {arrival.error}"]
    grouped = list(_grouped((member.problem, member.name) for member in arrival.unread).items())[:MAX_LINES]
    return [f"In {arrival.source.name}, {listed(names)} could not be read: {problem}" for problem, names in grouped]


def listed(names: Sequence[str]) -> str:
    more = len(names) - NAMED
    return ", ".join(names[:NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _grouped(pairs: Iterable[tuple[T, str]]) -> dict[T, list[str]]:
    """The largest group first."""
    groups = defaultdict(list)
    for key, name in pairs:
        groups[key].append(name)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def _warnings(reports: Mapping[str, Report]) -> list[tuple[list[str], str]]:
    """One doubt about many files is said once, in the first one's words."""
    topics = by_topic(warning for name, report in reports.items() for warning in report.about(name))
    lines = []
    for said in sorted(topics, key=len, reverse=True):
        first = " ".join(plainly(warning) for name, warning in said if name == said[0][0])
        alike = all(plainly(warning) in first for _, warning in said)
        lines.append((list(dict(said)), first if alike else f"In the first: {first}"))
    return lines


def _layout(reports: Sequence[Report]) -> str:
    if len(reports) == 1:
        return reports[0].receipt
    if len({report.receipt for report in reports}) == 1:
        return f"{len(reports)} files with the same columns, each {reports[0].receipt}"
    return f"{len(reports)} files with the same columns, the first {reports[0].receipt}"


def _capped(lead: str, lines: list[tuple[list[str], str]], rest: str) -> list[str]:
    if len(lines) > MAX_LINES:
        others = dict.fromkeys(name for names, _ in lines[MAX_LINES - 1 :] for name in names)
        lines = [*lines[: MAX_LINES - 1], (list(others), rest)]
    return [f"{lead} {listed([f'**{escape(name)}**' for name in names])}: {escape(text)}" for names, text in lines]
