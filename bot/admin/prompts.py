"""Asking the operator, at a terminal or through a pipe. No answer is ever printed back."""

import getpass
import signal
import sys
from collections.abc import Mapping

from agents.errors import CrewError
from agents.settings import tidy


class Abandoned(CrewError):
    """The input ended, or piped input was refused."""


def ask(question: str, *, secret: bool = False, optional: bool = False) -> str:
    """Blocks, since nothing else runs during set-up. If `optional`, the end of the input is an empty answer."""
    # asyncio's handler only cancels a task, which would leave Ctrl-C waiting for Enter.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        if secret and sys.stdin.isatty():
            return tidy(getpass.getpass(f"{question} (hidden): "))
        print(f"{question}: ", end="" if sys.stdin.isatty() else "\n", flush=True)
        if not (line := sys.stdin.readline()):
            raise EOFError
        return tidy(line.removeprefix("\ufeff"))
    except EOFError:
        if optional:
            return ""
        raise Abandoned("The input ended before set-up did. The steps that were finished are saved.") from None
    finally:
        signal.signal(signal.SIGINT, previous)


def refuse(problem: str) -> None:
    """A person can try again. Piped answers would now be out of step, and a secret could go to the wrong service."""
    if not sys.stdin.isatty():
        raise Abandoned(f"{problem}\nSet-up stopped there. The steps that were finished are saved.")
    print(f"✗ {problem}")


def choose(options: Mapping[str, str], enter: str | None) -> str | None:
    """An option's key, given by its number or itself. None for an empty answer, if `enter` says what that does."""
    numbered = {str(number): key for number, key in enumerate(options, 1)}
    for number, key in numbered.items():
        print(f"  {number}  {options[key]}")
    while True:
        answer = ask(f"Choose [Enter {enter}]" if enter else "Choose").lower()
        if answer in options or answer in numbered or (enter and not answer):
            return numbered.get(answer, answer or None)
        refuse(f"Answer with a number from 1 to {len(options)}.")


def confirm(question: str, *, optional: bool = False) -> bool:
    while (answer := ask(f"{question} [y/N]", optional=optional).lower()) not in ("y", "yes", "n", "no", ""):
        refuse("Answer y or n.")
    return answer.startswith("y")
