"""Reading streams, also as servers other than OpenAI's write them."""

import json
import random
from itertools import pairwise

import pytest

from agents.models.replies import MAX_THOUGHT_CHARS, Reply, StreamError
from tests.fakes.model_replies import ChatReply, ResponsesReply, Say
from tests.fakes.model_requests import Request
from tests.services.conversation import TOOLS, answered

ALPHABET = 'ab {}"\\\n\r:,é한🙂\u2028\x85'


def read(*deltas, finish="stop"):
    reply = Reply(False, None, 1000)
    for choice in [*({"delta": delta} for delta in deltas), {"finish_reason": finish}]:
        reply.feed(f"data:{json.dumps({'choices': [choice]})}\n\n".encode())
    return reply


def part(arguments, name=None, **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


@pytest.mark.parametrize("writer", [ChatReply, ResponsesReply])
def test_any_reply_is_read_back_however_its_bytes_arrive(writer):
    rng = random.Random(1)

    def text():
        return "".join(rng.choices(ALPHABET, k=rng.randrange(20)))

    for _ in range(60):
        say = Say(text(), [("run", {"code": text()}) for _ in range(rng.randrange(3))])
        request = Request("", "gpt-6", "", [], [], {})
        stream = "".join(event for event, _ in writer(request, say, True).events())
        for character in ALPHABET[-5:]:  # Servers need not escape these.
            stream = stream.replace(json.dumps(character)[1:-1], character)
        data = stream.replace("\n", rng.choice(["\n", "\r\n"])).encode()
        cuts = [0, *sorted(rng.sample(range(len(data)), 40)), len(data)]

        reply = Reply(writer is ResponsesReply, None, 1000)
        for start, end in pairwise(cuts):
            reply.feed(data[start:end])
        message = reply.message("gpt-6", ())
        assert reply.finish
        assert (message.content, [(c["name"], c["args"]) for c in message.tool_calls]) == (say.text, say.calls)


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
def test_parallel_calls_are_told_apart(deltas):
    calls = read(*deltas).message("m", ()).tool_calls
    assert [(call["name"], call["args"]) for call in calls] == [("f", {"n": 1}), ("f", {"n": 2})]


async def test_signatures_and_reasoning_go_back_to_the_model_that_wrote_them(connect, fake):
    signature = {"google": {"thought_signature": "signed"}}
    reply = read({"reasoning_content": "Use code."}, part("{}", "run_python", extra_content=signature))
    await connect().complete(None, answered(reply.message("scripted", ())), TOOLS)
    sent = fake.requests[0].messages[1]
    assert (sent["content"], sent["reasoning_content"]) == ("", "Use code.")
    assert sent["tool_calls"][0]["extra_content"] == signature


def test_endless_reasoning_is_cut():
    assert read({"reasoning": "x" * MAX_THOUGHT_CHARS}, {"reasoning": "x"}).overran


def test_a_refusal_is_the_replys_text():
    assert read({"refusal": "I cannot help with that."}).message("m", ()).content == "I cannot help with that."


def test_a_server_that_admits_a_breakdown_has_not_finished():
    with pytest.raises(StreamError):
        read({"content": "It is"}, finish="error")


def test_keep_alives_are_no_sign_of_life_and_garbage_is_a_cut():
    reply = Reply(False, None, 1000)
    assert not reply.feed(b": still processing\n\n")
    with pytest.raises(StreamError):
        reply.feed(b"data: [1, 2]\n\n")
