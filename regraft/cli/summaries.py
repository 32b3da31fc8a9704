"""A run's state in words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from regraft.cli.output import one_line

DEEPEST = 12  # levels of indentation in the tree


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def spend(cost: float | None, tokens: float) -> str:
    price = (
        "price unknown"
        if cost is None
        else f"${cost:,.2f}"
        if cost >= 0.1 or not cost
        else f"${cost:.2g}"
    )
    return f"{tokens:,.0f} tokens, {price}"


def outcome(generation: dict[str, Any]) -> str:
    facts = generation.get("facts", generation)
    parts = [] if generation["status"] == "evaluated" else [generation["status"].replace("_", " ")]
    if generation["val"] is not None:
        each = (
            f"${facts['cost_per_task']:.2g}"
            if facts["cost_per_task"]
            else f"{facts['tokens_per_task']:,.0f} tokens"
        )
        parts.append(f"val {generation['val']:.2f} on {generation['val_n']} tasks")
        parts.append(f"{each} and {facts['seconds_per_task']:.1f} s a task")
        parts += [f"{facts['errors']} crashed"] * bool(facts["errors"])
    return ", ".join(parts) + (f": {generation['reason']}" if generation["reason"] else "")


def headline(status: dict[str, Any]) -> list[str]:
    if not (test := status["test"]):
        return [f"Best so far: generation {status['best']}. No test score yet."] * (
            status["best"] is not None
        )
    name = "In-sample score" if test["in_sample"] else "Test score"
    lines = [f"{name}: {_comparison(test, status['best'])}"]
    if len(test["domains"]) > 1:
        lines += [
            f"  {name}: {_comparison(part, status['best'])}"
            for name, part in test["domains"].items()
        ]
    if test["in_sample"]:
        lines.append(
            "The agent could see these rows and their answers. This says nothing about new ones."
        )
    if test["looks"] > 1:
        lines.append(
            f"The test split has been looked at {test['looks']} times, "
            "and the interval allows for one."
        )
    return lines


def tree(status: dict[str, Any]) -> Iterator[str]:
    children = defaultdict(list)
    for generation in status["generations"]:
        children[generation["parent"]].append(generation)
    pending = [(status["generations"][0], "", "")]
    while pending:
        generation, branch, indent = pending.pop()
        mark = " ★" if generation["id"] == status["best"] else ""
        yield f"{branch}gen {generation['id']}{mark}  {one_line(outcome(generation), 110)}"
        if len(indent) > 3 * DEEPEST:
            indent = f"…{generation['id']} "
        for place, child in enumerate(reversed(children[generation["id"]])):
            pending.append(
                (child, indent + ("├─ " if place else "└─ "), indent + ("│  " if place else "   "))
            )


def _comparison(test: dict[str, Any], best: int) -> str:
    low, high = (f"{100 * bound:+.1f}" for bound in test["ci95"])
    return (
        f"{test['best']:.1%} for generation {best}, {test['baseline']:.1%} for generation 0, on "
        f"{test['n']} tasks.\n  Difference {100 * test['delta']:+.1f} points (95% "
        f"interval {low} to {high}): {test['verdict']}."
    )
