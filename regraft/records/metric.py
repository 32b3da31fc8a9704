"""The one number that a run seeks to improve, and the bounds on other numbers."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

SECONDS, MEMORY = "seconds", "memory"  # The runner measures these. A command prints the others.
BENCHMARKS = "benchmarks"  # all those that a benchmarking tool reports, as one number
ONE_BENCHMARK = "benchmark "  # begins the name of each one's own number
ABOUT_TIME = re.compile(
    r"time|sec|latency|duration|speed|through|^benchmarks$|(^|_)([mun]?s|[foqrt]ps)$", re.I
)
COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
BOUND = re.compile(
    rf"(?P<name>[^<>=]+?)\s*(\[\s*(?P<column>[^=\]]+?)\s*==?\s*(?P<value>.+?)\s*\])?\s*"
    rf"(?P<comparison>{'|'.join(COMPARISONS)})\s*"
    r"(?P<limit>[-+]?\d*\.?\d+([eE][-+]?\d+)?)\s*(?P<percent>%)?"
)


class Form(NamedTuple):
    """How generation 0 prints a number. Every later attempt is held to it."""

    unit: str  # to which other attempts' values are converted. It may be empty.
    label: str = ""  # such as "test accuracy", for the metric `accuracy`
    line: str = ""  # that it was read from
    benchmarks: dict[str, float] = {}  # If it stands for several, their first times in seconds.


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

    name: str  # with its slice if it has one, as in score[kind=refund]
    comparison: str
    limit: float
    slice_column: str | None = None

    @classmethod
    def parse(cls, rule: str) -> "Bound":
        """Raises ValueError."""
        if not (parts := BOUND.fullmatch(rule.strip())):
            raise ValueError("must be a name, a comparison and a number, as in 'accuracy >= 0.9'")
        name, column = parts["name"], parts["column"]
        if column:
            value = parts["value"].strip("\"'")
            name += f"[{column}={value}]"
        limit = float(parts["limit"]) / (100 if parts["percent"] else 1)
        return cls(name, parts["comparison"], limit, column)

    @property
    def metric(self) -> str:
        """Return its name without the slice."""
        return self.name.partition("[")[0] if self.slice_column else self.name

    def among(self, names: Iterable[str]) -> str | None:
        """Return its number's name as these spell it. Letter case does not count."""
        return next((name for name in names if name.casefold() == self.name.casefold()), None)

    def holds_for(self, value: float) -> bool:
        is_equal = math.isclose(value, self.limit, rel_tol=1e-12)  # A mean of floats is inexact.
        return COMPARISONS[self.comparison](self.limit if is_equal else value, self.limit)

    def __str__(self) -> str:
        return f"{self.name} {self.comparison} {self.limit:.12g}"
