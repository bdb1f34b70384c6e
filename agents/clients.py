"""Builds what a team works with from the settings."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from agents.catalog import Catalog
from agents.databases import Databases
from agents.models import DEFAULT_MODEL, Endpoint, Models
from agents.sandbox import Sandbox
from agents.settings import TeamSettings, reveal
from agents.spec import TOOLS
from agents.tools.context import Clients
from agents.tools.mcp import Servers
from agents.tools.plugins import Plugins
from agents.tools.web import Web


def model_names(settings: TeamSettings) -> tuple[str, ...]:
    """Those that the operator defined, the default first."""
    return tuple(dict.fromkeys([settings.threadcrew_model or DEFAULT_MODEL, *settings.threadcrew_models]))


def make_models(settings: TeamSettings) -> Models:
    settings.require_model()
    return Models(
        api_key=reveal(settings.openai_api_key),
        base_url=settings.openai_base_url,
        default=model_names(settings)[0],
        others=settings.threadcrew_models,
        fallback=settings.threadcrew_fallback_model,
        native={
            "anthropic": Endpoint(reveal(settings.anthropic_api_key), settings.anthropic_base_url),
            "google": Endpoint(reveal(settings.google_api_key), settings.google_gemini_base_url),
            "ollama": Endpoint(url=settings.ollama_host, context=settings.ollama_context_length or None),
        },
        effort=settings.threadcrew_reasoning_effort,
        tier=settings.threadcrew_service_tier,
        prices=settings.threadcrew_prices,
        timeout=settings.threadcrew_model_timeout,
    )


def make_web(settings: TeamSettings) -> Web:
    key = reveal(settings.tavily_api_key)
    return Web(
        api_key=key,
        base_url=settings.tavily_base_url,
        keyless=settings.threadcrew_keyless_search,
        credit_price=settings.threadcrew_search_credit_price,
    )


def make_sandbox(settings: TeamSettings) -> Sandbox:
    return Sandbox(
        seconds=settings.threadcrew_code_seconds,
        memory_mb=settings.threadcrew_code_memory_mb,
        total_memory_mb=settings.threadcrew_sandbox_memory_mb,
        encodings=settings.threadcrew_encodings,
        private=[settings.threadcrew_data_dir, settings.tools_dir, settings.databases_file],
    )


def load_databases(settings: TeamSettings) -> Databases:
    return Databases.load(settings.databases_file, settings.own_files)


def load_extensions(settings: TeamSettings) -> tuple[Plugins, Catalog]:
    """The operator's tools folder, and the teams, which may use it."""
    servers = Servers.load(settings.mcp_file).names
    plugins = Plugins(settings.tools_dir, taken=[*TOOLS, *servers])
    return plugins, Catalog(settings.teams_dir, models=model_names(settings), servers=servers, plugins=plugins)


@asynccontextmanager
async def open_clients(settings: TeamSettings, plugins: Plugins) -> AsyncIterator[Clients]:
    async with AsyncExitStack() as stack:
        models, web = make_models(settings), make_web(settings)
        sandbox = await asyncio.to_thread(make_sandbox, settings)  # `langgraph dev` refuses disk access on the loop.
        servers = await asyncio.to_thread(Servers.load, settings.mcp_file)
        databases = await asyncio.to_thread(load_databases, settings)
        for client in (models, web, databases, sandbox, servers):
            stack.push_async_callback(client.close)
        sandbox.start()
        await asyncio.gather(models.warm(), web.warm())
        yield Clients(models, web, sandbox, servers, plugins, databases)
