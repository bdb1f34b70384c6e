"""`threadcrew setup`, and its short form for a first run. Each step is checked, then saved, before the next."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from agents import clients
from agents.errors import CrewError
from bot.admin import checks, databases, env_file, models
from bot.admin.models import Values
from bot.admin.prompts import Abandoned, ask, choose, confirm, refuse
from bot.core import logs
from bot.settings import Settings

SEARCHES = {
    "key": "Tavily, with a key from https://app.tavily.com",
    "keyless": "Tavily without a key: no account, but tight limits",
    "none": "No web search",
}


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
            if not (provider := choose(models.PROVIDERS, None if required else enter)):
                return
            if service := await models.find_service(provider, self._settings):
                for values in service.choices():
                    if await self._try(values, models.usable):
                        return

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
