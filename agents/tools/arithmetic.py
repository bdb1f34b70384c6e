"""`add`, `multiply` and `divide`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Annotated, Any

from langchain_core.tools import tool
from pydantic import BeforeValidator, Field, FiniteFloat, WithJsonSchema

from agents.state import Excerpt
from agents.tools.calls import Output, Runtime, as_list
from agents.turn import Work

MAX_OPERANDS = 200
DIVIDED_BY_ZERO = "Cannot divide by zero: the result is undefined."
TOO_LARGE = "The result is too large to work out."


def _operands(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else as_list(value)


Number = Annotated[int | FiniteFloat, WithJsonSchema({"type": "number"})]  # Whole numbers stay exact.
Numbers = Annotated[list[Number], Field(min_length=2, max_length=MAX_OPERANDS), BeforeValidator(_operands)]


@tool(response_format="content_and_artifact")
async def add(numbers: Numbers, runtime: Runtime) -> Output:
    """Add numbers."""
    return _calculate(runtime, " + ", numbers, lambda: sum(numbers))


@tool(response_format="content_and_artifact")
async def multiply(numbers: Numbers, runtime: Runtime) -> Output:
    """Multiply numbers."""
    return _calculate(runtime, " × ", numbers, lambda: math.prod(numbers))


@tool(response_format="content_and_artifact")
async def divide(dividend: Number, divisor: Number, runtime: Runtime) -> Output:
    """Divide numbers."""
    return _calculate(runtime, " ÷ ", (dividend, divisor), lambda: dividend / divisor)


def _calculate(runtime: Runtime, sign: str, numbers: Sequence[float], operation: Callable[[], float]) -> Output:
    step = runtime.state["step"]
    runtime.context.announce(step, "calculating")
    try:
        text = repr(value) if math.isfinite(value := operation()) else TOO_LARGE
    except ZeroDivisionError:
        text = DIVIDED_BY_ZERO
    except OverflowError:
        text = TOO_LARGE
    failed = text in (DIVIDED_BY_ZERO, TOO_LARGE)
    work = Work(step["agent"], "tool", sign.join(map(repr, numbers)), text, ok=not failed)
    evidence = Excerpt(kind="tool", ref=work.request, title="", text=text)
    operands, notices = [repr(abs(number)) for number in numbers], [text] if failed else []
    return text, {"work": [asdict(work)], "evidence": [evidence], "operands": operands, "notices": notices}
