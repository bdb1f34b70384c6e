"""The `analysts` team's researcher and coder as LangChain agents, with our prompts, tool definitions and sandbox."""

import asyncio
import os
import re
from contextvars import ContextVar
from datetime import date
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_function
from tavily import AsyncTavilyClient

from agents.catalog import Catalog
from agents.prompts.system import system_prompt
from agents.spec import SUPERVISOR, Agent
from agents.text import block
from agents.tools.code import run_python
from agents.tools.research import read_page, web_search

ANSWER_RULE = re.compile(r"- End with answer\(.*")
PROTOCOL = """Answer greetings, settled general knowledge and what this thread already says yourself. Delegate \
anything else. Keep the figures and source links of what your team finds."""

charts = ContextVar("charts")  # Those of the turn under way, for the handler to upload.


class Workers:
    """With `direct`, code that calls `answer()` ends the coder's work, as it does in Threadcrew."""

    def __init__(self, model, sandbox, *, direct=False):
        self._team = Catalog(Path("teams"), models=(), servers=()).load("analysts")
        self._sandbox = sandbox
        self._tavily = AsyncTavilyClient(os.environ["TAVILY_API_KEY"], api_base_url=os.environ["TAVILY_BASE_URL"])
        kits = {
            "researcher": [_tool(web_search, self._search), _tool(read_page, self._read)],
            "coder": [_tool(run_python, self._run, return_direct=direct)],
        }
        self.agents, self.descriptions = {}, {}
        for name, tools in kits.items():
            agent = self._team.agent(name)
            prompt = system_prompt(agent, [tool.name for tool in tools], "", (), date.today())
            prompt = prompt if direct else ANSWER_RULE.sub("- Print the figures that you need.", prompt)
            self.agents[name] = create_agent(model, tools, system_prompt=prompt, name=name)
            self.descriptions[name] = agent.description

    def supervisor_prompt(self, more=""):
        agent = Agent.model_construct(name=SUPERVISOR, prompt=self._team.supervisor.prompt)
        return system_prompt(agent, (), PROTOCOL + more, (), date.today())

    async def _search(self, queries):
        async def search(query):
            hits = (await self._tavily.search(query, max_results=5))["results"]
            return block(
                "search", "\n\n".join(f"[{h['title']}]({h['url']})\n{h['content']}" for h in hits), query=query
            )

        return "\n".join(await asyncio.gather(*map(search, queries)))

    async def _read(self, url, **_):
        return "\n".join(page["raw_content"] for page in (await self._tavily.extract(url))["results"])

    async def _run(self, code):
        outcome = await self._sandbox.run(code)
        charts.get().extend(outcome.files)
        return outcome.error or outcome.answer or block("output", outcome.output.strip())


def _tool(ours, use, **options):
    schema = convert_to_openai_function(ours)["parameters"]
    return StructuredTool(name=ours.name, description=ours.description, args_schema=schema, coroutine=use, **options)
