"""`threadcrew setup`, and its short form for a first run. Each step is checked, then saved, before the next."""

import asyncio
import re
import sys
from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import urlsplit

from rich.columns import Columns
from rich.console import Console

from agents import clients
from agents.errors import CrewError, ModelError
from agents.models import DEFAULT_MODEL
from agents.models.failures import bad_key
from bot.admin import checks, databases, env_file
from bot.admin.prompts import Abandoned, ask, choose, confirm, refuse
from bot.core import logs
from bot.settings import Settings

Values = dict[str, str]  # By variable. An empty one is unset.

PROVIDERS = {
    "openai": "OpenAI",
    "azure": "Azure OpenAI",
    "ollama": "Ollama",
    "other": "Another endpoint that is compatible with OpenAI's",
}
SEARCHES = {
    "key": "Tavily, with a key from https://app.tavily.com",
    "keyless": "Tavily without a key: no account, but tight limits",
    "none": "No web search",
}
OLLAMA_URL = "http://localhost:11434"
NOT_FOR_CHAT = re.compile(r"embed|whisper|dall-e|moderation|\b(tts|audio|image|realtime|transcribe|\d{4}-\d\d-\d\d)\b")
MAX_LISTED = 60  # A screenful. Some endpoints have hundreds.


class Interview:
    """`outside` is the environment as it was before `.env` was added to it."""

    def __init__(self, outside: Mapping[str, str]) -> None:
        self._outside = outside
        self._saved: Values = {}
        logs.configure(self._settings(), quiet=True)

    async def everything(self) -> None:
        print(f"Each answer is checked, then saved in {env_file.PATH.absolute()}. Ctrl-C leaves at any point.")
        await self._model(required=False)
        await self._search()
        await self._slack()
        await self._discord()
        await databases.connect(self._settings())
        ready = self._settings().has_model
        then = "`threadcrew run` starts the bot" if ready else "the bot cannot start until it has a model"
        print(f"\nDone. `threadcrew doctor` checks everything, and {then}.")

    async def first_run(self) -> Settings:
        print("No model is set up yet. `threadcrew setup` also connects Slack and Discord.")
        await self._model(required=True)
        if not {"tavily_api_key", "threadcrew_keyless_search"} & self._settings().model_fields_set:
            await self._search()
        print()
        return self._settings()

    async def _model(self, *, required: bool) -> None:
        await asyncio.sleep(0)  # A Ctrl-C during the imports takes effect here, rather than after the first answer.
        settings = self._settings()
        enter = f"keeps {clients.model_names(settings)[0]}" if settings.has_model else "skips"
        while True:
            print("\nWhere does the model run?")
            if not (provider := choose(PROVIDERS, None if required else enter)):
                return
            if (endpoint := await self._endpoint(provider)) and await self._pick_model(provider, *endpoint):
                return

    async def _endpoint(self, provider: str) -> tuple[Values, list[str]] | None:
        """Where the model runs, and the models that are listed there."""
        addresses = [""] if provider == "openai" else self._ask_addresses(provider)
        if not addresses:
            return None
        optional = ", if it needs one" if provider == "other" else ""
        key = "" if provider == "ollama" else ask(f"API key{optional}", secret=True)
        if not key and provider in ("openai", "azure"):
            refuse("This service needs a key.")
            return None
        for address in addresses:
            values = {"OPENAI_BASE_URL": address, "OPENAI_API_KEY": key}
            models = clients.make_models(self._settings(values | {"THREADCREW_MODEL": DEFAULT_MODEL}))
            try:
                return values, await models.available()
            except ModelError as error:
                problem = str(error)
            finally:
                await models.close()
            if problem == str(bad_key()):
                refuse(problem)
                return None
        print(f"Its models could not be listed. {problem}")  # Some endpoints, and restricted keys, list none.
        return values | {"OPENAI_BASE_URL": addresses[0]}, []

    def _ask_addresses(self, provider: str) -> list[str]:
        """What the person may mean by their answer, likeliest first."""
        question = {
            "azure": "The resource's endpoint, such as https://NAME.openai.azure.com",
            "ollama": f"Ollama's address [{OLLAMA_URL}]",
            "other": "Its address, such as http://localhost:8000/v1",
        }[provider]
        while typed := ask(question) or (OLLAMA_URL if provider == "ollama" else ""):
            try:
                address = self._settings({"OPENAI_BASE_URL": typed}).openai_base_url or ""
            except CrewError as error:
                refuse(str(error))
                continue
            if provider == "azure":
                return [re.sub(r"(?<!/)/openai(/.*)?$", "", address) + "/openai/v1"]
            return [address] if urlsplit(address).path else [f"{address}/v1", address]
        return []

    async def _pick_model(self, provider: str, endpoint: Values, listed: list[str]) -> bool:
        """False to go back to the choice of provider."""
        if provider == "azure":  # It lists what could be deployed, not what is.
            listed = []
        shown = [name for name in listed if not NOT_FOR_CHAT.search(name)][:MAX_LISTED]
        numbered = {str(number): name for number, name in enumerate(shown, 1)}
        _show_models(numbered, len(listed) - len(shown))
        if provider == "ollama":
            print("Ollama cuts long prompts in silence, so start it with OLLAMA_CONTEXT_LENGTH=16384 or more.")
        default = DEFAULT_MODEL if DEFAULT_MODEL in shown else shown[0] if len(shown) == 1 else ""
        question = "Deployment's name" if provider == "azure" else "Model, by number or name" if shown else "Model"
        while answer := ask(f"{question} [{default or 'Enter goes back'}]") or default:
            name = numbered.get(answer) or (_listed_name(answer, listed) if listed else answer)
            if not name:
                refuse("That is not one of this endpoint's models.")
            elif await self._try(endpoint | {"THREADCREW_MODEL": name}, _usable_model):
                return True
            default = ""
        return False

    async def _search(self) -> None:
        while True:
            settings = self._settings()
            now = (
                "the key" if settings.tavily_api_key else "keyless search" if settings.threadcrew_keyless_search else ""
            )
            print("\nShould the team search the web? Its queries then go to Tavily.")
            if not (choice := choose(SEARCHES, f"keeps {now}" if now else "leaves it off")):
                return
            key = ask("Tavily's key", secret=True) if choice == "key" else ""
            values = {"TAVILY_API_KEY": key, "THREADCREW_KEYLESS_SEARCH": "true" if choice == "keyless" else "false"}
            if choice == "none":
                self._save(values)
                return
            if (key or choice == "keyless") and await self._try(values, checks.search):
                return

    async def _slack(self) -> None:
        if not confirm("\nReplace Slack's tokens?" if self._settings().has_slack else "\nConnect Slack?"):
            return
        from bot.slack.checks import create_app_link

        print(f"1. Create the app with this link, which fills everything in:\n\n{create_app_link()}\n")
        print("2. Under OAuth & Permissions, install the app, and copy its Bot User OAuth Token.")
        while token := ask("Bot token, xoxb-… [Enter skips Slack]", secret=True):
            bot = {"SLACK_BOT_TOKEN": token, "SLACK_APP_TOKEN": ""}
            if await self._passes(bot, lambda settings: checks.slack(settings, whole=False)):
                break
        else:
            return
        print("3. Under Basic Information, generate an app-level token with the connections:write scope.")
        if self._settings().slack_signing_secret and confirm("Use the HTTP Events API instead, which needs none?"):
            self._save(bot)
            return
        while token := ask("App-level token, xapp-… [Enter skips Slack]", secret=True):
            if await self._try(bot | {"SLACK_APP_TOKEN": token}, checks.slack):
                print("4. Once the bot runs, type /invite @Threadcrew in a channel, and mention it.")
                return

    async def _discord(self) -> None:
        if not confirm("\nReplace Discord's token?" if self._settings().discord_token else "\nConnect Discord?"):
            return
        from bot.discord.checks import invite_link
        from bot.discord.errors import PORTAL

        print(f"1. Create an application at {PORTAL}")
        print("2. Under Bot, turn on Message Content Intent and save. Then choose Reset Token, and copy the token.")
        while token := ask("Bot token [Enter skips Discord]", secret=True):
            if await self._try({"DISCORD_TOKEN": token}, checks.discord):
                print(f"3. Add the bot to your server with this link:\n\n{await invite_link(self._settings())}")
                return

    async def _try(self, values: Values, check: Callable[[Settings], Awaitable[str]]) -> bool:
        """Saves the values if they pass."""
        if passed := await self._passes(values, check):
            self._save(values)
        return passed

    async def _passes(self, values: Values, check: Callable[[Settings], Awaitable[str]]) -> bool:
        settings = self._settings(values)
        print("Checking…", flush=True)
        try:
            print(f"✓ {await check(settings)}")
        except Abandoned:
            raise
        except CrewError as error:
            refuse(logs.redact(str(error), settings.secrets))
            return False
        return True

    def _save(self, values: Values) -> None:
        env_file.write(values)
        self._saved |= values
        print(f"Saved in {env_file.PATH}.")
        for name, value in values.items():
            if self._outside.get(name, value) != value:
                print(f"! Your environment sets {name} otherwise, and wins over {env_file.PATH}. Run: unset {name}")

    def _settings(self, trial: Values | None = None) -> Settings:
        return Settings.load(**{name.lower(): value for name, value in (self._saved | (trial or {})).items()})


async def _usable_model(settings: Settings) -> str:
    try:
        return await checks.model(settings)
    except checks.NoToolCall as error:
        if sys.stdin.isatty() and confirm(f"{error}\nUse it all the same?"):
            return "it answers, though it called no tool"
        raise CrewError("Choose another model." if sys.stdin.isatty() else str(error)) from None


def _show_models(numbered: Mapping[str, str], others: int) -> None:
    cells = [f"{number:>3}  {name}" for number, name in numbered.items()]
    Console(markup=False, highlight=False, emoji=False).print(Columns(cells, column_first=True))
    if others:
        print(f"  and {others} more, which can be given by name")


def _listed_name(answer: str, listed: list[str]) -> str | None:
    """People leave out Ollama's `:latest` and Google's `models/`."""
    spellings = (answer.lower(), f"{answer.lower()}:latest", f"models/{answer.lower()}")
    return next((name for name in listed if name.lower() in spellings), None)
