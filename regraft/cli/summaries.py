"""A run's state in words."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from regraft.cli.output import command_line
from regraft.progress.figures import counted, outcome, spend
from regraft.progress.text import one_line

if TYPE_CHECKING:
    from regraft.results.status import RunStatus

DEEPEST = 12  # levels of indentation in the tree


def next_steps_of_an_editor(run: Path) -> str:
    return (
        f"Make a child: {command_line('checkout', run, 'NEW_DIR')}\n"
        f"Or test the best so far: {command_line('finish', run)}"
    )


def how_to_accept(run: Path, generation: int) -> str:
    return (
        f"Read its diff: {command_line('diff', run, '0', str(generation))}\n"
        f"If it is fair: {command_line('accept', run, str(generation), '-m', 'WHY')}"
    )


def headline(status: "RunStatus") -> list[str]:
    if status.best is None:
        return status.beside_the_headline()
    if not (verdict := status.verdict):
        so_far = f"Best so far: generation {status.best}. No test score yet."
        return [*([] if status.no_verdict else [so_far]), *status.beside_the_headline()]
    lines = [f"{status.objective.title()}: {status.objective.comparison(verdict, status.best)}"]
    if len(verdict.domains) > 1:
        for domain, part in verdict.domains.items():
            said = status.objective.comparison(part, status.best)
            lines.append(f"  {domain}: {said if status.best else said.splitlines()[0]}")
    lines += [f"  {line}" for line in status.beside_the_headline()]
    if hosts := ", ".join(status.blocked_hosts):
        lines.append(f"Agents tried to reach these hosts, and were blocked: {hosts}")
    if status.in_sample:
        lines.append(
            "The agent could see these rows and their answers. This says nothing about new ones."
        )
    return lines


def spending(status: "RunStatus") -> list[str]:
    """Say what the spend went on, and what may have been spent besides."""
    lines = [f"  {split}"] if (split := status.purposes_in_words()) else []
    if used := status.editor_usage:
        reported = f", and reported {spend(used.cost, used.tokens)}" if used.tokens else ""
        lines.append(f"  Besides, your coding tool had {counted(used.calls, 'session')}{reported}.")
    if tokens := status.unconfirmed.token_budget:
        most = spend(status.unconfirmed.budget or None, tokens)
        lines.append(f"  Calls that got no usable answer may have added up to {most}.")
    return lines


def tree(status: "RunStatus") -> Iterator[str]:
    children = defaultdict(list)
    for generation in status.generations:
        children[generation.parent].append(generation)
    pending = [(status.generations[0], "", "")]
    while pending:
        generation, branch, indent = pending.pop()
        mark = " ★" if generation.id == status.best else ""
        yield f"{branch}gen {generation.id}{mark}  {one_line(outcome(generation), 160)}"
        if len(indent) > 3 * DEEPEST:
            indent = f"…{generation.id} "
        for place, child in enumerate(reversed(children[generation.id])):
            pending.append(
                (child, indent + ("├─ " if place else "└─ "), indent + ("│  " if place else "   "))
            )
