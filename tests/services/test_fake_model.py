"""The fake is only proof if it is strict, and if the stock client understands it."""

import openai
import pytest
from langchain_openai import ChatOpenAI

from tests.fakes.model import KEY, MODEL, Say
from tests.services.conversation import QUESTION, TOOLS

USER = {"role": "user", "content": "Hi"}
CALL = {"id": "a", "type": "function", "function": {"name": "run_python", "arguments": "{}"}}


def tool(name="run", **schema):
    return [{"type": "function", "function": {"name": name, "parameters": {"type": "object", **schema}}}]


@pytest.mark.parametrize("streaming", [True, False])
async def test_the_stock_client_reads_it(fake, api, streaming):
    fake.brain = lambda request: Say("Computing.", [("run_python", {"code": "1 + 1"})])
    async with openai.DefaultAioHttpClient() as http:
        options = {"use_responses_api": api == "responses", "streaming": streaming, "stream_usage": True}
        chat = ChatOpenAI(model=MODEL, base_url=fake.url, api_key=KEY, http_async_client=http, client=http, **options)
        message = await chat.bind_tools(TOOLS).ainvoke(QUESTION)
    assert (message.text, message.tool_calls[0]["args"]) == ("Computing.", {"code": "1 + 1"})
    assert message.usage_metadata["input_tokens"] == fake.requests[0].input_tokens


async def test_it_refuses_what_the_real_service_refuses(fake):
    result = {"type": "function_call_output", "call_id": "a", "output": "2"}
    call = {"type": "function_call", "call_id": "a", **CALL["function"]}
    invalid = [
        {"messages": [USER, {"role": "assistant", "tool_calls": [CALL]}, USER]},
        {"messages": [USER, {"role": "tool", "tool_call_id": "a", "content": "2"}]},
        {"messages": [USER | {"name": "the analyst"}]},
        {"messages": [USER], "tools": tool("warehouse.query")},
        {"messages": [USER], "tools": tool(properties={"rows": {"type": "array"}})},
        {"messages": [USER], "tools": tool(properties={"rows": {"type": "int"}})},
        {"messages": [USER], "tools": tool(), "model": "gpt-5.6-luna"},
        {"input": [USER, call]},
        {"input": [USER, result]},
        {"input": [USER, {"type": "reasoning", "id": "rs_1", "summary": []}, call, result], "store": False},
    ]
    async with openai.AsyncOpenAI(base_url=fake.url, api_key=KEY) as client:
        for body in invalid:
            path = "/responses" if "input" in body else "/chat/completions"
            with pytest.raises(openai.APIStatusError):
                await client.post(path, body={"model": MODEL} | body, cast_to=object)
    assert (len(fake.rejected), fake.requests) == (len(invalid), [])
