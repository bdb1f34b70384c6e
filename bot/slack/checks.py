"""Whether the Slack settings will work. `setup`, `doctor` and `run` share these checks."""

import json
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from agents.settings import reveal
from bot.core.platform import PlatformError, Refused, Throttled
from bot.settings import Settings
from bot.slack.api import APP_TOKEN_FIX, BOT_TOKEN_FIX, SCOPE_FIX, Api, Identity


def _manifest() -> Any:
    return json.loads((files("bot.slack") / "manifest.json").read_bytes())


def create_app_link() -> str:
    """Opens Slack's page for a new app, filled in from our manifest."""
    manifest = json.dumps(_manifest(), separators=(",", ":"))
    return "https://api.slack.com/apps?new_app=1&manifest_json=" + quote(manifest, safe="")


def token_problems(settings: Settings) -> list[str]:
    """The checks that need no call to Slack."""
    bot, app = reveal(settings.slack_bot_token) or "", reveal(settings.slack_app_token) or ""
    if bot.startswith("xapp-") and app.startswith("xoxb-"):
        return ["SLACK_BOT_TOKEN and SLACK_APP_TOKEN are swapped. The bot token is xoxb-… and the app token xapp-…."]
    problems = []
    if not bot:
        problems.append(f"SLACK_BOT_TOKEN is not set. {BOT_TOKEN_FIX}")
    if bot.startswith("xapp-"):
        problems.append(f"SLACK_BOT_TOKEN holds an app-level token, which goes in SLACK_APP_TOKEN. {BOT_TOKEN_FIX}")
    if app.startswith("xoxb-"):
        problems.append(f"SLACK_APP_TOKEN holds a bot token, which goes in SLACK_BOT_TOKEN. {APP_TOKEN_FIX}")
    for name, token, fix in (("SLACK_BOT_TOKEN", bot, BOT_TOKEN_FIX), ("SLACK_APP_TOKEN", app, APP_TOKEN_FIX)):
        if not (token.isascii() and token.isprintable()):
            problems.append(f"{name} holds characters that no token has. {fix}")
    return problems


def transport_problems(settings: Settings) -> list[str]:
    if settings.slack_app_token or settings.slack_signing_secret:
        return []
    return [f"SLACK_APP_TOKEN is not set. {APP_TOKEN_FIX} To use the HTTP Events API, set SLACK_SIGNING_SECRET."]


def scope_problems(identity: Identity) -> list[str]:
    wanted = _manifest()["oauth_config"]["scopes"]["bot"]
    missing = [scope for scope in wanted if identity.scopes is not None and scope not in identity.scopes]
    return [f"SLACK_BOT_TOKEN lacks these scopes: {', '.join(missing)}. {SCOPE_FIX}"] if missing else []


def _describe(error: PlatformError) -> list[str]:
    return [str(error) if isinstance(error, Refused) else f"{error} If it lasts, check the network and SLACK_API_URL."]


async def check(settings: Settings) -> list[str]:
    """The problems with the tokens that are set so far. `transport_problems` tells whether they are enough."""
    if problems := token_problems(settings):
        return problems
    api = Api(settings)
    async with api.opened():
        try:
            problems += scope_problems(await api.log_in())
        except PlatformError as error:
            problems += _describe(error)
        if app_token := reveal(settings.slack_app_token):
            try:
                await api.apps_connections_open(app_token=app_token)
            except Throttled:
                pass  # Only a valid token can be rate limited, and this method's limit is low.
            except PlatformError as error:
                problems += _describe(error)
    return list(dict.fromkeys(problems))
