"""What model calls and searches used and cost."""

from dataclasses import dataclass

from agents.turn import SEARCH_SERVICE, Usage


@dataclass(frozen=True)
class Bill:
    calls: int = 0  # To models.
    tokens: int = 0
    cost: float = 0  # Of searches, and of the calls whose price is known.
    unpriced: int = 0  # Calls whose price is not.

    @classmethod
    def of(cls, usage: Usage) -> "Bill":
        if usage.model == SEARCH_SERVICE:
            return cls(cost=usage.cost or 0)
        return cls(1, usage.input_tokens + usage.output_tokens, usage.cost or 0, int(usage.cost is None))

    def __add__(self, other: "Bill") -> "Bill":
        return Bill(
            self.calls + other.calls, self.tokens + other.tokens, self.cost + other.cost, self.unpriced + other.unpriced
        )

    @property
    def price(self) -> str:
        known = f"${self.cost:,.2f}" if self.cost >= 0.1 or not self.cost else f"${max(self.cost, 0.0001):.4f}"
        if not self.unpriced:
            return known
        return f"cost unknown (at least {known})" if self.cost else "cost unknown"
