"""The team's settings, from the environment. The bot's own are in `bot.settings`, which extends these."""

import codecs
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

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


def _names(value: Any) -> Any:
    return re.findall(rf"[^\s,;\[\]{QUOTES}]+", value) if isinstance(value, str) else value


def _encodings(names: tuple[str, ...]) -> tuple[str, ...]:
    try:
        for name in names:
            codecs.lookup(name)
    except LookupError as error:
        raise ValueError(f"{error}. Use Python's names, such as utf_8 or cp1252") from None
    return names


Address = Annotated[str, AfterValidator(_address)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_names)]
Location = Annotated[Path, AfterValidator(lambda path: Path(os.path.expandvars(path)).expanduser().absolute())]


def setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class TeamSettings(BaseSettings):
    """Each field is the variable of the same name in capitals."""

    model_config = SettingsConfigDict(env_ignore_empty=True, extra="ignore", frozen=True, allow_inf_nan=False)

    openai_api_key: SecretStr | None = setting(None, "The model service's key. A local server needs none.")
    openai_base_url: Annotated[Address, AfterValidator(_api_root)] | None = setting(
        None, "A compatible endpoint, spoken to with Chat Completions."
    )
    threadcrew_model: str | None = setting(None, "The default model. Required with `OPENAI_BASE_URL`.")
    threadcrew_models: Names = setting((), "Further models that admins and team files may choose.")
    threadcrew_fallback_model: str | None = setting(None, "Used when the chosen model keeps failing.")
    threadcrew_model_timeout: float = setting(60, "Seconds that the model may stay silent.", gt=0)

    tavily_api_key: SecretStr | None = setting(None, "Turns web search on.")
    tavily_base_url: Address | None = setting(None, "Another address for Tavily, such as a proxy.")
    threadcrew_keyless_search: bool = setting(False, "Search without a key, within Tavily's keyless limits.")

    threadcrew_data_dir: Location = setting(user_data_path("threadcrew"), "Holds the SQLite databases and caches.")
    threadcrew_teams_dir: Location | None = setting(None, "Your own team files; by default `teams` in the data folder.")
    threadcrew_mcp_file: Location | None = setting(None, "Your MCP servers; by default `mcp.toml` in the data folder.")
    threadcrew_databases_file: Location | None = setting(
        None, "The databases that the team may query; by default `databases.toml` in the data folder."
    )
    threadcrew_tools_dir: Location | None = setting(
        None, "Your own tools and graphs, in Python; by default `tools` in the data folder."
    )

    threadcrew_encodings: Annotated[Names, AfterValidator(_encodings)] = setting(
        (), "The only encodings that text files may be in, such as `utf_8, cp1252`. Unset, any in common use."
    )
    threadcrew_code_seconds: float = setting(60, "How long one run of code may take.", gt=0)
    threadcrew_code_memory_mb: int = setting(2048, "How much memory one run of code may add.", gt=0)
    threadcrew_sandbox_memory_mb: int | None = setting(
        None, "How much all runs may add together; by default 1.5 times that, or two thirds of the machine.", gt=0
    )

    @model_validator(mode="before")
    @classmethod
    def _as_people_type_them(cls, values: dict[str, Any]) -> dict[str, Any]:
        values = {name: tidy(value) if isinstance(value, str) else value for name, value in values.items()}
        return {name: value for name, value in values.items() if value != ""}

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        try:
            return cls(**overrides)
        except ValidationError as error:
            raise SettingsError("\n".join(map(_in_words, error.errors()))) from None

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
    def tools_dir(self) -> Path:
        return self.threadcrew_tools_dir or self.threadcrew_data_dir / "tools"

    @property
    def mcp_file(self) -> Path:
        return self.threadcrew_mcp_file or self.threadcrew_data_dir / "mcp.toml"

    @property
    def databases_file(self) -> Path:
        return self.threadcrew_databases_file or self.threadcrew_data_dir / "databases.toml"

    @property
    def own_files(self) -> list[Path]:
        """The bot's SQLite databases, which no team may query."""
        return [self.threadcrew_data_dir / name for name in ("threadcrew.db", "checkpoints.db")]

    @property
    def secrets(self) -> list[str]:
        return [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]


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
