"""What admins can set from chat, and which value applies in a channel."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from agents.errors import CrewError
from bot.core.bill import Bill
from bot.settings import Settings

EDITED_TEAM = "team:"  # Followed by its name; the value is its TOML.
NO_DATABASES = "(none)"  # Otherwise the value is names, with spaces between. No name has brackets.
CHOICES = {
    "progress": ("steps", "compact", "quiet"),
    "followups": ("auto", "starter", "mention"),
    "access": ("members", "guests", "everyone", "admins"),
}
# Tokens a day. A researched chart takes some 10,000, so these stop only a runaway. Teams cap each turn themselves.
BUDGETS = {"person": "5000000", "channel": "25000000", "workspace": "100000000", "turn": "off"}


@dataclass(frozen=True)
class Budget:
    amount: float
    dollars: bool

    @classmethod
    def parse(cls, text: str) -> "Budget":
        """Takes `500000`, `500,000`, `500k`, `2m` and `$5.50`."""
        match = re.fullmatch(
            r"(\$?)((?:\d{1,3}(?:,\d{3}){1,4}|\d{1,13})(?:\.\d{1,6})?)([km]?)(?:tokens)?", text.lower()
        )
        if not match or (not match[1] and not match[3] and "." in match[2]):
            raise CrewError("A budget is tokens (`500000`, `500k`, `2m`), dollars (`$5.50`) or `off`.")
        return cls(float(match[2].replace(",", "")) * {"": 1, "k": 1e3, "m": 1e6}[match[3]], bool(match[1]))

    def spent_by(self, bill: Bill) -> bool:
        return (bill.cost if self.dollars else bill.tokens) >= self.amount

    def __str__(self) -> str:
        return (
            f"${self.amount:,.{4 if 0 < self.amount < 0.01 else 2}f}" if self.dollars else f"{self.amount:,.0f} tokens"
        )


@dataclass(frozen=True)
class Options:
    """A channel's own value wins over its workspace's, and that over the operator's."""

    settings: Settings
    of_channel: Mapping[str, str]
    of_workspace: Mapping[str, str]

    def __getitem__(self, name: str) -> str:
        return self.of_channel.get(name) or self.of_workspace.get(name) or self._default(name)

    def origin(self, name: str) -> str:
        if name in self.of_channel:
            return "set for this channel"
        return "set for the workspace" if name in self.of_workspace else "the default"

    def budget(self, scope: str) -> Budget | None:
        value = self[f"budget {scope}"]
        return None if value == "off" else Budget.parse(value.replace(" ", ""))

    def spent_budget(self, scope: str, bill: Bill) -> Budget | None:
        """The budget that this bill has reached, if any. Where dollars cannot count it, the limit in tokens holds."""
        if not (budget := self.budget(scope)) or budget.spent_by(bill):
            return budget
        if budget.dollars and (bill.unpriced or not bill.cost):
            wider = self.of_workspace.get(f"budget {scope}", "$")
            value = BUDGETS[scope] if wider.startswith("$") else wider
            if value != "off" and (tokens := Budget.parse(value.replace(" ", ""))).spent_by(bill):
                return tokens
        return None

    @property
    def edited_teams(self) -> dict[str, str]:
        found = self.of_workspace.items()
        return {name.removeprefix(EDITED_TEAM): toml for name, toml in found if name.startswith(EDITED_TEAM)}

    def _default(self, name: str) -> str:
        match name.split():
            case ["team"]:
                return self.settings.threadcrew_team
            case ["model"]:
                return ""
            case ["databases"]:
                return NO_DATABASES
            case ["access"]:
                return self.settings.threadcrew_access
            case ["budget", scope]:
                return BUDGETS[scope]
        return CHOICES[name][0]
