"""Streams as servers other than OpenAI's write them."""

import copy
import json
import random

import pytest

from agents.errors import ModelError
from agents.models import stream
from agents.models.providers.completions import joined
from tests.fakes.model import Rejection, Say
from tests.services.conversation import QUESTION, TOOLS, answered

ALPHABET = 'ab {}"\\\n\r:,é한🙂\u2028\x85'
FINISH = f"data: {json.dumps({'choices': [{'index': 0, 'finish_reason': 'stop'}]})}"


@pytest.fixture
def read(connect, fake):
    async def read(*deltas, finish=None, **options):
        fake.brain = lambda request: Say(deltas=deltas, finish=finish)
        return await connect(**options).complete(None, QUESTION, TOOLS)

    return read


def part(arguments, name=None, **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


async def test_any_reply_is_read_back(models, fake):
    rng = random.Random(1)

    def text():
        return "".join(rng.choices(ALPHABET, k=rng.randrange(20)))

    for _ in range(20):
        say = Say(text(), [("run", {"code": text()}) for _ in range(rng.randrange(3))])
        fake.brain = lambda request, say=say: say
        message = (await models.complete(None, QUESTION, TOOLS)).message
        assert (message.content, [(c["name"], c["args"]) for c in message.tool_calls]) == (say.text, say.calls)


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize(
    "deltas",
    [
        [part('{"n": 1}', "f", index=0, id="a"), part('{"n": 2}', "f", index=0, id="b")],
        [part('{"n": 1}', "f"), part('{"n": 2}', "f")],
        [part({"n": 1}, "f", index=0), part({"n": 2}, "f", index=1)],
        [part('{"n"', "f", index=0), part('{"n"', "f", index=1), part(": 1}", index=0), part(": 2}", index=1)],
        [part('{"n"', "f", id="a"), part(": 1}", "f", id="a"), part("", "f", id="a"), part('{"n": 2}', "f", id="b")],
    ],
    ids=["one index", "no index", "objects", "interleaved", "repeated names"],
)
async def test_parallel_calls_are_told_apart(read, deltas):
    calls = (await read(*deltas)).message.tool_calls
    assert [(call["name"], call["args"]) for call in calls] == [("f", {"n": 1}), ("f", {"n": 2})]


async def test_extra_fields_go_back_only_to_the_model_that_wrote_them(read, connect, fake):
    signature = {"google": {"thought_signature": "signed"}}
    thought = {"type": "reasoning.text", "index": 0, "format": "v1"}
    sealed = [{"type": "reasoning.encrypted", "index": 0, "id": name, "data": name * 2} for name in "ab"]
    done = await read(
        {"reasoning_content": "", "reasoning": "Use ", "reasoning_details": [thought | {"text": "Use "}], "score": 0.1},
        {"reasoning": "code.", "reasoning_details": [thought | {"text": "code.", "signature": None}], "score": 0.2},
        {"reasoning": None, "reasoning_details": [thought | {"signature": "s"}, *sealed]},
        part("{}", "run_python", index=0, extra_content=signature),
        part("{}", "run_python", index=1),
    )
    for model in (None, "scripted-large"):
        await connect().complete(model, answered(done.message), TOOLS)

    same, other = (request.messages[1] for request in fake.requests[1:])
    assert (same["reasoning_content"], same["reasoning"], same["score"]) == ("", "Use code.", 0.2)
    assert same["reasoning_details"] == [thought | {"text": "Use code.", "signature": "s"}, *sealed]
    assert [call.get("extra_content") for call in same["tool_calls"]] == [signature, None]
    assert other.keys() == {"role", "content", "tool_calls"}
    assert "extra_content" not in other["tool_calls"][0]


async def test_a_server_that_refuses_its_own_extra_field_is_not_sent_it_again(read, connect, fake):
    def brain(request):
        if "channel" in request.messages[1]:
            raise Rejection("Property 'channel' is unsupported.")
        return Say("Done.")

    history = answered((await read({"channel": "analysis"}, part("{}", "run_python"))).message)
    fake.brain, models = brain, connect()
    for _ in range(2):
        await models.complete(None, history, TOOLS)
    assert ["channel" in request.messages[1] for request in fake.requests[1:]] == [True, False, False]


async def test_endless_reasoning_is_cut(read):
    assert (await read({"reasoning": "x" * stream.MAX_REASONING_CHARS}, {"reasoning": "x"})).overran


async def test_a_refusal_is_the_replys_text(read):
    assert (await read({"refusal": "I cannot help with that."})).message.content == "I cannot help with that."


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
async def test_content_may_come_as_a_list_of_parts(read):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}
    done = await read({"content": [thinking]}, {"content": [{"type": "text", "text": "It is "}]}, {"content": "6."})
    assert done.message.content == "It is 6."


async def test_a_server_that_admits_a_breakdown_has_not_finished(read):
    with pytest.raises(ModelError, match="cut off"):
        await read({"content": "It is"}, finish="error")


@pytest.mark.parametrize("garbage", ["data: [1, 2]", "data: {oops", 'data: {"choices": 1}'])
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
async def test_garbage_is_a_cut(read, garbage):
    with pytest.raises(ModelError, match="cut off"):
        await read(garbage)


async def test_garbage_after_the_end_does_not_spoil_an_answer(read):
    assert (await read({"content": "It is 6."}, FINISH, "data: DONE")).message.content == "It is 6."


async def test_a_gateways_status_inside_a_stream_counts(read):
    with pytest.raises(ModelError, match="HTTP 502"):
        await read(f"data: {json.dumps({'error': {'code': 502, 'message': 'Provider disconnected'}})}")


async def test_keep_alives_are_no_sign_of_life(read, fake):
    fake.tokens_per_second = 200
    with pytest.raises(ModelError, match="silence"):
        await read(*[": still processing"] * 1000, timeout=0.05)


async def test_a_finished_answer_does_not_wait_long_for_its_usage(read, fake, monkeypatch):
    monkeypatch.setattr(stream, "USAGE_SECONDS", 0.01)
    fake.tokens_per_second = 200
    done = await read({"content": "It is 6."}, FINISH, *[": still counting"] * 1000)
    assert (done.message.content, done.usage.output_tokens) == ("It is 6.", 2)
    await fake.until(lambda: fake.active == 0)


def test_joining_chunks_changes_no_text_and_no_arguments():
    def whole(chunks):
        deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
        calls = [call for delta in deltas for call in delta.get("tool_calls", ())]
        arguments = ["".join(c["function"]["arguments"] for c in calls if c["index"] == n) for n in range(2)]
        names = [call["function"]["name"] for call in calls if "name" in call["function"]]
        return *("".join(delta.get(key, "") for delta in deltas) for key in ("content", "reasoning")), arguments, names

    rng = random.Random(1)
    for _ in range(200):
        chunks = []
        for text in rng.choices(ALPHABET, k=12):
            function = {"arguments": text} | rng.choice([{}, {}, {"name": "f"}])
            call = {"tool_calls": [{"index": rng.randrange(2), "function": function}]}
            delta = rng.choice([{"content": text}, {"reasoning": text}, call, call | {"content": text}])
            chunks.append({"choices": [{"delta": {"content": ""} | delta}]})
        assert whole(chunks) == whole(list(joined(copy.deepcopy(chunks))))
