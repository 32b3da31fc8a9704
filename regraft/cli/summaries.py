"""A run's state in words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from regraft.cli.output import one_line
from regraft.wording import comparison, per_task, spend, spend_by_purpose

DEEPEST = 12  # levels of indentation in the tree


def outcome(generation: dict[str, Any]) -> str:
    facts = generation.get("facts", generation)
    parts = [] if generation["status"] == "evaluated" else [generation["status"].replace("_", " ")]
    if generation["val"] is not None:
        parts.append(f"val {generation['val']:.2f} on {generation['val_n']} tasks")
        parts.append(f"{per_task(facts)} a task")
        parts += [f"{facts['errors']} crashed"] * bool(facts["errors"])
    return ", ".join(parts) + (f": {generation['reason']}" if generation["reason"] else "")


def headline(status: dict[str, Any]) -> list[str]:
    if status["best"] is None:
        return []
    if not (test := status["test"]):
        return [f"Best so far: generation {status['best']}. No test score yet."]
    name = "In-sample score" if test["in_sample"] else "Test score"
    lines = [f"{name}: {comparison(test, status['best'])}"]
    if len(test["domains"]) > 1:
        lines += [
            f"  {name}: {comparison(part, status['best'])}"
            for name, part in test["domains"].items()
        ]
    if status["blocked_hosts"]:
        lines.append(
            "Agents tried to reach these hosts, and were blocked: "
            f"{', '.join(status['blocked_hosts'])}"
        )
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


def spending(status: dict[str, Any]) -> list[str]:
    """What the spend went on, and what may have been spent besides."""
    lines = [f"  {split}"] if (split := spend_by_purpose(status)) else []
    if tokens := status["unconfirmed"]["tokens"]:
        most = spend(status["unconfirmed"]["cost_usd"] or None, tokens)
        lines.append(f"  Calls that got no usable answer may have added up to {most}.")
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
