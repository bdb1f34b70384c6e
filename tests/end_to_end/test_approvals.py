"""Against a real MCP server, over HTTP so that one serves every test."""

import asyncio

import pytest

from tests.fakes import mcp_server
from tests.fakes.model import Say
from tests.platforms import on_slack
from tests.world import eventually, plotted

TEAM = (
    'description = "Billing"\npattern = "solo"\n[agents.clerk]\nprompt = "Help."\ntools = ["company", "run_python"]\n'
)
CALLS = {
    "invoice": ("company_send_invoice", {"customer": "Customer 7", "amount": 12}),
    "balance": ("company_lookup", {"customer": "Customer 7"}),
    "books": ("company_slow", {}),
    "sales": ("company_sales", {}),
}
CHART = (
    "import glob; t = load_table(glob.glob('company*')[0]); t.groupby('region').amount.sum().plot.bar(); answer('Done')"
)


def clerk(request):
    last = request.messages[-1]
    if last["role"] == "tool":
        return Say(calls=[("run_python", {"code": CHART})]) if "saved as" in last["content"] else Say(last["content"])
    return next((Say(calls=[call]) for word, call in CALLS.items() if f"{word}!" in last["content"]), Say("Hello."))


@pytest.fixture(scope="module")
async def company(tmp_path_factory):
    effects = tmp_path_factory.mktemp("company") / "effects"
    async with mcp_server.over_http(EFFECTS=str(effects)) as url:
        yield url, effects


@pytest.fixture
async def office(stage, company):
    url, stage.effects = company
    stage.effects.write_text("")
    (stage.data / "teams").mkdir(parents=True)
    (stage.data / "teams" / "billing.toml").write_text(TEAM)
    (stage.data / "mcp.toml").write_text(mcp_server.declaration(url=url, safe=["lookup", "sales"]))
    stage.model.brain = clerk
    await stage.start(THREADCREW_TEAM="billing")
    return stage


async def test_a_call_waits_through_a_restart_and_a_new_message_and_runs_once(office):
    first = await office.ask("invoice!")
    [request] = first.replies
    assert all(word in request.text for word in ("invoice", "Customer 7", "12"))
    assert "1250" in (await office.follow_up(first, "balance!")).text
    await office.restart()
    refusal = await office.chat.press(request, "Approve", user="colleague")
    await office.chat.until(lambda: "who asked" in refusal.text)
    assert not office.effects.read_text()
    await asyncio.gather(office.chat.press(request, "Approve"), office.chat.press(request, "Approve", user="admin"))
    await office.chat.until(lambda: "Sent Customer 7" in office.chat.replies(first.thread)[-1].text)
    await office.chat.until(lambda: not any("Approve" in reply.buttons for reply in office.chat.replies(first.thread)))
    assert office.effects.read_text() == "invoice Customer 7 12\n"
    assert "Hello" in (await office.follow_up(first, "hello")).text
    assert not office.model.rejected


@pytest.mark.parametrize(("ending", "told"), [("deny", "not approved"), ("expire", "expired"), ("stop", "Stopped")])
async def test_a_call_that_is_not_approved_never_runs(office, ending, told):
    first = await office.ask("invoice!")
    if ending == "deny":
        await office.chat.press(first.answer, "Deny")
    elif ending == "expire":
        office.sql("UPDATE turns SET expires_at = 1")
    else:
        await office.follow_up(first, "stop")
    await office.chat.until(lambda: told in office.chat.replies(first.thread)[-1].text)
    await office.chat.until(lambda: not any("Approve" in reply.buttons for reply in office.chat.replies(first.thread)))
    assert not office.effects.read_text()


@on_slack
async def test_a_call_cut_off_by_a_restart_is_reported_and_not_repeated(office):
    first = await office.ask("books!")
    await office.chat.press(first.answer, "Approve")
    await eventually(office.effects.read_text)
    await office.restart()
    await office.chat.until(lambda: "unknown" in office.chat.replies(first.thread)[-1].text)
    assert office.effects.read_text() == "slow\n"


@on_slack
async def test_a_large_result_is_charted_without_passing_through_the_model(office):
    [chart] = [file for file in (await office.ask("sales!")).files if file.alt]
    assert sum(plotted(chart.data)[0]["y"]) == sum(n % 100 for n in range(5000))
    assert max(request.chars for request in office.model.requests) < 10_000


@on_slack
async def test_the_terminal_asks_too(office, threadcrew, monkeypatch):
    monkeypatch.chdir(office.folder)
    chat = await threadcrew("chat", answers=["invoice!", "n", "invoice!", "y"], env=office.env)
    assert chat.err.count("Approve?") == 2
    assert chat.out.index("not approved") < chat.out.index("Sent Customer 7")
    assert office.effects.read_text() == "invoice Customer 7 12\n"


@on_slack
async def test_a_call_that_waits_is_stopped_when_a_message_that_it_has_read_is_deleted(office):
    first = await office.ask("the key is hunter2")
    await office.follow_up(first, "invoice!")
    office.chat.delete_message(first.said.id)
    await office.chat.until(lambda: "was deleted" in office.chat.replies(first.thread)[-1].text)
    await office.idle()
    assert not any("Approve" in reply.buttons for reply in office.chat.replies(first.thread))
    assert not (office.traces(b"hunter2") or office.effects.read_text())
