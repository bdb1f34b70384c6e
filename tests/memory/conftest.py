import re

import pytest

from tests.end_to_end.conftest import _quick_housekeeping, platform, stage  # noqa: F401
from tests.fakes import script
from tests.fakes.model import Say
from tests.fakes.script.reading import Prompt

RULE = "Exclude test accounts"
GROWTH = "How did revenue grow?"
CORRECTION = "exclude test accounts, we always do, remember that"
# With the test account it falls by 5.2%, and without it rises by 3.4%.
REVENUE = ("revenue.csv", b"account,test,before,after\nacme,no,600,620\nbolt,no,400,414\nqa,yes,250,151\n")
NEWER = ("export-7.csv", b"test,account,before,after\nno,acme,620,700\nno,bolt,380,371\n")
CODE = """\
t = load_table({name!r})
t = {rows}
answer(f"Growth: {{t.after.sum() / t.before.sum() - 1:+.1%}}")"""


def analyst(request):
    """Follows the rule only if it is told it, and reads only a file that it is shown."""
    prompt = Prompt(request)
    question = prompt.last("question") or ""
    if question not in (GROWTH, CORRECTION):
        return script.ideal(request)
    note = [("propose_note", {"text": RULE})] if question == CORRECTION and "propose_note" in prompt.tools else []
    if "delegate" in prompt.tools:
        return Say(calls=[*note, ("delegate", {"steps": [{"agent": "coder"}]})])
    if not (names := re.findall(r"(?m)^(\S+\.csv): ", prompt.last("files") or "")):
        return Say("I have no data.")
    excluded = question == CORRECTION or RULE in prompt.system
    code = CODE.format(name=names[0], rows="t[t.account != 'qa']" if excluded else "t")
    return Say(calls=[*note, ("run_python", {"code": code})])


def proposing(*proposals):
    def brain(request):
        calls = [("propose_note", arguments) for arguments in proposals]
        return Say("Understood.") if Prompt(request).calls else Say(calls=calls)

    return brain


@pytest.fixture
async def world(stage):  # noqa: F811
    stage.model.brain = analyst
    await stage.start()
    return stage


def only_on_slack(test):
    """For what no platform's code takes part in."""
    return pytest.mark.parametrize("platform", ["slack"])(test)
