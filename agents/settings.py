"""The team's settings, from the environment. The bot's own are in `bot.settings`, which extends these."""

import codecs
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from agents.errors import CrewError
from agents.spec import Effort

QUOTES = "\"'“”‘’`"
NUMBER = r"\$?\d+(?:\.\d+)?"
PRICE = re.compile(rf"[\s,;]*([^\s,;=]+)\s*=\s*({NUMBER}(?:\s*/\s*{NUMBER}){{1,3}})(?![^\s,;])[\s,;]*")


class Native(NamedTuple):
    """A model service that is spoken to in its own API. Its name is also that of its extra."""

    package: str
    url: str


NATIVE = {
    "anthropic": Native("langchain_anthropic", "https://api.anthropic.com"),
    "google": Native("langchain_google_genai", "https://generativelanguage.googleapis.com"),
    "ollama": Native("langchain_ollama", "http://localhost:11434"),
}


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


class SettingsError(CrewError):
    """A setting is missing or wrong."""


def tidy(value: str) -> str:
    """Without the spaces and quotes that pasting and `docker --env-file` leave around a value."""
    value = value.strip()
    return value[1:-1].strip() if value and value[0] in QUOTES and value[-1] in QUOTES else value


def provider_of(model: str) -> tuple[str, str]:
    """A model's provider and its name there. A colon after any other word is part of the name, as in `llama3:8b`."""
    prefix, _, name = model.partition(":")
    prefix = prefix.lower().replace("google_genai", "google")  # As LangChain calls it.
    return (prefix, name) if name and (prefix in NATIVE or prefix == "openai") else ("openai", model)


def missing_extra(provider: str) -> str:
    """What to do, if this native provider's package is not installed."""
    if find_spec(NATIVE[provider].package):
        return ""
    return f"{provider}:NAME needs an extra. In the project's folder, run `pip install '.[{provider}]'`."


def _prices(value: Any) -> Any:
    """The cache's prices may be left out. Reading then costs as much as input, and writing a quarter more."""
    if not isinstance(value, str):
        return value
    if PRICE.sub("", value):
        raise ValueError("must be MODEL=INPUT/OUTPUT in dollars for a million tokens, such as my-model=2.50/10")
    prices = {}
    for model, text in PRICE.findall(value):
        given = [float(amount) for amount in text.replace("$", "").split("/")]
        prices[model] = Price(*given, *[given[0], given[0] * 1.25][len(given) - 2 :])
    return prices


def lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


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
    threadcrew_model: str | None = setting(
        None,
        "The [default model](models.md), such as `anthropic:NAME`. Required with `OPENAI_BASE_URL`.",
    )
    threadcrew_models: Names = setting((), "Further models that admins and team files may choose.")
    threadcrew_fallback_model: str | None = setting(None, "Used when the chosen model keeps failing.")
    threadcrew_model_timeout: float = setting(300, "Seconds that the model may stay silent, as while it thinks.", gt=0)
    threadcrew_reasoning_effort: Effort | None = setting(
        None, "`none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`. Unset, the model's own."
    )
    threadcrew_service_tier: Annotated[str, BeforeValidator(lower)] | None = setting(
        None, "The provider's tier, such as `flex` or `priority`."
    )
    threadcrew_prices: Annotated[dict[str, Price], NoDecode, BeforeValidator(_prices)] | None = setting(
        None, "Dollars for a million tokens, as `MODEL=INPUT/OUTPUT`, optionally with `/CACHE_READ/CACHE_WRITE`."
    )
    anthropic_api_key: SecretStr | None = setting(None, "For models named `anthropic:NAME`.")
    anthropic_base_url: Address | None = setting(None, "Another address for Anthropic's API.")
    google_api_key: SecretStr | None = setting(None, "The Gemini API's key, for models named `google:NAME`.")
    google_gemini_base_url: Address | None = setting(None, "Another address for the Gemini API.")
    ollama_host: str = setting(NATIVE["ollama"].url, "Where models named `ollama:NAME` run.")
    ollama_context_length: int = setting(16384, "The tokens of context that Ollama is asked for.", ge=0)

    tavily_api_key: SecretStr | None = setting(None, "Turns web search on.")
    tavily_base_url: Address | None = setting(None, "Another address for Tavily, such as a proxy.")
    threadcrew_keyless_search: bool = setting(False, "Search without a key, within Tavily's keyless limits.")
    threadcrew_search_credit_price: float = setting(0.008, "Dollars for one of Tavily's credits, on your plan.", ge=0)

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
    threadcrew_timezone: ZoneInfo = setting(ZoneInfo("UTC"), "For budgets' days, and for people whose zone is unknown.")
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
        if (provider := provider_of(self.threadcrew_model or "")[0]) in NATIVE:
            return provider == "ollama" or bool(getattr(self, f"{provider}_api_key"))
        return bool(self.threadcrew_model if self.openai_base_url else self.openai_api_key)

    def require_model(self) -> None:
        if (provider := provider_of(self.threadcrew_model or "")[0]) in NATIVE:
            if not self.has_model:
                raise SettingsError(f"{provider.upper()}_API_KEY is not set, and THREADCREW_MODEL needs it.")
            if problem := missing_extra(provider):
                raise SettingsError(problem)
        elif not self.has_model:
            raise SettingsError(
                "THREADCREW_MODEL is not set. Name one of the models at OPENAI_BASE_URL, or run `threadcrew setup`."
                if self.openai_base_url
                else "No model is configured. Set OPENAI_API_KEY, or THREADCREW_MODEL with the key or address of "
                "another service (such as OPENAI_BASE_URL), in the environment or in .env. "
                "`threadcrew setup` guides you through it."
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
