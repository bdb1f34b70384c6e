"""The operator's settings, from the environment, which `.env` fills. The settings reference is generated from this."""

import codecs
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote_to_bytes, urlsplit
from zoneinfo import ZoneInfo

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from agents.errors import CrewError

QUOTES = "\"'“”‘’`"


class SettingsError(CrewError):
    """A setting is missing or wrong."""


def tidy(value: str) -> str:
    """Without the spaces and quotes that pasting and `docker --env-file` leave around a value."""
    value = value.strip()
    return value[1:-1].strip() if value and value[0] in QUOTES and value[-1] in QUOTES else value


def _address(value: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(value)
        if parts.scheme in ("http", "https", "ws", "wss") and parts.hostname and parts.port != 0 and " " not in value:
            return value.rstrip("/")
    raise ValueError("must be a full address, such as https://host/path or http://localhost:8000/path")


def _api_root(address: str) -> str:
    """Providers' examples show the address of one call."""
    return re.sub(r"/(chat/completions|responses)$", "", address)


def _database(url: SecretStr) -> SecretStr:
    """With its password escaped. libpq would end it at a / or @, and name the rest in an error about the host."""
    parts = re.fullmatch(r"(\w+://[^:/@]*:)(.*?)(@[^@?]*(?:\?.*)?)", url.get_secret_value())
    return SecretStr(parts[1] + quote(unquote_to_bytes(parts[2]), safe="") + parts[3]) if parts else url


def _names(value: Any) -> Any:
    return re.findall(rf"[^\s,;\[\]{QUOTES}]+", value) if isinstance(value, str) else value


def _encodings(names: tuple[str, ...]) -> tuple[str, ...]:
    try:
        for name in names:
            codecs.lookup(name)
    except LookupError as error:
        raise ValueError(f"{error}. Use Python's names, such as utf_8 or cp1252") from None
    return names


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Address = Annotated[str, AfterValidator(_address)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_names)]
Location = Annotated[Path, AfterValidator(lambda path: Path(os.path.expandvars(path)).expanduser().absolute())]


def _setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Settings(BaseSettings):
    """Each field is the variable of the same name in capitals."""

    model_config = SettingsConfigDict(env_ignore_empty=True, extra="ignore", frozen=True, allow_inf_nan=False)

    openai_api_key: SecretStr | None = _setting(None, "The model service's key. A local server needs none.")
    openai_base_url: Annotated[Address, AfterValidator(_api_root)] | None = _setting(
        None, "A compatible endpoint, spoken to with Chat Completions."
    )
    threadcrew_model: str | None = _setting(None, "The default model. Required with `OPENAI_BASE_URL`.")
    threadcrew_models: Names = _setting((), "Further models that admins and team files may choose.")
    threadcrew_fallback_model: str | None = _setting(None, "Used when the chosen model keeps failing.")
    threadcrew_model_timeout: float = _setting(60, "Seconds that the model may stay silent.", gt=0)

    tavily_api_key: SecretStr | None = _setting(None, "Turns web search on.")
    tavily_base_url: Address | None = _setting(None, "Another address for Tavily, such as a proxy.")
    threadcrew_keyless_search: bool = _setting(False, "Search without a key, within Tavily's keyless limits.")

    slack_bot_token: SecretStr | None = _setting(None, "The bot token, `xoxb-…`.")
    slack_app_token: SecretStr | None = _setting(None, "The app-level token for Socket Mode, `xapp-…`.")
    slack_signing_secret: SecretStr | None = _setting(None, "Without an app token, turns on the HTTP Events API.")
    slack_api_url: Address = _setting("https://slack.com/api", "Slack's Web API. Its host is trusted for downloads.")
    threadcrew_slack_host: str = _setting("127.0.0.1", "Where the HTTP Events API listens.")
    threadcrew_slack_port: int = _setting(3000, "Its port.", ge=0, le=65535)

    discord_token: SecretStr | None = _setting(None, "The bot token.")
    discord_api_url: Address | None = _setting(None, "Another address for Discord's REST API.")
    discord_gateway_url: Address | None = _setting(None, "Another address for Discord's gateway.")
    threadcrew_discord_servers: Names = _setting((), "Ids of servers to serve beside those of the first start.")

    threadcrew_admins: Names = _setting((), "User ids that count as admins beside the platforms' own.")
    threadcrew_access: Annotated[Literal["admins", "members", "guests", "everyone"], BeforeValidator(_lower)] = (
        _setting("members", "Who may ask until an admin sets it: `admins`, `members`, `guests` or `everyone`.")
    )
    threadcrew_team: str = _setting("analysts", "The team until an admin picks another.")
    threadcrew_teams_dir: Location | None = _setting(
        None, "Your own team files; by default `teams` in the data folder."
    )
    threadcrew_mcp_file: Location | None = _setting(None, "Your MCP servers; by default `mcp.toml` in the data folder.")
    threadcrew_approval_hours: float = _setting(24, "How long a tool call waits for its approval.", gt=0)
    threadcrew_timezone: ZoneInfo = _setting(
        ZoneInfo("UTC"), "For budgets' days, and for people whose zone is unknown."
    )

    threadcrew_max_file_mb: float = _setting(50, "The largest file that is read.", gt=0)
    threadcrew_encodings: Annotated[Names, AfterValidator(_encodings)] = _setting(
        (), "The only encodings that text files may be in, such as `utf_8, cp1252`. Unset, any in common use."
    )
    threadcrew_code_seconds: float = _setting(60, "How long one run of code may take.", gt=0)
    threadcrew_code_memory_mb: int = _setting(2048, "How much memory one run of code may add.", gt=0)

    threadcrew_data_dir: Location = _setting(user_data_path("threadcrew"), "Holds the SQLite databases and caches.")
    threadcrew_database_url: Annotated[SecretStr, AfterValidator(_database)] | None = _setting(
        None, "`postgresql://…`, for several replicas."
    )
    threadcrew_takeover_seconds: float = _setting(15, "How long a replica may be silent and keep its turns.", ge=2)
    threadcrew_retention_days: float | None = _setting(None, "Forget threads that have been idle this long.", gt=0)
    threadcrew_catch_up_hours: float = _setting(12, "How old a missed mention may be and still be answered.", ge=0)
    threadcrew_drain_seconds: float = _setting(25, "How long running turns get to finish after SIGTERM.", ge=0)

    threadcrew_health_host: str = _setting("127.0.0.1", "Where `/healthz`, `/readyz` and `/metrics` listen.")
    threadcrew_health_port: int | None = _setting(None, "Their port; by default 9464 if it is free.", ge=0, le=65535)
    threadcrew_log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lower)] = _setting(
        "info", "`debug`, `info`, `warning` or `error`. Only `debug` can log message text."
    )

    @model_validator(mode="before")
    @classmethod
    def _as_people_type_them(cls, values: dict[str, Any]) -> dict[str, Any]:
        values = {name: tidy(value) if isinstance(value, str) else value for name, value in values.items()}
        return {name: value for name, value in values.items() if value != ""}

    @property
    def has_slack(self) -> bool:
        return bool(self.slack_bot_token or self.slack_app_token)

    @property
    def has_chat(self) -> bool:
        return self.has_slack or bool(self.discord_token)

    @property
    def has_model(self) -> bool:
        return bool(self.threadcrew_model if self.openai_base_url else self.openai_api_key)

    def require_model(self) -> None:
        if not self.has_model:
            raise SettingsError(
                "THREADCREW_MODEL is not set. Name one of the models at OPENAI_BASE_URL, or run `threadcrew setup`."
                if self.openai_base_url
                else "No model is configured. Set OPENAI_API_KEY, or OPENAI_BASE_URL and THREADCREW_MODEL for "
                "another endpoint, in the environment or in .env. `threadcrew setup` guides you through it."
            )

    @property
    def teams_dir(self) -> Path:
        return self.threadcrew_teams_dir or self.threadcrew_data_dir / "teams"

    @property
    def mcp_file(self) -> Path:
        return self.threadcrew_mcp_file or self.threadcrew_data_dir / "mcp.toml"

    @property
    def secrets(self) -> list[str]:
        return [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        raise SettingsError("\n".join(map(_in_words, error.errors()))) from None


def _in_words(problem: Mapping[str, Any]) -> str:
    said = {
        "bool_parsing": "must be true or false",
        "int_parsing": "must be a whole number, in digits alone",
        "float_parsing": "must be a number in digits alone, such as 30 or 0.5",
        "zoneinfo_str": "must be a time zone's name, such as Europe/London or UTC",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, ").replace("Input should", "must"))
    return f"{str(problem['loc'][0]).upper()}: {said}."


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
