import asyncio
import json

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.context import collect_runs
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph
from openai.types import ChatModel

from agents.errors import ModelError
from agents.models import DEFAULT_MODEL
from agents.models.prices import Prices, Tokens
from agents.turn import Usage
from tests.fakes.model import KEY, Rejection, Say
from tests.services.conversation import PICTURE, QUESTION, TOOLS, answered


async def test_an_answer_streams_and_is_counted(models, fake, api):
    fake.brain = lambda request: Say("It is about 6.48 — ประมาณ 🙂", cached_tokens=3)
    fake.tokens_per_second, pieces = 200, []
    done = await models.complete(None, QUESTION, TOOLS, on_text=pieces.append)

    (request,) = fake.requests
    assert (request.api, request.system, request.tools) == (api, "Be brief.", ["run_python"])
    assert len(pieces) > 1
    assert "".join(pieces) == done.message.content == "It is about 6.48 — ประมาณ 🙂"
    assert done.usage == Usage(models.default, request.input_tokens, request.output_tokens, 3, done.usage.cost)
    assert not done.overran


async def test_a_calls_arguments_can_be_read_while_they_stream(models, fake):
    fake.brain = lambda request: Say(calls=[("f", '{"n": 1}'), ("g", "{}")])
    seen = []
    await models.complete(None, QUESTION, TOOLS, on_call=lambda *call: seen.append(call))
    assert seen[-2:] == [("f", '{"n": 1}'), ("g", "{}")]
    assert seen[:-2] in ([], [("f", '{"n"')])  # Tokens that arrive together may be passed on together.


async def test_calls_and_reasoning_survive_a_checkpoint(models, fake, api):
    fake.brain = lambda request: Say("Computing.", [("run_python", {"code": "42 ** 0.5"}), ("run_python", "")])
    message = (await models.complete(None, QUESTION, TOOLS)).message
    assert [call["args"] for call in message.tool_calls] == [{"code": "42 ** 0.5"}, {}]
    assert message.response_metadata == {}

    serializer = JsonPlusSerializer()
    replayed = serializer.loads_typed(serializer.dumps_typed(message))
    assert replayed == message
    for reply in (message, replayed):
        await models.complete(None, answered(reply), TOOLS)
    sent = fake.requests[2].raw
    assert sent == fake.requests[1].raw
    if api == "responses":
        assert sent["store"] is False
        assert sent["input"][2]["encrypted_content"].startswith("sealed-")
        assert sent["input"][3]["phase"] == "commentary"


async def test_one_models_reasoning_is_not_sent_to_another(connect, fake):
    models = connect("responses")
    fake.brain = lambda request: Say(calls=[("run_python", {})])
    message = (await models.complete(None, QUESTION, TOOLS)).message
    await models.complete("gpt-4.1", answered(message), TOOLS)
    assert "reasoning" not in [item["type"] for item in fake.requests[1].raw["input"]]


async def test_half_an_emoji_does_not_spoil_the_request(models, fake):
    await models.complete(None, [HumanMessage("Málaga \ud83d")])
    assert fake.requests[0].messages[0]["content"] == "Málaga ?"


async def test_half_an_emoji_in_a_reply_can_be_stored(models, fake):
    fake.brain = lambda request: Say("Málaga \ud83d", [("run_python", '{"code": "\ud83d"}')])
    message = (await models.complete(None, QUESTION, TOOLS)).message
    assert (message.text, message.tool_calls) == ("Málaga ?", [])
    assert message.invalid_tool_calls[0]["args"] == '{"code": "?"}'


async def test_an_empty_reply_can_stay_in_the_history(models, fake):
    fake.brain = lambda request: Say()
    message = (await models.complete(None, QUESTION)).message
    await models.complete(None, [*QUESTION, message, HumanMessage("Well?")])
    assert (message.content, fake.rejected) == ("", [])


async def test_broken_arguments_are_never_repaired_and_leave_a_valid_history(models, fake, api):
    broken = ['{"code": "rows = rows[:10', "print(1)", r'{"code": "\ud83d"}']
    if api == "chat":  # On the Responses API, LangChain fails the whole stream for this one.
        broken.append("[1]")
    fake.brain = lambda request: Say(calls=[("run_python", arguments) for arguments in broken])
    message = (await models.complete(None, QUESTION, TOOLS)).message
    assert message.tool_calls == []
    assert [call["args"] for call in message.invalid_tool_calls] == broken

    await models.complete(None, answered(message), TOOLS)
    sent = fake.requests[1].messages[1]["tool_calls"]
    assert [json.loads(call["function"]["arguments"]) for call in sent] == [{"invalid": text} for text in broken]


async def test_ids_and_names_are_made_fit_for_the_history(models, fake):
    fake.brain = lambda request: Say(calls=[("functions.run python", {})] * 3, ids=["call_0", "call_0", None])
    first = (await models.complete(None, QUESTION, TOOLS)).message
    second = (await models.complete(None, [*answered(first), HumanMessage("More", name="the analyst")], TOOLS)).message
    assert len({call["id"] for call in first.tool_calls + second.tool_calls} - {None}) == 6


async def test_endless_text_is_cut_and_hung_up_on(models, fake):
    fake.brain = lambda request: Say("And again. ", endless=True)
    pieces = []
    done = await models.complete(None, QUESTION, on_text=pieces.append, max_chars=1001)
    assert done.overran
    assert "".join(pieces) == done.message.content == ("And again. " * 100)[:1001]
    assert done.usage.output_tokens == 251
    await fake.until(lambda: fake.active == 0)


async def test_endless_arguments_are_cut_and_do_not_run(models, fake):
    fake.brain = lambda request: Say(calls=[("run_python", '{"code": "x')], endless=True)
    done = await models.complete(None, QUESTION, TOOLS, max_chars=1000)
    assert (done.overran, done.message.tool_calls, len(done.message.invalid_tool_calls)) == (True, [], 1)
    await fake.until(lambda: fake.active == 0)


async def test_the_providers_length_limit_is_reported(models, fake):
    fake.brain = lambda request: Say("It is", [("run_python", "")], finish="length")
    done = await models.complete(None, QUESTION, TOOLS)
    assert (done.overran, done.message.content, done.message.tool_calls) == (True, "It is", [])


async def test_stopping_a_call_hangs_up(models, fake):
    fake.tokens_per_second = 0.01
    started = asyncio.Event()
    call = asyncio.create_task(models.complete(None, QUESTION, on_text=lambda text: started.set()))
    await started.wait()
    call.cancel()
    await fake.until(lambda: fake.active == 0)
    with pytest.raises(asyncio.CancelledError):
        await call


@pytest.mark.parametrize("loop_turns", range(6))
async def test_a_stop_is_not_lost_in_a_fast_stream(models, fake, loop_turns):
    fake.brain = lambda request: Say("And again. ", endless=True)
    pieces = []
    call = asyncio.create_task(models.complete(None, QUESTION, on_text=pieces.append, max_chars=400_000))
    while not pieces:  # An event would always wake at the same point of a chunk.
        await asyncio.sleep(0)
    for _ in range(loop_turns):
        await asyncio.sleep(0)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert len(pieces) < 10
    await fake.until(lambda: fake.active == 0)


async def test_hundreds_of_calls_are_open_at_once(connect, fake):
    everyone = asyncio.Barrier(260)

    async def brain(request):
        await everyone.wait()
        return Say(request.messages[0]["content"])

    fake.brain, models = brain, connect()
    done = await asyncio.gather(*(models.complete(None, [HumanMessage(str(n))]) for n in range(260)))
    assert [completion.message.content for completion in done] == [str(n) for n in range(260)]


async def test_a_refused_image_becomes_a_note_for_that_call_only(models, fake):
    asked = [HumanMessage([{"type": "text", "text": "What is this?"}, PICTURE])]

    def throttled_once(request):
        fake.brain = lambda request: Say("A logo.")
        raise Rejection("Rate limit reached on input-images per min", status=429)

    fake.takes_images = False
    await models.complete(None, asked)
    fake.takes_images = True
    fake.brain = throttled_once
    await models.complete(None, asked)

    without, _, with_image = fake.requests
    assert (without.images, with_image.images) == (0, 1)
    assert without.messages[0]["content"].startswith("What is this?\n\n[An image was attached")


@pytest.mark.parametrize(("model", "spoken"), [("gpt-5.6-luna", "chat"), ("gpt-6.2-sol", "responses")])
async def test_azure_models_that_refuse_tools_on_chat_completions_still_work(connect, fake, model, spoken):
    models = connect(base_url=f"{fake.origin}/openai/v1", default=model)
    for _ in range(2):
        await models.complete(None, QUESTION, TOOLS)
    assert [request.api for request in fake.requests] == [spoken] * 2
    assert len(fake.rejected) == 1


async def test_usage_is_estimated_for_a_server_that_will_not_count(connect, fake):
    def brain(request):
        if "stream_options" in request.raw:
            raise Rejection("Extra inputs are not permitted: stream_options", status=422)
        return Say("x" * 400)

    fake.brain = brain
    usage = (await connect().complete(None, [HumanMessage("y" * 4000)], TOOLS)).usage
    assert usage.input_tokens == pytest.approx(fake.requests[1].input_tokens, rel=0.05)
    assert usage.output_tokens == 100


async def test_a_local_server_needs_no_key_and_is_not_sent_the_environments(connect, fake, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    fake.key = "no-key"
    assert (await connect(api_key=None).complete(None, QUESTION)).message.content == "Hello."


async def test_the_default_model_is_real_and_priced_but_its_local_namesake_is_not(connect, fake):
    assert DEFAULT_MODEL in ChatModel.__args__
    hosted = connect("responses")
    await hosted.warm()
    assert fake.requests == []
    assert (await hosted.complete(None, QUESTION)).usage.cost > 0
    assert (await hosted.complete("scripted", QUESTION)).usage.cost is None
    assert (await connect().complete(DEFAULT_MODEL, QUESTION)).usage.cost is None


async def test_prices_follow_the_endpoint_and_the_cache():
    openai, private = (Prices({"openai": f"https://{host}/v1"}, {}) for host in ("api.openai.com", "models.example"))
    assert openai.cost("gpt-4.1", Tokens(100_000, 10_000, 50_000)) == pytest.approx(0.1 + 0.08 + 0.025)
    assert openai.cost("gpt-6.2-sol", Tokens(5000, 100, 0, 5000)) == pytest.approx(0.0135)
    assert openai.cost("gpt-6.2-sol", Tokens(5000, 100), "priority") == pytest.approx(0.022)
    assert private.cost("gpt-4.1", Tokens(100_000, 10_000)) is None


async def test_the_native_providers_models_are_priced(connect):
    costs = await connect(others=["anthropic:claude-haiku-4-5", "google:gemini-2.5-flash", "ollama:a"]).sample_costs()
    assert [bool(cost) for cost in costs.values()] == [False, True, True, False]


async def test_the_endpoints_models_are_listed(models, fake):
    assert await models.available() == sorted(fake.models)


async def test_a_call_is_traced_under_its_caller_without_the_key(models):
    async def agent(_):
        await models.complete(None, QUESTION, TOOLS)

    with collect_runs() as traces:
        await RunnableLambda(agent).ainvoke(None)
    (run,) = traces.traced_runs[0].child_runs
    assert run.outputs["generations"][0][0]["text"] == "Hello."
    assert run.extra["invocation_params"]["tools"] == TOOLS
    assert KEY not in repr(vars(run))


async def test_a_refused_key_stays_out_of_the_trace(models, fake):
    fake.fail("401")
    with collect_runs() as traces, pytest.raises(ModelError):
        await models.complete(None, QUESTION)
    (run,) = traces.traced_runs
    assert run.error
    assert KEY not in repr(vars(run))


async def test_a_graph_streams_the_tokens_once(models, fake):
    async def agent(state):
        return {"messages": [(await models.complete(None, state["messages"])).message]}

    graph = StateGraph(MessagesState).add_node(agent).add_edge(START, "agent").compile()
    streamed = [message.text async for message, _ in graph.astream({"messages": QUESTION}, stream_mode="messages")]
    assert "".join(streamed) == "Hello."
