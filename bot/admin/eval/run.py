"""Running each case on each team, in a thread of its own, and reporting the scores."""

import json
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track
from rich.table import Table

from bot.admin.eval.cases import Case, read_cases
from bot.app import open_services
from bot.core.bill import Bill
from bot.core.messages import Outgoing
from bot.services import Services
from bot.settings import Settings
from bot.storage.records import Reply
from bot.terminal.platform import TerminalPlatform
from bot.terminal.session import Session


@dataclass(frozen=True)
class Grade:
    question: str
    answer: str
    fault: str | None
    bill: Bill
    seconds: float


async def run_exam(settings: Settings, cases: Path, teams: Sequence[str], as_json: bool) -> int:
    """Runs in a throwaway data folder, so that it leaves no threads and counts against no budget."""
    questions = read_cases(cases)
    with tempfile.TemporaryDirectory() as folder:
        isolated = {"threadcrew_teams_dir": settings.teams_dir, "threadcrew_mcp_file": settings.mcp_file}
        isolated |= {"threadcrew_tools_dir": settings.tools_dir, "threadcrew_databases_file": settings.databases_file}
        isolated |= {"threadcrew_data_dir": Path(folder)}
        platform = TerminalPlatform(Path(folder), replies=False, progress=False)
        async with open_services(
            settings.model_copy(update={**isolated, "threadcrew_database_url": None}), [platform]
        ) as services:
            names = [services.catalog.load(team).name for team in teams or [settings.threadcrew_team]]
            grades: dict[str, list[Grade]] = {name: [] for name in names}
            runs = list(enumerate((team, case) for team in grades for case in questions))
            for number, (team, case) in track(runs, "Asking", console=Console(stderr=True)):
                grades[team].append(await _run_case(services, f"case-{number}", team, case))
    scores = [_score(team, team_grades) for team, team_grades in grades.items()]
    if as_json:
        print(json.dumps({"model": services.models[0], "teams": scores}, ensure_ascii=False))
    else:
        _print(scores)
    return 0


async def _run_case(services: Services, thread: str, team: str, case: Case) -> Grade:
    session = Session(services, thread, _deny)
    await session.use(team)
    session.platform.saved.clear()
    began = time.monotonic()
    reply = await session.say(case.question, case.files) or Reply.plain("", "failed")
    text, charts = reply.answer.text, sum(path.suffix == ".png" for path in session.platform.saved)
    # In appended findings and sources, and in a partial answer's scratch work, the right figure may appear by chance.
    fault = (
        case.fault(reply.answer.own_text, charts)
        if reply.outcome == "answered"
        else f"no whole answer ({reply.outcome})"
    )
    if reply.answer.choices is not None:
        fault = "asked a question back"
    return Grade(case.question, text, fault, reply.bill, time.monotonic() - began)


async def _deny(_offer: Outgoing) -> bool:
    """Nobody is there to approve a tool call."""
    return False


def _score(team: str, grades: Sequence[Grade]) -> dict[str, Any]:
    bill = sum((grade.bill for grade in grades), Bill())
    return {
        "team": team,
        "right": sum(grade.fault is None for grade in grades),
        "total": len(grades),
        "model_calls": bill.calls,
        "tokens": bill.tokens,
        "cost": None if bill.unpriced else bill.cost,
        "seconds": round(sum(grade.seconds for grade in grades), 1),
        "cases": [{"question": grade.question, "answer": grade.answer, "fault": grade.fault} for grade in grades],
    }


def _print(scores: Sequence[dict[str, Any]]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    table = Table("Team", "Score", "Model calls", "Tokens", "Cost", "Time", box=None)
    for score in scores:
        for case in score["cases"]:
            if case["fault"]:
                console.print(f"✗ {score['team']}: {case['question']} → {case['fault']}", soft_wrap=True)
        cost = "unknown" if score["cost"] is None else Bill(cost=score["cost"]).price
        figures = f"{score['model_calls']:,}", f"{score['tokens']:,}", cost, f"{score['seconds']} s"
        table.add_row(score["team"], f"{score['right']}/{score['total']}", *figures)
    console.print(table)
