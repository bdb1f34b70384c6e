"""The least Bolt app that answers a mention: no access checks, progress, budgets or record of delivery."""

import asyncio
import os
import sys

import aiohttp
from langchain_openai import ChatOpenAI
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient


async def download(url):
    async with aiohttp.request("GET", url, headers={"Authorization": f"Bearer {os.environ['SLACK_BOT_TOKEN']}"}) as got:
        return await got.read()


async def serve(answer):
    """`answer(question, thread, uploads)` gives the text and the charts."""
    app = AsyncApp(client=AsyncWebClient(os.environ["SLACK_BOT_TOKEN"], base_url=os.environ["SLACK_API_URL"]))

    @app.event("message")  # Unlike `app_mention`, it always has the files.
    async def reply(event, client):
        if not event.get("text", "").startswith("<@"):
            return
        channel, thread = event["channel"], event.get("thread_ts", event["ts"])
        uploads = [(file["name"], await download(file["url_private"])) for file in event.get("files", ())]
        text, charts = await answer(event["text"].partition("> ")[2], thread, uploads)
        await client.chat_postMessage(channel=channel, thread_ts=thread, markdown_text=text)
        for chart in charts:
            await client.files_upload_v2(channel=channel, thread_ts=thread, filename=chart.name, file=chart.data)

    @app.event("app_mention")
    async def ignore():
        """Bolt acknowledges only the events that have a listener, and Slack sends the others again."""

    await AsyncSocketModeHandler(app, os.environ["SLACK_APP_TOKEN"]).start_async()


async def main(name):
    model = ChatOpenAI(model=os.environ["THREADCREW_MODEL"], use_responses_api=False)

    async def ask_model(question, thread, uploads):
        return (await model.ainvoke(question)).text, ()

    if name == "bare":
        await serve(ask_model)
    else:
        from benchmarks.peers.teams import team

        async with team(name, model) as answer:
            await serve(answer)


asyncio.run(main(sys.argv[1]))
