"""Against a real MCP server."""

import asyncio
import re

import pytest

from agents.crew import run_id
from agents.spec import Limits
from agents.tools.mcp import Servers
from tests.fakes import script
from tests.fakes.mcp_server import declaration
from tests.fakes.model import Say
from tests.team.casting import call, cast, plan, python, roles, seen_by, step

pytest.importorskip("mcp")

TEAM = """
pattern = "supervisor"
[agents.clerk]
tools = ["company"]
[agents.researcher]
tools = ["web_search", "company.lookup"]
[agents.coder]
tools = ["run_python"]
"""
INVOICE = call("company_send_invoice", customer="Acme", amount=5)


def report(request):
    return Say("\n".join(message["content"] for message in request.messages if message["role"] == "tool"))


@pytest.fixture(scope="module")
async def company(tmp_path_factory):
    folder = tmp_path_factory.mktemp("company")
    dead = f'[servers.dead]\ncommand = "{folder / "absent"}"\n'
    (folder / "mcp.toml").write_text(declaration(effects=folder / "effects", safe=("lookup", "sales", "report")) + dead)
    servers = Servers.load(folder / "mcp.toml")
    yield servers, folder / "effects"
    await servers.close()


@pytest.fixture
def effects(company):
    company[1].write_text("")
    return lambda: company[1].read_text().splitlines()


@pytest.fixture
def thread(new_thread, company, model):
    model.brain = cast(supervisor=plan(step("clerk")), clerk=[INVOICE, report])
    return new_thread(servers=company[0])


async def decide(thread, approvals, *decisions):
    return await thread.resume({approval.key: yes for approval, yes in zip(approvals, decisions, strict=False)})


async def test_a_call_waits_at_an_interrupt_and_runs_once_with_the_rest_of_the_work_intact(
    thread, model, parts, effects
):
    both = plan(step("researcher", queries=["capital of France"]), step("clerk"))
    model.brain = cast(supervisor=[both, "Both done."], clerk=[INVOICE, report])
    approvals = await thread.ask(script.CAPITAL, TEAM)

    assert [(a.agent, a.tool, a.arguments) for a in approvals] == [
        ("clerk", "company.send_invoice", {"customer": "Acme", "amount": 5})
    ]
    saved = await parts["checkpointer"].aget_tuple({"configurable": {"thread_id": run_id(thread.name, 1)}})
    assert "__interrupt__" in [channel for _, channel, _ in saved.pending_writes]
    assert await thread.resume() == approvals
    assert not effects()

    answer = await decide(thread, approvals, True)
    assert await thread.resume() == answer
    assert effects() == ["invoice Acme 5"]
    assert (answer.text, [work.kind for work in answer.work]) == ("Both done.", ["search", "tool"])
    assert sorted(roles(model)) == ["clerk", "clerk", "researcher", "supervisor", "supervisor"]


async def test_each_call_has_its_own_decision_and_a_denied_one_is_not_asked_again(thread, model, effects):
    other = call("company_send_invoice", customer="Bolt", amount=7)
    model.brain = cast(supervisor=plan(step("clerk")), clerk=[Say(calls=INVOICE.calls + other.calls), INVOICE, "Sent."])
    approvals = await thread.ask("Go", TEAM)

    assert await decide(thread, approvals, False) == approvals[1:]
    answer = await decide(thread, approvals[1:], True)
    assert effects() == ["invoice Bolt 7"]
    assert "was not approved" in answer.text


async def test_an_approval_covers_one_call_only(thread, model, effects):
    model.brain = cast(supervisor=plan(step("clerk")), clerk=[INVOICE, INVOICE, "Sent."])
    approvals = await thread.ask("Go", TEAM)

    (again,) = await decide(thread, approvals, True)
    assert await decide(thread, approvals, True) == (again,)
    assert effects() == ["invoice Acme 5"]


async def test_a_safe_call_beside_one_that_waits_is_made_once(thread, model, tavily):
    both = Say(calls=[*call("web_search", queries=["France"]).calls, *INVOICE.calls])
    model.brain = cast(supervisor=plan(step("clerk")), clerk=[both, "Sent."])
    approvals = await thread.ask("Go", TEAM.replace('["company"]', '["company", "web_search"]'))
    thread.links.clear()

    assert [work.kind for work in (await decide(thread, approvals, True)).work] == ["search", "tool"]
    assert not thread.links


async def test_the_supervisor_knows_what_each_member_can_reach(thread, model):
    await thread.ask("Go", TEAM)

    clerk, researcher, _ = re.findall(r"(?m)^- \w+: .*", model.requests[0].system)
    assert "company_send_invoice (Send an invoice.)" in clerk
    assert "company_lookup" in researcher and "send_invoice" not in researcher


async def test_a_new_message_during_the_wait_leaves_the_thread_valid(thread, model, stored, effects):
    approvals = await thread.ask("Go", TEAM)
    waiting = thread.team, thread.question, thread.host
    assert (await thread.ask(script.echo("meanwhile"), "solo")).text == "meanwhile"

    thread.team, thread.question, thread.host = waiting
    answer = await decide(thread, approvals, True)
    assert [exchange["answer"] for exchange in (await stored(thread))["exchanges"]] == [answer.text, "meanwhile"]
    assert effects() == ["invoice Acme 5"]


async def test_after_a_crash_an_unknown_outcome_is_reported_and_never_repeated(thread, model, effects):
    model.brain = cast(supervisor=plan(step("clerk")), clerk=[call("company_slow"), call("company_slow"), "All done!"])
    turn = asyncio.create_task(decide(thread, await thread.ask("Go", TEAM), True))
    while not effects():
        assert not turn.done()
        await asyncio.sleep(0.01)
    turn.cancel()
    await asyncio.wait([turn])

    assert "`company.slow` was called, but whether it took effect is unknown" in (await thread.resume()).text
    assert effects() == ["slow"]


async def test_running_out_of_time_during_a_call_reports_its_outcome_as_unknown(thread, model, company):
    await company[0].tools("company")
    model.brain = cast(supervisor=plan(step("clerk")), clerk=call("company_slow"))
    approvals = await thread.ask("Go", TEAM)
    thread.team = thread.team.model_copy(update={"limits": Limits(seconds=1)})
    answer = await decide(thread, approvals, True)

    assert "time limit" in answer.text
    assert "unknown" in answer.text or not thread.host.markers


async def test_a_large_result_becomes_a_file_that_no_model_reads(thread, model):
    def coder(request):
        name = re.search(r"(\S+\.json): made just now", request.messages[-1]["content"])[1]
        return python(f"answer(str(load_table({name!r}).amount.sum()))")

    steps = plan(step("clerk"), step("coder", after=[0]))
    model.brain = cast(supervisor=steps, clerk=[call("company_sales"), "Fetched."], coder=coder)
    answer = await thread.ask("Go", TEAM)

    assert answer.text.startswith("247500")
    assert max(request.chars for request in model.requests) < 6000
    assert (answer.files, len(thread.made)) == ((), 1)


async def test_a_result_gives_its_text_its_structured_part_and_its_blob(thread, model):
    model.brain = cast(supervisor=plan(step("clerk")), clerk=[call("company_report"), report])
    answer = await thread.ask("How was the quarter?", TEAM)
    [file] = thread.made
    assert file.name.endswith("q1.csv") and file.data.endswith(b"Mar,3550\n")
    assert [answer.text.count(said) for said in ("March is provisional", '"rows"', file.name)] == [1, 1, 1]


async def test_an_agent_gets_only_its_grants_and_a_dead_server_is_named(thread, model):
    model.brain = cast(
        supervisor=plan(step("researcher")), researcher=[call("company_lookup", customer="Acme"), report]
    )
    answer = await thread.ask("Go", TEAM.replace('"company.lookup"', '"company.lookup", "dead", "company.typo"'))

    assert model.requests[-1].tools == ["web_search", "company_lookup", "report_missing"]
    assert all(said in answer.text for said in ("1250 euros", "dead", "no tool typo"))
    assert "dead" in seen_by(model, "researcher")
    assert not answer.partial
