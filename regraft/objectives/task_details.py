"""What stands beside a verdict on tasks: what changed, what it cost, and what no model scores."""

from collections.abc import Iterator

from regraft.objectives.base import MOST_NAMED, about_the_bounds, in_figures
from regraft.objectives.winner import are_in_dollars
from regraft.progress.figures import FLAGS, counted, dollars
from regraft.progress.text import one_line
from regraft.records.verdict import Side, Verdict, VerdictDetails
from regraft.stats.breakdown import is_worth_showing

MOST_PARTS = 20  # metrics and slices


def about_the_tasks(verdict: Verdict, best: int, in_sample: bool) -> Iterator[str]:
    details = verdict.details
    assert details
    sides = {f"generation {best}": details.best, "generation 0": details.baseline}
    if best:
        yield f"It fixed {counted(details.fixed, 'task')} and broke {details.broken:,}."
    yield from about_the_bounds(details, best)
    yield from _about_the_parts(details, best)
    in_dollars = are_in_dollars([side.cost_per_task for side in sides.values()])
    for name, side in sides.items():
        yield f"{name.capitalize()}: {_side(side, in_dollars)}"
    if not in_sample:  # There, each row would be its own nearest.
        yield from _without_a_model(verdict, details, best)
    if left_out := details.left_out:
        yield f"Left out of both sides: {counted(len(left_out), 'task')} that could not be scored."
        for task in left_out[:MOST_NAMED]:
            domain = f"{task.domain} " if len(verdict.domains) > 1 else ""
            yield f"  {domain}row {' '.join(task.id.split())}: {task.reason}"
        if others := [" ".join(task.id.split()) for task in left_out[MOST_NAMED:]]:
            yield f"  and rows {', '.join(others)}"
    if best:
        yield f"Method: {details.method}."


def _about_the_parts(details: VerdictDetails, best: int) -> Iterator[str]:
    """Those that fell most come first."""
    shown = [(name, part) for name, part in details.metrics.items() if is_worth_showing(name, ())]
    shown.sort(key=lambda pair: (not pair[1].ci95, (pair[1].best or 0) - (pair[1].baseline or 0)))
    for name, part in shown[:MOST_PARTS]:
        before = f"{in_figures(part.baseline)} → " if best else ""
        text = (
            f"{one_line(name, 100)}: {before}{in_figures(part.best)}, on {counted(part.n, 'task')}"
        )
        yield text + (". It is worse there." if part.ci95 and part.ci95[1] < 0 else ".")
    if others := shown[MOST_PARTS:]:
        yield f"`regraft status --json` has {len(others)} more."


def _side(side: Side, in_dollars: bool) -> str:
    cost = dollars(side.cost_per_task or 0) if in_dollars else f"{side.tokens_per_task:,.0f} tokens"
    text = f"{side.crashed:,} crashed, {side.unscored:,} not scored, {cost} a task."
    return text + "".join(f" On {count:,}, {FLAGS[flag]}." for flag, count in side.flagged.items())


def _without_a_model(verdict: Verdict, details: VerdictDetails, best: int) -> Iterator[str]:
    for domain in verdict.domains:
        if not (rules := [rule for rule in details.no_model if rule.domain == domain]):
            continue
        where = f" on {domain}" if len(verdict.domains) > 1 else ""
        scores = ", and ".join(f"the {rule.name} scores {rule.score:.1%}" for rule in rules)
        text = f"With no model{where}, {scores}."
        if unbeaten := " or ".join(f"the {rule.name}" for rule in rules if not rule.beaten):
            text += f" Generation {best} is not shown to beat {unbeaten}."
        yield text
