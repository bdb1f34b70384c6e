"""What a failed model call means, in our own words: a provider's can hold the key or the prompt."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from agents.errors import ModelError
from agents.retries import retry_after

TRIES_WHEN_SILENT = 3  # Each costs a whole time-out, and a prompt that took too long is likely to do so again.
TRIES_WHEN_CUT = 5  # Each is paid for.
TRIES_WHEN_NEVER_REACHED = 6  # About ten seconds. An address that has never answered is more likely wrong than down.
MAX_WAIT = 300  # Seconds. A longer wait is a daily quota, which nobody waits out in a thread.
OVERLOADED = (503, 529)
UNITS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600}  # By a unit's first letters.

# Compatible servers share OpenAI's format for errors but not its codes, so their wording has to tell.
OVERFLOW = re.compile(
    r"context[ _]?(length|size|window)|(prompt|input) is too long|too many input tokens|reduce the length"
    r"|input tokens? (count .{0,20})?exceed|maximum (prompt|model) length|request too large|string_above_max_length"
    r"|longer than the context|exceed context limit"
)
QUOTA = re.compile(r"insufficient.(quota|balance|credit)|billing_|credit balance|quotaid.{0,40}perday|api usage limits")
BAD_KEY = re.compile(r"invalid.api.key|(incorrect|valid) api key|api key not valid")
FILTER = re.compile(r"content.(filter|policy|management)|invalid_prompt")
UNKNOWN_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(invalid|unknown) model|not a valid model"
    r"|model.{0,100}(not found|not exist|decommissioned)|not_found_error.{0,30}model:"
)
NO_TOOLS = re.compile(
    r"support (tool|function)|(tool|function)[^.]{0,40}(not supported|unsupported)|enable-auto-tool-choice|--jinja"
)
NO_MEMORY = re.compile(r"requires more .{0,10}memory")  # Ollama gives this as HTTP 500, but it does not pass.
THROTTLED = re.compile(r"rate.limit|resource_exhausted|too many requests")
BUSY = re.compile(r"overloaded|slow_down|server busy")
FAILING = re.compile(r"server.error|api_error|had an error|internal")
AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|milliseconds?|minutes?|mins?|seconds?|secs?|hours?|[hms])(?![a-z])"
WAIT = re.compile(rf"(?:(?:again|retry\w*|resets?) (?:in|after)|wait(?: for)?|retrydelay)\W{{1,4}}((?:{AMOUNT} ?)+)")


class ContextOverflow(ModelError):
    """The prompt is too long for the model. A shorter one may work."""

    def __init__(self, model: str) -> None:
        super().__init__(f"This is more than the model {model} can read at once. Ask in a new thread, with less.")


class Filtered(ModelError):
    """The fallback model must not be used to get round it."""

    def __init__(self) -> None:
        super().__init__("The model service's content filter blocked this request or its answer. Try other wording.")


class BadKey(ModelError):
    def __init__(self, setting: str) -> None:
        super().__init__(f"The model service refused the key. Check {setting}.")


class Unexplained(ModelError):
    """A refusal of no known kind. `said` is the service's own text, which is for the operator alone."""

    def __init__(self, summary: str, said: str) -> None:
        super().__init__(f"{summary} `threadcrew doctor` gives its reason, as does the log at the level `debug`.")
        self.summary, self.said = summary, said


class NotFound(Unexplained):
    """HTTP 404, which means a wrong address unless the service answers other requests there."""


@dataclass(eq=False)
class Transient(ModelError):
    """A failure that may pass."""

    message: str
    reason: str  # Why a call waits, in a few words for the thread.
    wait: float | None = None  # The seconds that the service asked for.
    shared: bool = False  # Other calls would be refused too.
    throttled: bool = False  # Calls come too fast. An outage says nothing of the service's rate.
    tries: int | None = None  # After which it is final. Without any, it is tried while the caller has time.

    def __str__(self) -> str:
        return self.message

    def again(self) -> Self:
        """A copy for another caller, since an exception keeps the traceback of each raise."""
        return type(self)(**vars(self))

    def final(self) -> ModelError:
        return ModelError(self.message)


class StreamCut(Exception):
    """The stream ended without saying that it had finished."""


@dataclass(frozen=True)
class Names:
    """The settings that an error sends the operator to."""

    key: str
    address: str
    address_hint: str = ""

    def wrong_address(self) -> str:
        return f"There is no model service at that address. Check {self.address}{self.address_hint}."


@dataclass(frozen=True)
class Failure:
    """What any of the SDKs' errors comes down to."""

    kind: str  # The error's class, for the log.
    said: str  # In lower case, to be matched and never shown.
    status: int | None = None  # Of an HTTP error. A failure inside a stream has none, as a rule.
    wait: float | None = None
    silent: bool = False
    unreachable: bool = False
    web_page: bool = False

    @classmethod
    def of(cls, error: BaseException, connection_errors: tuple[type[Exception], ...]) -> Self:
        causes = list(_causes(error))
        said = str((body := getattr(error, "body", error)) or "")[:4000].lower()
        # Google's errors have theirs in `code`, where aiohttp's have a 400 for a stream that broke off.
        codes = [getattr(cause, "status_code", None) for cause in causes]
        codes += [getattr(cause, "code", None) for cause in causes if hasattr(cause, "details")]
        codes += [body.get("code")] if isinstance(body, dict) else []  # Gateways give one inside a stream.
        status = next((code for code in codes if isinstance(code, int) and 300 <= code < 600), None)
        responses = (getattr(cause, "response", None) for cause in causes)
        headers: Any = next(filter(None, (getattr(response, "headers", None) for response in responses)), {})
        asked = retry_after(headers)
        return cls(
            type(error).__name__,
            said,
            status,
            _wait_in(said) if asked is None else asked,
            silent=type(error) is TimeoutError,
            unreachable=any(isinstance(cause, connection_errors) for cause in causes),
            web_page=not status and "html" in headers.get("content-type", ""),
        )

    @property
    def throttled(self) -> bool:
        return self.status == 429 or bool(THROTTLED.search(self.said))


def explain(failure: Failure, model: str, names: Names, timeout: float, reached: bool) -> ModelError:
    """The error to raise. `reached` says that this service has answered before."""
    said, status = failure.said, failure.status
    if failure.silent:
        message = f"The model timed out after {timeout:g} seconds of silence. Try again, or raise "
        return Transient(f"{message}THREADCREW_MODEL_TIMEOUT.", "it was silent", tries=TRIES_WHEN_SILENT)
    if failure.unreachable:
        message = f"The model service could not be reached. Check the network, and {names.address} if it is set."
        return Transient(message, "its service cannot be reached", tries=None if reached else TRIES_WHEN_NEVER_REACHED)
    if status == 401 or BAD_KEY.search(said):
        return BadKey(names.key)
    if status == 402 or QUOTA.search(said):
        return ModelError(f"The model service's quota is spent. Check the plan and billing behind {names.key}.")
    # A limit on tokens a minute can advise a shorter prompt too, but only waiting helps with that.
    if status == 413 or (OVERFLOW.search(said) and not (failure.throttled and "too large" not in said)):
        return ContextOverflow(model)
    if failure.throttled:
        return _wait_out("The model service's rate limit is reached.", "its rate limit is reached", failure, True)
    if FILTER.search(said):
        return Filtered()
    if NO_TOOLS.search(said):
        return ModelError(
            f"The model {model} cannot call tools here. Set THREADCREW_MODEL to one that can, "
            "or turn on tool calling in the model server."
        )
    if NO_MEMORY.search(said):
        return ModelError(
            f"The model's server has too little memory for {model}. Free some, set THREADCREW_MODEL to a smaller "
            "model, or lower OLLAMA_CONTEXT_LENGTH."
        )
    if UNKNOWN_MODEL.search(said):
        return ModelError(
            f"The model service has no model named {model}, or none that this key may use. "
            "Check THREADCREW_MODEL, or THREADCREW_MODELS if a team or channel chose it."
        )
    if failure.web_page or status == 405 or (status and status < 400):
        return ModelError(names.wrong_address())
    busy = status in OVERLOADED or bool(BUSY.search(said)) or failure.wait is not None
    if (status >= 500 or status in (408, 409)) if status else (busy or FAILING.search(said)):
        what = f"The model service is failing{f' (HTTP {status})' if status else ''}."
        return _wait_out(what, "its service is failing", failure, busy)
    if status is None:
        message = "The model's answer was cut off before its end. Try again."
        return Transient(message, "its answer was cut off", tries=TRIES_WHEN_CUT)
    if status == 403:
        return ModelError(f"The model service denied access to {model}. Check the permissions of {names.key}.")
    if status == 404:
        summary = f"The model service is there, but will not serve {model} (HTTP 404). Check the account's settings."
        return NotFound(summary, said)
    return Unexplained(f"The model service refused the request (HTTP {status}).", said)


def _wait_out(what: str, reason: str, failure: Failure, shared: bool) -> ModelError:
    wait = failure.wait
    message = f"{what} Try again {f'in about {wait / 60:.0f} minutes' if wait and wait > 90 else 'in a minute'}."
    if wait and wait > MAX_WAIT:
        return ModelError(message)
    return Transient(message, reason, wait, shared, failure.throttled)


def _wait_in(said: str) -> float | None:
    """The seconds in "try again in 1m2.5s", "retry after 20 seconds" and the like."""
    if not (found := WAIT.search(said)):
        return None
    amounts = re.findall(AMOUNT, found[1])
    return sum(float(number) * UNITS.get(unit[:3], UNITS[unit[0]]) for number, unit in amounts)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
