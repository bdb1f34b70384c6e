"""The Web API client: one session, one try per call, and failures raised as `PlatformError`."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from agents.proxies import proxy_for
from agents.settings import reveal
from bot.core.platform import PlatformError, Refused, Throttled, Unavailable
from bot.settings import Settings

Json = dict[str, Any]

CALL_SECONDS = 10.0  # Slack answers within a second or two; longer means a dead connection.
DEFAULT_RETRY_SECONDS = 1.0  # For a rate limit that names no time.
PAGE_SIZE = 999  # The most that every listing method allows.

_TRANSIENT = {"internal_error", "fatal_error", "service_unavailable", "request_timeout", "edit_conflict"}
_ADVICE = {
    "not_in_channel": "I am not in that channel. Add me to it with /invite.",
    "channel_not_found": "I cannot see that channel. Add me to it with /invite.",
    "is_archived": "That channel is archived.",
    "thread_not_found": "That thread is gone.",
    "message_not_found": "That message is gone.",
    "restricted_action": "The workspace's settings forbid me that. Ask a Slack admin to allow it.",
}
_BAD_TOKEN = {
    "invalid_auth",
    "not_authed",
    "account_inactive",
    "token_revoked",
    "token_expired",
    "not_allowed_token_type",
}
BOT_TOKEN_FIX = "Copy the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page."
APP_TOKEN_FIX = "Make an app-level token (xapp-…) with the connections:write scope on the app's Basic Information page."
SCOPE_FIX = "Add what is missing on the app's OAuth & Permissions page, then reinstall the app."


class SlackRefusal(Refused):
    """Slack answered with the error `code`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Identity:
    """The bot's own ids and scopes in its workspace."""

    team: str
    user: str
    bot: str
    scopes: frozenset[str] | None  # None if the server does not tell.
    url: str  # The workspace's address, ending in a slash.
    enterprise: str | None = None  # The organisation, on Enterprise Grid.

    @property
    def workspace(self) -> str:
        return f"slack:{self.team}"

    def wrote(self, message: Json) -> bool:
        return message.get("user") == self.user or message.get("bot_id") == self.bot


def silent_logger() -> logging.Logger:
    """For the SDKs, whose own logs quote whole messages."""
    return logging.Logger("slack", logging.CRITICAL)


@contextmanager
def network_errors() -> Iterator[None]:
    """Turns a failure of the network into `Unavailable`."""
    try:
        yield
    except (aiohttp.ClientError, OSError) as error:
        raise Unavailable(f"Slack could not be reached ({type(error).__name__}). Try again in a moment.") from None


def http_failure(status: int, headers: Mapping[str, str]) -> PlatformError:
    if status == 429:
        wait = headers.get("Retry-After", "")
        return Throttled(float(wait) if wait.isdecimal() else DEFAULT_RETRY_SECONDS)
    if 400 <= status < 500 and status != 408:
        return SlackRefusal(f"http_{status}", f"Slack refused the request (HTTP {status}).")
    return Unavailable(f"Slack gave no usable answer (HTTP {status}). Try again in a moment.")


def _failure(method: str, response: AsyncSlackResponse | aiohttp.ClientResponse) -> PlatformError:
    if isinstance(response, aiohttp.ClientResponse):  # The body was not JSON.
        return http_failure(response.status, response.headers)
    body = response.data if isinstance(response.data, dict) else {}
    code = str(body.get("error", ""))
    if code in ("ratelimited", "rate_limited"):
        return http_failure(429, response.headers)
    if not code or response.status_code == 429 or response.status_code >= 500:
        return http_failure(response.status_code, response.headers)
    if code in _TRANSIENT:
        return Unavailable(f"Slack failed ({code}). Try again in a moment.")
    if method == "apps.connections.open":
        return SlackRefusal(code, f"Slack refused SLACK_APP_TOKEN ({code}). {APP_TOKEN_FIX}")
    if code in _BAD_TOKEN:
        return SlackRefusal(code, f"Slack refused SLACK_BOT_TOKEN ({code}). {BOT_TOKEN_FIX}")
    if code == "missing_scope":
        return SlackRefusal(code, f"The Slack app lacks the {body.get('needed', 'needed')} scope. {SCOPE_FIX}")
    return SlackRefusal(code, _ADVICE.get(code, f"Slack refused {method} ({code})."))


class Api(AsyncWebClient):
    """The SDK's client, whose methods wait for the login and raise only `PlatformError`."""

    session: aiohttp.ClientSession

    def __init__(self, settings: Settings) -> None:
        token = reveal(settings.slack_bot_token)
        super().__init__(token, settings.slack_api_url, retry_handlers=[], logger=silent_logger())
        self.proxy = None  # The session has it, since the SDK ignores NO_PROXY.
        self._identity: Identity | None = None
        self._login_ended = asyncio.Event()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        try:
            async with aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(total=CALL_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=proxy_for(self.base_url),
            ) as self.session:
                yield
        finally:
            self._identity = None
            self._login_ended.set()

    async def log_in(self) -> Identity:
        try:
            found = await self.auth_test()
        except SlackRefusal as refusal:
            if refusal.code.startswith("http_"):
                raise Refused(f"{refusal} Correct SLACK_API_URL, or unset it to use Slack's own.") from None
            raise
        if not found.get("bot_id"):
            raise Refused(f"SLACK_BOT_TOKEN is a person's token, not a bot's. {BOT_TOKEN_FIX}")
        listed = found.headers.get("x-oauth-scopes")
        scopes = frozenset(listed.replace(",", " ").split()) if listed else None
        url = found.get("url") or "https://slack.com/"
        self._identity = Identity(
            found["team_id"], found["user_id"], found["bot_id"], scopes, url, found.get("enterprise_id")
        )
        self._login_ended.set()
        return self._identity

    async def identity(self) -> Identity:
        if not self._login_ended.is_set():
            with network_errors():
                async with asyncio.timeout(CALL_SECONDS):
                    await self._login_ended.wait()
        if self._identity is None:
            raise Unavailable("The connection to Slack is closed.")
        return self._identity

    async def api_call(self, api_method: str, **request: Any) -> AsyncSlackResponse:
        if api_method not in ("auth.test", "apps.connections.open"):
            await self.identity()
        try:
            with network_errors():
                return await super().api_call(api_method, **request)
        except SlackApiError as error:
            raise _failure(api_method, error.response) from None

    async def _request(self, *, http_verb: str, api_url: str, req_args: Json) -> Json:
        response = await super()._request(http_verb=http_verb, api_url=api_url, req_args=req_args)
        # The SDK crashes on a plain-text body, such as a proxy's error page.
        return response if isinstance(response["data"], dict) else response | {"data": {}}


async def pages(
    method: Callable[..., Awaitable[AsyncSlackResponse]], field: str, max_pages: int, **arguments: Any
) -> AsyncIterator[list[Json]]:
    """The `field` of each page of a listing, up to `max_pages`."""
    cursor = None
    for _ in range(max_pages):
        response = await method(cursor=cursor, **{"limit": PAGE_SIZE, **arguments})
        yield response.get(field) or []
        if not (cursor := next_cursor(response)):
            return


def next_cursor(response: AsyncSlackResponse) -> str:
    """Empty after a listing's last page."""
    return (response.get("response_metadata") or {}).get("next_cursor") or ""
