"""`add`, `multiply` and `divide`. They have no effect and no chance in them, so they need no journal."""

import math
import re
from collections.abc import Callable
from typing import Any

from agents.tools.tool import Arguments, Mistake, Output, Tool, as_list, as_text, shape
from agents.turn import Work
from agents.work.ledger import Place
from agents.work.step import Step

NUMBER = {"type": "number"}
MAX_DIGITS = 300  # About where floats end. Whole numbers stay exact up to here.
MAX_OPERANDS = 200
DIVIDED_BY_ZERO = "Cannot divide by zero: the result is undefined."
TOO_LARGE = "The result is too large to work out."


def _number(value: Any) -> float:
    text = as_text(value).strip().replace("−", "-")
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text[:MAX_DIGITS]) or len(text) > MAX_DIGITS:
        raise Mistake(f"{text[:40]!r} is not a plain number.")
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


def _operation(name: str, sign: str, parameters: dict[str, Any], apply: Callable[[list[float]], float]) -> Tool:
    async def use(step: Step, place: Place, arguments: Arguments) -> Output:
        named = parameters["required"]
        values = [arguments[key] for key in named] if arguments.keys() >= set(named) else arguments.values()
        numbers = [_number(item) for value in values for item in as_list(value)]
        if not 2 <= len(numbers) <= (2 if name == "divide" else MAX_OPERANDS):
            raise Mistake(
                f"Give {' and '.join(f'`{key}`' for key in named)}: two numbers, or a list where it takes one."
            )
        step.busy("calculating")
        try:
            value = apply(numbers)
            text = repr(value) if math.isfinite(value) else TOO_LARGE
        except ZeroDivisionError:
            text = DIVIDED_BY_ZERO
        except OverflowError:
            text = TOO_LARGE
        if failed := text in (DIVIDED_BY_ZERO, TOO_LARGE):
            step.run.ledger.notices[place] = text
        step.run.ledger.work[place] = Work(step.agent.name, "tool", sign.join(map(repr, numbers)), text, ok=not failed)
        return Output(text)

    return Tool(name, f"{name.capitalize()} numbers.", parameters, use)


_NUMBERS = shape({"numbers": {"type": "array", "items": NUMBER}})
ADD = _operation("add", " + ", _NUMBERS, sum)
MULTIPLY = _operation("multiply", " × ", _NUMBERS, math.prod)
DIVIDE = _operation("divide", " ÷ ", shape({"dividend": NUMBER, "divisor": NUMBER}), lambda pair: pair[0] / pair[1])
