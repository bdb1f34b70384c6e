"""The step of `threadcrew setup` that finds the model service and picks a model."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from langchain_core.messages import HumanMessage
from rich.columns import Columns
from rich.console import Console

from agents import clients
from agents.errors import CrewError, ModelError
from agents.models import DEFAULT_MODEL, Models
from agents.models.failures import BadKey
from agents.settings import NATIVE, missing_extra
from bot.admin import checks
from bot.admin.prompts import ask, confirm, refuse
from bot.settings import Settings

Values = dict[str, str]  # By variable. An empty one is unset.
Load = Callable[[Values], Settings]  # The settings so far, with these on top.

PROVIDERS = {
    "openai": "OpenAI",
    "azure": "Azure OpenAI",
    "ollama": "Ollama",
    "other": "Another endpoint that is compatible with OpenAI's",
    "anthropic": "Anthropic",
    "google": "Google (the Gemini API)",
}
KEY_PREFIXES = {"sk-ant-": "anthropic", "AIza": "google"}
COMPATIBLE_PATHS = {"anthropic": "/v1", "google": "/v1beta/openai"}  # For an installation without the extra.
NOT_FOR_CHAT = re.compile(r"embed|whisper|dall-e|moderation|\b(tts|audio|image|realtime|transcribe|\d{4}-\d\d-\d\d)\b")
MAX_LISTED = 60  # A screenful. Some endpoints have hundreds.
NO_MODEL = "threadcrew-setup"  # A name that no service has.


@dataclass(frozen=True)
class Service:
    provider: str
    values: Values
    prefix: str = ""  # Of its models' names, if it is spoken to in its own API.
    listed: tuple[str, ...] = ()

    def choices(self) -> Iterator[Values]:
        """The settings for each model that the person names, until they go back."""
        listed = () if self.provider == "azure" else self.listed  # It lists what could be deployed, not what is.
        shown = [name for name in listed if not NOT_FOR_CHAT.search(name)][:MAX_LISTED]
        numbered = {str(number): name for number, name in enumerate(shown, 1)}
        cells = [f"{number:>3}  {name}" for number, name in numbered.items()]
        Console(markup=False, highlight=False, emoji=False).print(Columns(cells, column_first=True))
        if others := len(listed) - len(shown):
            print(f"  and {others} more, which can be given by name")
        if self.provider == "ollama" and not self.prefix:
            print("Start Ollama with OLLAMA_CONTEXT_LENGTH=16384 or more, so that it can read long prompts.")
        default = DEFAULT_MODEL if DEFAULT_MODEL in shown else shown[0] if len(shown) == 1 else ""
        question = "Deployment's name" if self.provider == "azure" else "Model, by number or name" if shown else "Model"
        while answer := ask(f"{question} [{default or 'Enter goes back'}]") or default:
            answer, default = answer.removeprefix(f"{self.provider}:"), ""
            if name := numbered.get(answer) or (_listed_name(answer, listed) if listed else answer):
                yield self.values | {"THREADCREW_MODEL": self.prefix + name}
            else:
                refuse("That is not one of this endpoint's models.")

    def connect(self, load: Load) -> Models:
        alone = {"THREADCREW_MODEL": self.prefix + NO_MODEL, "THREADCREW_FALLBACK_MODEL": ""}
        return clients.make_models(load(self.values | alone))


async def find_service(provider: str, load: Load) -> Service | None:
    """Asks where the model runs, and lists the models there. None to go back to the choice of provider."""
    addresses = [""] if provider in ("openai", *COMPATIBLE_PATHS) else _ask_addresses(provider, load)
    if not addresses:
        return None
    optional = ", if it needs one" if provider == "other" else ""
    key = "" if provider == "ollama" else ask(f"API key{optional}", secret=True)
    if not key and provider not in ("ollama", "other"):
        refuse("This service needs a key.")
        return None
    owner = next((name for prefix, name in KEY_PREFIXES.items() if key.startswith(prefix)), provider)
    if addresses == [""] and owner != provider:  # One service's key is not sent to another.
        print(f"That key is from {PROVIDERS[owner]}, so that service is used.")
        provider = owner
    candidates = list(_candidates(provider, addresses, key, load({})))
    for service in candidates:
        async with AsyncExitStack() as stack:
            stack.push_async_callback((models := service.connect(load)).close)
            try:
                return replace(service, listed=tuple(await models.available()))
            except BadKey as error:
                if not await _takes_calls(models):
                    refuse(str(error))
                    return None
                print("It takes the key for calls, but does not list its models.")
                return service
            except ModelError as error:
                problem = str(error)
    print(f"Its models could not be listed. {problem}")  # Some endpoints, and restricted keys, list none.
    return candidates[0]


async def usable(settings: Settings) -> str:
    try:
        return await checks.model(settings)
    except checks.NoToolCall as error:
        if sys.stdin.isatty() and confirm(f"{error}\nUse it all the same?"):
            return "it answers, though it called no tool"
        raise CrewError("Choose another model." if sys.stdin.isatty() else str(error)) from None


def _ask_addresses(provider: str, load: Load) -> list[str]:
    """What the person may mean by their answer, likeliest first."""
    usual = NATIVE["ollama"].url if provider == "ollama" else ""
    question = {
        "azure": "The resource's endpoint, such as https://NAME.openai.azure.com",
        "ollama": f"Ollama's address [{usual}]",
        "other": "Its address, such as http://localhost:8000/v1",
    }[provider]
    while typed := ask(question) or usual:
        try:
            address = load({"OPENAI_BASE_URL": typed}).openai_base_url or ""
        except CrewError as error:
            refuse(str(error))
            continue
        if provider == "azure":
            return [re.sub(r"(?<!/)/openai(/.*)?$", "", address) + "/openai/v1"]
        return [address] if urlsplit(address).path else [f"{address}/v1", address]
    return []


def _candidates(provider: str, addresses: list[str], key: str, settings: Settings) -> Iterator[Service]:
    """The service's own API where its extra is installed, and otherwise the one that is compatible with OpenAI's."""
    if provider == "ollama" and not missing_extra(provider):
        yield Service(provider, {"OLLAMA_HOST": addresses[0].removesuffix("/v1")}, "ollama:")
    elif provider in COMPATIBLE_PATHS:
        if not missing_extra(provider):
            yield Service(provider, {f"{provider.upper()}_API_KEY": key}, f"{provider}:")
            return
        print(f"The `{provider}` extra is not installed, so the endpoint that is compatible with OpenAI's is used.")
        moved = settings.anthropic_base_url if provider == "anthropic" else settings.google_gemini_base_url
        addresses = [(moved or NATIVE[provider].url) + COMPATIBLE_PATHS[provider]]
    for address in addresses:
        yield Service(provider, {"OPENAI_BASE_URL": address, "OPENAI_API_KEY": key})


async def _takes_calls(models: Models) -> bool:
    """Anthropic's compatible endpoint refuses a good key for its list. A call to no model tells, and costs nothing."""
    with suppress(ModelError):
        try:
            await models.complete(None, [HumanMessage("Hello")], max_chars=1, patience=0)
        except BadKey:
            return False
    return True


def _listed_name(answer: str, listed: tuple[str, ...]) -> str | None:
    """People leave out Ollama's `:latest`, Google's `models/` and the date that ends some of Anthropic's names."""
    spellings = (answer.lower(), f"{answer.lower()}:latest", f"models/{answer.lower()}")
    exact = (name for name in listed if name.lower() in spellings)
    dated = (name for name in listed if re.sub(r"-\d{8}$", "", name.lower()) == answer.lower())
    return next(exact, None) or next(dated, None)
