"""The one number that a run seeks to improve, and the bounds on other numbers."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

SECONDS, MEMORY = "seconds", "memory"  # The runner measures these. A command prints the others.
ABOUT_TIME = re.compile(r"time|sec|latency|duration|speed|through|(^|_)([mun]?s|[foqrt]ps)$", re.I)
COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
BOUND = re.compile(rf"([^<>=]+?)\s*({'|'.join(COMPARISONS)})\s*([-+]?\d*\.?\d+([eE][-+]?\d+)?)")


@dataclass(frozen=True)
class Metric:
    name: str
    minimize: bool

    @property
    def is_printed(self) -> bool:
        return self.name not in (SECONDS, MEMORY)

    @property
    def is_about_time(self) -> bool:
        """Say whether attempts would disturb each other, as far as its name tells."""
        return bool(ABOUT_TIME.search(self.name))

    def merit(self, value: float) -> float:
        """Turn a value, or a difference, so that higher is better."""
        return -value if self.minimize else value


@dataclass(frozen=True)
class Bound:
    """One `--require`: a number's mean must stay on one side of a limit."""

    name: str
    comparison: str
    limit: float

    @classmethod
    def parse(cls, rule: str) -> "Bound":
        """Raises ValueError."""
        if not (parts := BOUND.fullmatch(rule.strip())):
            raise ValueError("must be a name, a comparison and a number, as in 'accuracy >= 0.9'")
        return cls(parts[1], parts[2], float(parts[3]))

    def holds_for(self, value: float) -> bool:
        return COMPARISONS[self.comparison](value, self.limit)

    def __str__(self) -> str:
        return f"{self.name} {self.comparison} {self.limit:.12g}"
