"""The operator's settings, from the environment, which `.env` fills. The settings reference is generated from this."""

import re
from contextlib import suppress
from typing import Annotated, Literal
from urllib.parse import quote, unquote_to_bytes

from pydantic import AfterValidator, BeforeValidator, SecretStr

from agents.databases import Databases
from agents.errors import CrewError
from agents.settings import Address, Names, TeamSettings, lower, setting


def _database(url: SecretStr) -> SecretStr:
    """With its password escaped. libpq would end it at a / or @, and name the rest in an error about the host."""
    parts = re.fullmatch(r"(\w+://[^:/@]*:)(.*?)(@[^@?]*(?:\?.*)?)", url.get_secret_value())
    return SecretStr(parts[1] + quote(unquote_to_bytes(parts[2]), safe="") + parts[3]) if parts else url


def _hosts(entries: tuple[str, ...]) -> tuple[str, ...]:
    """As `agents.downloads.fetch` takes them. An entry may be pasted as an address."""
    hosts = [re.fullmatch(r"(?:https?://)?([\w.-]+(?::\d{1,5})?)/?", entry.lower()) for entry in entries]
    if not all(hosts):
        raise ValueError("must be names or IPv4 addresses, each with an optional port, and no wildcard, range or path")
    return tuple(host[1] for host in hosts if host)


class Settings(TeamSettings):
    slack_bot_token: SecretStr | None = setting(None, "The bot token, `xoxb-…`.")
    slack_app_token: SecretStr | None = setting(None, "The app-level token for Socket Mode, `xapp-…`.")
    slack_signing_secret: SecretStr | None = setting(None, "Without an app token, turns on the HTTP Events API.")
    slack_api_url: Address = setting("https://slack.com/api", "Slack's Web API. Its host is trusted for downloads.")
    threadcrew_slack_host: str = setting("127.0.0.1", "Where the HTTP Events API listens.")
    threadcrew_slack_port: int = setting(3000, "Its port.", ge=0, le=65535)

    discord_token: SecretStr | None = setting(None, "The bot token.")
    discord_api_url: Address | None = setting(None, "Another address for Discord's REST API.")
    discord_gateway_url: Address | None = setting(None, "Another address for Discord's gateway.")
    threadcrew_discord_servers: Names = setting((), "Ids of servers to serve beside those of the first start.")

    threadcrew_admins: Names = setting((), "User ids that count as admins beside the platforms' own.")
    threadcrew_access: Annotated[Literal["admins", "members", "guests", "everyone"], BeforeValidator(lower)] = setting(
        "members", "Who may ask until an admin sets it: `admins`, `members`, `guests` or `everyone`."
    )
    threadcrew_team: str = setting("analysts", "The team until an admin picks another.")
    threadcrew_approval_hours: float = setting(24, "How long a tool call waits for its approval.", gt=0)
    threadcrew_max_file_mb: float = setting(50, "The largest file that is read.", gt=0)
    threadcrew_link_hosts: Annotated[Names, AfterValidator(_hosts)] = setting(
        (), "Private hosts, as `host` or `host:port`, that people's links to data may be fetched from."
    )

    threadcrew_database_url: Annotated[SecretStr, AfterValidator(_database)] | None = setting(
        None, "`postgresql://…`, for several replicas."
    )
    threadcrew_takeover_seconds: float = setting(15, "How long a replica may be silent and keep its turns.", ge=2)
    threadcrew_retention_days: float | None = setting(None, "Forget threads that have been idle this long.", gt=0)
    threadcrew_catch_up_hours: float = setting(12, "How old a missed mention may be and still be answered.", ge=0)
    threadcrew_drain_seconds: float = setting(25, "How long running turns get to finish after SIGTERM.", ge=0)

    threadcrew_health_host: str = setting("127.0.0.1", "Where `/healthz`, `/readyz` and `/metrics` listen.")
    threadcrew_health_port: int | None = setting(None, "Their port; by default 9464 if it is free.", ge=0, le=65535)
    threadcrew_log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(lower)] = setting(
        "info", "`debug`, `info`, `warning` or `error`. Only `debug` can log message text."
    )

    @property
    def secrets(self) -> list[str]:
        """With the passwords in the file of databases."""
        with suppress(CrewError):  # Whoever uses the file reports what is wrong with it.
            return [*super().secrets, *Databases.load(self.databases_file).secrets]
        return super().secrets

    @property
    def has_slack(self) -> bool:
        return bool(self.slack_bot_token or self.slack_app_token)

    @property
    def has_chat(self) -> bool:
        return self.has_slack or bool(self.discord_token)
