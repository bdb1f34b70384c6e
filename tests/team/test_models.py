"""A whole team, with its real tools' schemas, on each kind of model."""

import pytest

from agents.clients import make_models
from agents.settings import TeamSettings
from agents.tools.web import Web
from tests.fakes import script
from tests.fakes.model import Say
from tests.fakes.model_providers import FakeAnthropic, FakeGoogle, FakeOllama
from tests.fakes.tavily import PUBLISHED
from tests.team.casting import cast, plan, seen_by, step
from tests.world import eventually

pytestmark = pytest.mark.slow_to_start


@pytest.mark.parametrize("kind", [FakeAnthropic, FakeGoogle, FakeOllama])
async def test_a_team_works_on_a_native_provider(new_thread, tavily, kind):
    async with kind(script.ideal) as fake:
        models = make_models(TeamSettings(**{name.lower(): value for name, value in fake.env.items()}))
        try:
            answer = await new_thread(models=models).ask(script.AVERAGE, "solo")
        finally:
            await models.close()
    assert (answer.partial, len(answer.sources), fake.rejected) == (False, 2, [])


async def test_each_agent_reasons_with_its_own_effort(thread, model, tavily):
    team = """
        pattern = "supervisor"
        supervisor.effort = "Low"
        agents.researcher = { description = "Searches.", tools = ["web_search"] }
        agents.coder = { description = "Computes.", tools = ["run_python"], effort = "high" }
    """
    await thread.ask(script.AVERAGE, team)
    assert [request.raw.get("reasoning_effort") for request in model.requests] == ["low", None, "high"]


@pytest.mark.parametrize(("period", "dated"), [("week", True), (None, False)])
async def test_news_reaches_the_model_with_its_date_and_is_charged(new_thread, model, tavily, period, dated):
    def brain(request):
        search = ("web_search", {"queries": ["capital of France"], "news_of_last": period})
        return Say("Paris.") if request.messages[-1]["role"] == "tool" else Say(calls=[search])

    model.brain, web = brain, Web(api_key=tavily.key, base_url=tavily.url, keyless=False, credit_price=0.008)
    thread = new_thread(web=web)
    await thread.ask(script.CAPITAL, "solo")
    await web.close()
    assert (PUBLISHED in model.requests[1].messages[-1]["content"]) == dated
    assert thread.host.search_costs == [0.008]


async def test_a_step_opens_with_news_and_a_search_for_a_dropped_plan_is_charged(new_thread, model, tavily):
    web = Web(api_key=tavily.key, base_url=tavily.url, keyless=False, credit_price=0.008)
    news = plan(step("researcher", queries=["capital of France"], news_of_last="week"))
    dropped = plan(step("researcher", queries=["UK GDP"]), step("nobody"))
    model.brain, thread = cast(supervisor=[news, dropped, "Never mind."], researcher=["Paris."]), new_thread(web=web)
    await thread.ask(script.CAPITAL)
    assert PUBLISHED in seen_by(model, "researcher", 0)
    assert (tavily.queries, thread.host.search_costs) == (["capital of France"], [0.008])

    tavily.fail("500")  # So that its answer comes after the turn's last call.
    await thread.ask("And the UK's GDP?")
    await eventually(lambda: thread.host.search_costs == [0.008])
    await web.close()
