"""Figures in words, the same on the terminal, on a page and in a pull request."""

import math

from regraft.records import EvaluationSummary, Flag, Generation
from regraft.records.metric import MEMORY

MOST_DECIMALS = 12
FLAGS: dict[Flag, str] = {
    "scorer_raised": "the scorer raised an error, so the answer scored 0",
    "answer_shortened": "the answer was too long for the judge, which saw its start and its end",
    "shadowing": "the agent left a file that shadows a Python module",
    "failed_attempt": "the attempt gave no number",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float, digits: int = 6) -> str:
    """Write a metric's value, which may be of any size."""
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value + 0.0:,.{digits}g}"


def signed_with_interval(value: float, low: float, high: float) -> tuple[str, str, str]:
    """Write a difference and its bounds with the digits that the interval supports.

    Those end at its half-width's first digit, or at the second if that is a 1. There are more if a
    bound would otherwise read as zero.
    """
    has_a_width = high - low > 1e-9 * abs(high)  # Less is only the rounding of floats.
    sizes = [size for size in ((high - low) / 4, low, high) if size] if has_a_width else []
    decimals = max((-math.floor(math.log10(abs(size))) for size in sizes), default=None)

    def written(number: float) -> str:
        if decimals is None or decimals > MOST_DECIMALS:
            return "+" * (number > 0) + figure(number, 4)
        number = round(number, decimals) + 0.0
        return f"{'+' * (number > 0)}{number:,.{max(decimals, 0)}f}"

    return written(value), written(low), written(high)


def interval_in_words(low: str, high: str) -> str:
    return "the same each time" if low == high else f"95% interval {low} to {high}"


def some_of(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def troubles(summary: EvaluationSummary) -> list[str]:
    """Return what went wrong in an evaluation, in a few words for each kind."""
    if summary.metric:
        return [f"{summary.unscored} failed"] if summary.unscored else []
    counts = {"crashed": summary.errors, "not scored": summary.unscored}
    counts |= {
        "made the scorer raise": summary.flagged.get("scorer_raised", 0),
        "shortened for the judge": summary.flagged.get("answer_shortened", 0),
        "shadowed a module": summary.flagged.get("shadowing", 0),
    }
    return [f"{count} {what}" for what, count in counts.items() if count]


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


def _value_of(summary: EvaluationSummary, value: float | None) -> str:
    """A number with no noise may differ from its rival only far down."""
    return figure(value or 0, 12 if summary.deviation == 0 else 6)


def measurement(summary: EvaluationSummary) -> str:
    spread = f" (standard deviation {figure(summary.deviation, 2)})" if summary.deviation else ""
    value = _value_of(summary, summary.score) + (" MB" if summary.metric == MEMORY else "")
    text = f"{summary.metric} {value}{spread} in {counted(summary.n, 'attempt')}"
    if beside := summary.beside:
        text += f", {figure(beside.ratio, 3)} times generation {beside.generation}'s beside it"
    return text


def validation_score(generation: Generation) -> str:
    if generation.summary and generation.summary.metric:
        return f"{generation.summary.metric} {_value_of(generation.summary, generation.val)}"
    return f"{generation.val:.2f}"


def outcome(generation: Generation) -> str:
    parts = [] if generation.status == "evaluated" else [generation.status.replace("_", " ")]
    if (summary := generation.summary) and summary.metric:
        parts += [measurement(summary), *troubles(summary)]
        if generation.val != summary.score:
            parts.append(f"so {figure(generation.val or 0)} at generation 0's machine speed")
    elif summary:
        if generation.val is not None:
            parts.append(f"val {generation.val:.2f} on {counted(generation.val_n, 'task')}")
        parts.append(f"{per_task(summary)} a task")
        parts += troubles(summary)
    if generation.training_gain:
        parts.append(f"{generation.training_gain:+.3g} training rows")
    if generation.is_own_turn:
        parts.append(f"in improver {generation.improver}'s own turn")
    elif generation.improver:
        parts.append(f"by improver {generation.improver}")
    if generation.self_edit and generation.task_edit and not generation.is_own_turn:
        parts.append("with a self-edit")
    if generation.starts_a_line:
        parts.append("a fresh start")
    if generation.partner is not None:
        parts.append(f"combined with generation {generation.partner}")
    if generation.is_pruned:
        parts.append("pruned")
    if generation.edited_outside:
        parts.append("edited outside")
    if generation.acceptance:
        parts.append("accepted by a person")
    return ", ".join(parts) + (f": {generation.why}" if generation.why else "")


def difference(delta: float, low: float, high: float) -> str:
    return f"{100 * delta:+.1f} points (95% interval {100 * low:+.1f} to {100 * high:+.1f})"
