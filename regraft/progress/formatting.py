"""Figures in words, the same on the terminal, on a page and in a pull request."""

from regraft.records import EvaluationSummary, Verdict


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def dollars(cost: float) -> str:
    """Cents are shown for a large sum, and two significant figures for a small one."""
    if cost >= 0.1 or not cost:
        return f"${cost:,.2f}"
    whole, _, decimals = f"{float(f'{cost:.2g}'):.9f}".partition(".")
    return f"${whole}.{decimals.rstrip('0'):0<2}"


def spend(cost: float | None, tokens: float) -> str:
    return f"{tokens:,.0f} tokens, {'price unknown' if cost is None else dollars(cost)}"


def per_task(summary: EvaluationSummary) -> str:
    cost = summary.cost_per_task
    each = dollars(cost) if cost else f"{summary.tokens_per_task:,.0f} tokens"
    return f"{each} and {summary.seconds_per_task:.1f} s"


def comparison(verdict: Verdict, best: int) -> str:
    low, high = (f"{100 * bound:+.1f}" for bound in verdict.ci95)
    return (
        f"{verdict.best:.1%} for generation {best}, {verdict.baseline:.1%} for generation 0, on "
        f"{verdict.n} tasks.\n  Difference {100 * verdict.delta:+.1f} points "
        f"(95% interval {low} to {high}): {verdict.in_words}."
    )
