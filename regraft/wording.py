"""Figures in words, the same on the terminal, on a page and in a pull request."""

from typing import Any


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def dollars(cost: float) -> str:
    return (
        f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${float(f'{cost:.2g}'):.9f}".rstrip("0")
    )


def spend(cost: float | None, tokens: float) -> str:
    return f"{tokens:,.0f} tokens, {'price unknown' if cost is None else dollars(cost)}"


def spend_by_purpose(status: dict[str, Any]) -> str:
    """In dollars, or in tokens if the models are free or a price is unknown."""
    names = {"training": "training rows", "embedding": "embeddings"}
    parts = []
    for purpose, spent in status["spend"].items():
        if spent["calls"]:
            amount = (
                dollars(spent["cost_usd"]) if status["cost_usd"] else f"{spent['tokens']:,} tokens"
            )
            parts.append(f"{names.get(purpose, purpose)} {amount}")
    return " · ".join(parts)


def per_task(facts: dict[str, Any]) -> str:
    cost = facts["cost_per_task"]
    each = dollars(cost) if cost else f"{facts['tokens_per_task']:,.0f} tokens"
    return f"{each} and {facts['seconds_per_task']:.1f} s"


def comparison(test: dict[str, Any], best: int) -> str:
    low, high = (f"{100 * bound:+.1f}" for bound in test["ci95"])
    return (
        f"{test['best']:.1%} for generation {best}, {test['baseline']:.1%} for generation 0, on "
        f"{test['n']} tasks.\n  Difference {100 * test['delta']:+.1f} points "
        f"(95% interval {low} to {high}): {test['verdict']}."
    )
