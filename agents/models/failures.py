"""What a failed model call means, in our own words: a provider's can hold the key or the prompt."""

import re

import httpx2
import openai

from agents.errors import ModelError
from agents.retries import TRIES_WHEN_SILENT, TRIES_WHEN_THROTTLED, Retryable, retry_after

# Compatible servers share OpenAI's format for errors but not its codes, so their wording has to tell.
OVERFLOW = re.compile(
    r"context[ _]?(length|size|window)|(prompt|input) is too long|too many input tokens|reduce the length"
    r"|input tokens? (count .{0,20})?exceed|maximum (prompt|model) length|request too large|string_above_max_length"
)
QUOTA = re.compile(r"insufficient.(quota|balance|credit)|billing_|credit balance")
BAD_KEY = re.compile(r"invalid.api.key|(incorrect|valid) api key|api key not valid")
FILTER = re.compile(r"content.(filter|policy|management)|invalid_prompt")
UNKNOWN_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(invalid|unknown) model|not a valid model"
    r"|model.{0,100}(not found|not exist|decommissioned)"
)
NO_TOOLS = re.compile(
    r"support (tool|function)|(tool|function)[^.]{0,40}(not supported|unsupported)|enable-auto-tool-choice|--jinja"
)


class ContextOverflow(ModelError):
    """The prompt is too long for the model. A shorter one may work."""


class NoFallback(ModelError):
    """A failure that the fallback model would share, or must not be used to get round."""


class StreamCut(Exception):
    """The stream ended without saying that it had finished."""


# LangChain raises ValueError for a failure inside a Responses stream, and the other built-ins for a malformed chunk.
CALL_ERRORS = (openai.APIError, StreamCut, TimeoutError, ValueError, LookupError, TypeError, AttributeError)


async def refuse_unread(response: httpx2.Response) -> None:
    """A response hook. A web page would read as an empty stream, and a 401's body can put the key into a trace."""
    if response.status_code == 401 or (response.is_success and "html" in response.headers.get("content-type", "")):
        raise openai.APIStatusError(f"HTTP {response.status_code}", response=response, body=None)


def filtered() -> ModelError:
    return NoFallback("The model service's content filter blocked this request or its answer. Try other wording.")


def bad_key() -> ModelError:
    return NoFallback("The model service refused the key. Check OPENAI_API_KEY.")


def wrong_address() -> ModelError:
    return NoFallback("There is no model service at that address. Check OPENAI_BASE_URL, which usually ends in /v1.")


def complaint(error: Exception) -> str:
    """What the service said, to be matched and never shown."""
    return str(getattr(error, "body", error) or "")[:2000].lower()


def explain(error: Exception, model: str, timeout: float) -> ModelError | Retryable:
    """The error to raise in place of a failure of the SDK or the stream."""
    said = complaint(error)
    response = error.response if isinstance(error, openai.APIStatusError) else None
    status = response.status_code if response is not None else None
    wait = retry_after(response.headers) if response is not None else None

    if isinstance(error, TimeoutError):
        silent = (
            f"The model timed out after {timeout:g} seconds of silence. Try again, or raise THREADCREW_MODEL_TIMEOUT."
        )
        return Retryable(ModelError(silent), TRIES_WHEN_SILENT)
    if isinstance(error, openai.APIConnectionError):
        return Retryable(
            ModelError("The model service could not be reached. Check the network, and OPENAI_BASE_URL if it is set.")
        )
    if status == 401 or BAD_KEY.search(said):
        return bad_key()
    if status == 402 or QUOTA.search(said):
        return ModelError("The model service's quota is spent. Check the plan and billing behind OPENAI_API_KEY.")
    if status == 413 or OVERFLOW.search(said):
        return ContextOverflow(f"This is more than the model {model} can read at once. Ask in a new thread, with less.")
    if status == 429 or "rate_limit" in said:
        when = f"in about {wait / 60:.0f} minutes" if wait and wait > 90 else "in a minute"
        limited = ModelError(f"The model service's rate limit is reached. Try again {when}.")
        return Retryable(limited, TRIES_WHEN_THROTTLED, wait)
    if FILTER.search(said):
        return filtered()
    if NO_TOOLS.search(said):
        return ModelError(
            f"The model {model} cannot call tools here. Set THREADCREW_MODEL to one that can, "
            "or turn on tool calling in the model server."
        )
    if UNKNOWN_MODEL.search(said):
        return ModelError(
            f"The model service has no model named {model}, or none that this key may use. "
            "Check THREADCREW_MODEL, or THREADCREW_MODELS if a team or channel chose it."
        )
    if status is None:
        return Retryable(ModelError("The model's answer was cut off before its end. Try again."))
    if status >= 500 or status in (408, 409):
        return Retryable(ModelError(f"The model service is failing (HTTP {status}). Try again later."), wait=wait)
    if status == 403:
        return ModelError(f"The model service denied access to {model}. Check the permissions of OPENAI_API_KEY.")
    if status in (404, 405) or status < 400:
        return wrong_address()
    return ModelError(
        f"The model service refused the request (HTTP {status}). "
        "With THREADCREW_LOG_LEVEL=debug, the log gives its reason."
    )
