"""The `analysts` team's researcher and coder as LangChain agents, with our prompts, tools, sandbox and database."""

import asyncio
import os
import re
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import date
from functools import reduce
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_function
from tavily import AsyncTavilyClient

from agents.catalog import Catalog
from agents.databases import Databases
from agents.prompts.databases import SQL
from agents.prompts.system import LINKS, MARKS, system_prompt
from agents.sandbox import Sandbox
from agents.spec import SUPERVISOR, Agent
from agents.text import block
from agents.tools.code import edit_python, run_python
from agents.tools.research import read_page, web_search

ANSWER_RULE = re.compile(r"- Answer in the first run.*")
PROTOCOL = """Answer greetings, settled general knowledge and what this thread already says yourself. Delegate \
anything else. Keep the figures and source links of what your team finds."""


@dataclass
class Thread:
    """What the tools need to know of a chat thread."""

    files: list = field(default_factory=list)
    profiles: str = ""
    program: str = ""
    charts: list = field(default_factory=list)  # Those of the turn under way, for the handler to upload.


current = ContextVar("thread")


@dataclass(frozen=True)
class Services:
    sandbox: Sandbox
    databases: Databases
    schema: str


class Workers:
    """With `direct`, code that calls `answer()` ends the coder's work. With `edits`, it has `edit_python`."""

    def __init__(self, model, services, *, direct=False, edits=False):
        self._team = Catalog(Path("teams"), models=(), servers=()).load("analysts")
        self._services = services
        self._tavily = AsyncTavilyClient(os.environ["TAVILY_API_KEY"], api_base_url=os.environ["TAVILY_BASE_URL"])
        kits = {
            "researcher": [_tool(web_search, self._search), _tool(read_page, self._read)],
            "coder": [_tool(run_python, self._run, return_direct=direct), *[_tool(edit_python, self._edit)] * edits],
        }
        rules = SQL.format(argument="", zone="UTC")
        schema = services.schema and f"{rules}\n{block('databases', services.schema)}"
        self.agents, self.descriptions = {}, {}
        for name, tools in kits.items():
            agent, codes = self._team.agent(name), name == "coder"
            prompt = system_prompt(agent, [tool.name for tool in tools], "", (), date.today(), databases=schema * codes)
            prompt = prompt.replace(MARKS, LINKS)
            prompt = prompt if direct else ANSWER_RULE.sub("- Print the figures that you need.", prompt)
            middleware = [_with_profiles] * codes
            self.agents[name] = create_agent(model, tools, system_prompt=prompt, middleware=middleware, name=name)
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
        thread = current.get()
        thread.program = code
        outcome = await self._services.sandbox.run(code, thread.files, sql=self._query)
        thread.charts += outcome.files
        return outcome.error or outcome.answer or block("output", outcome.output.strip())

    async def _edit(self, edits):
        return await self._run(reduce(lambda code, e: code.replace(*e), edits, current.get().program))

    async def _query(self, sql, _):
        return (await self._services.databases.query("shop", sql)).data


@dynamic_prompt
def _with_profiles(request):
    profiles = current.get().profiles
    return f"{request.system_prompt}\n{block('files', profiles)}" if profiles else request.system_prompt


def _tool(ours, use, **options):
    schema = convert_to_openai_function(ours)["parameters"]
    return StructuredTool(name=ours.name, description=ours.description, args_schema=schema, coroutine=use, **options)
