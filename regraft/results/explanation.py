"""What stands beside a headline, in the same words on the terminal, the page and a pull request."""

from collections.abc import Iterator, Sequence

from regraft.evaluation.breakdown import broken_bounds, is_worth_showing
from regraft.progress.formatting import (
    FLAGS,
    counted,
    dollars,
    figure,
    per_task,
    some_of,
    validation_score,
)
from regraft.progress.text import one_line
from regraft.records import Generation, SearchNode
from regraft.records.metric import Metric
from regraft.records.verdict import MetricDetails, Side, Verdict, VerdictDetails
from regraft.search.objective import nodes_of, slack
from regraft.search.winner import are_in_dollars, contenders, costs, is_too_dear, ranked
from regraft.settings import Settings

MOST_NAMED = 5  # of the tasks that were left out, and of the generations that were passed over
MOST_PARTS = 20  # metrics and slices
STOPS = {
    "killed": "its process was killed",
    "interrupted": "it was interrupted",
    "outage": "a provider, a sandbox or the editor kept failing",
    "disk": "a file could not be written",
    "unscored": "too many tasks could not be scored",
    "error": "regraft met an error",
}


def what_it_is_worth(verdict: Verdict, best: int, in_sample: bool) -> Iterator[str]:
    details = verdict.details
    assert details
    if verdict.measured:
        yield from _about_the_attempts(verdict.measured, details, best)
        return
    sides = {f"generation {best}": details.best, "generation 0": details.baseline}
    if best and (saving := verdict.saving):
        saved = 1 - saving.best / saving.baseline if saving.baseline else 0
        yield (
            f"The objective was cost. It saves {saved:.0%} of a task's {saving.unit} (95% interval "
            f'{saving.low:.0%} to {saving.high:.0%}). "Not worse" means that the score\'s interval '
            f"lies above a margin of -{100 * saving.margin:g} points."
        )
    if best:
        yield f"It fixed {counted(details.fixed, 'task')} and broke {details.broken:,}."
    yield from _about_the_bounds(details, best)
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


def _about_the_bounds(details: VerdictDetails, best: int) -> Iterator[str]:
    for each in details.requirements:
        before = f", where generation 0 had {_number(each.baseline)}" if best else ""
        verb = "meets" if each.met else "breaks"
        yield f"It {verb} {each.rule}, with {_number(each.best)}{before}."


def _about_the_parts(details: VerdictDetails, best: int) -> Iterator[str]:
    """Those that fell most come first."""
    shown = [(name, part) for name, part in details.metrics.items() if is_worth_showing(name, ())]
    shown.sort(key=lambda pair: (not pair[1].ci95, (pair[1].best or 0) - (pair[1].baseline or 0)))
    for name, part in shown[:MOST_PARTS]:
        before = f"{_number(part.baseline)} → " if best else ""
        text = f"{one_line(name, 100)}: {before}{_number(part.best)}, on {counted(part.n, 'task')}"
        yield text + (". It is worse there." if part.ci95 and part.ci95[1] < 0 else ".")
    if others := shown[MOST_PARTS:]:
        yield f"`regraft status --json` has {len(others)} more."


def _number(value: float | None) -> str:
    return "no number" if value is None else figure(value, 4)


def _about_the_attempts(
    measured: MetricDetails, details: VerdictDetails, best: int
) -> Iterator[str]:
    yield from _about_the_bounds(details, best)
    for pair in details.left_out:
        yield f"Attempt {pair.id} is left out of both sides: {pair.reason}"
    if best and measured.varied:
        yield f"It was better in {counted(details.fixed, 'pair')}, and worse in {details.broken}."
        yield f"Method: {details.method}."
    elif best:
        yield "Neither side's number varied. So the difference is exact, for these commands' data."


def about_forgery(touched: Sequence[str]) -> Iterator[str]:
    if touched:
        yield "Warning: the winner's patch touches lines that give the number. It may be forged:"
        yield from (f"  {one_line(line, 120)}" for line in touched[:MOST_NAMED])
        if touched[MOST_NAMED:]:
            yield f"  and {len(touched) - MOST_NAMED} more"


def repeated_looks(verdict: Verdict, looks: int) -> str | None:
    if looks < 2:
        return None
    looked = f"The test split has been looked at {looks} times"
    if verdict.measured:
        looked = f"This run has had {looks} verdicts"
    if verdict.details and verdict.details.comparison > 1:
        return f"{looked}, and the interval is widened to allow for that."
    return f"{looked}. The interval is not widened."


def edited_outside(generations: Sequence[Generation]) -> str | None:
    if not (numbers := [str(g.id) for g in generations if g.edited_outside]):
        return None
    which = (
        f"Generations {', '.join(numbers)} were" if numbers[1:] else f"Generation {numbers[0]} was"
    )
    return (
        f"{which} edited outside the sandbox, by a person or their coding agent. Such an editor "
        "can read the whole machine, held-out rows too, so the result holds only if it did not."
    )


def why_it_stopped(reason: str | None) -> str:
    if reason == "waiting_for_editor":
        return "The run waits for an editor. `regraft checkout` or `regraft finish` goes on."
    why = STOPS.get(reason or "", f"its {str(reason).replace('_', ' ')} is used up")
    return f"The run has stopped, since {why}. Nothing is lost: `regraft resume` goes on."


def why_it_won(generations: Sequence[Generation], best: int | None, settings: Settings) -> str:
    """`passed_over` says why any that did better on validation did not."""
    if best is None or not generations[1:]:
        return ""
    if not best:
        return "No child that could win did better on validation than generation 0."
    winner, first = generations[best], generations[0]
    assert winner.summary and first.summary
    if settings.objective == "cost":
        return (
            f"It is the cheapest whose validation score is good enough: {per_task(winner.summary)} "
            f"a task, against {per_task(first.summary)} for generation 0."
        )
    leader = ranked(contenders(nodes_of(generations, settings), settings.max_cost_ratio))[0]
    if leader.id != best:
        return f"Generation {leader.id} led on validation, but lost when the leaders ran again."
    text = (
        f"Of those that could win, it did best on validation: {validation_score(winner)}, against "
        f"{validation_score(first)} for generation 0."
    )
    tied = [str(g.id) for g in generations if g.status == "evaluated" and g.val == winner.val]
    if tied[1:]:
        text += (
            f" Generations {some_of(tied)} tie there, which is settled by training rows, then "
            "by cost, and then by age."
        )
    return text


def passed_over(generations: Sequence[Generation], best: int, settings: Settings) -> Iterator[str]:
    """Say why each generation that did better than the best one on validation is not it."""
    if metric := settings.optimized_metric:
        return _better_numbers(generations, best, metric)
    if settings.objective == "cost":
        return _cheaper_ones(generations, best, settings)
    return _higher_ones(generations, best, settings)


def _better_numbers(generations: Sequence[Generation], best: int, metric: Metric) -> Iterator[str]:
    merits = {g.id: metric.merit(g.val) for g in generations if g.val is not None}
    better = sorted((n for n in merits if merits[n] > merits[best]), key=lambda n: -merits[n])
    for other in (generations[number] for number in better[:MOST_NAMED]):
        why = other.reason if other.status == "rejected" else f"it is {other.reason}"
        yield f"Generation {other.id} had {validation_score(other)}, but {why}."


def _cheaper_ones(
    generations: Sequence[Generation], best: int, settings: Settings
) -> Iterator[str]:
    nodes = [node for node in nodes_of(generations, settings) if node.status == "evaluated"]
    cost = dict(zip(nodes, costs(nodes), strict=True))
    lowest = nodes[0].validation - slack(settings)
    winner = next(node for node in nodes if node.id == best)
    cheaper = [node for node in nodes if cost[node] < cost[winner]]
    for node in sorted(cheaper, key=cost.__getitem__)[:MOST_NAMED]:
        if node.is_out_of_bounds:
            yield f"Generation {node.id} is cheaper, but {generations[node.id].reason}."
            continue
        when = "on validation" if node.score < winner.score else "when it ran again"
        yield f"Generation {node.id} is cheaper, but {when} it fell short of {lowest:.1%}."


def _higher_ones(generations: Sequence[Generation], best: int, settings: Settings) -> Iterator[str]:
    max_cost_ratio = settings.max_cost_ratio
    winner, first = generations[best], SearchNode.of(generations[0])
    scored = [g for g in generations if g.status == "evaluated" and g.val is not None]
    higher = [g for g in scored if round(g.val or 0, 9) > round(winner.val or 0, 9)]
    for other in sorted(higher, key=lambda g: -(g.val or 0))[:MOST_NAMED]:
        node = SearchNode.of(other)
        if other.summary and (broken := broken_bounds(other.summary, settings.bounds)):
            why = " and ".join(broken)
        elif is_too_dear(node, first, max_cost_ratio):
            own, baseline = costs([node, first])
            why = (
                f"costs {own / baseline:.2f} times what generation 0 does"
                if baseline
                else "calls a model, where generation 0 costs nothing"
            )
            why += f", which is over --max-cost-ratio {max_cost_ratio:g}"
        elif node.score <= (winner.estimate or 0):
            why = "not once the tasks that could not be scored are allowed for"
        else:
            why = "lost when the leaders ran again"
        yield (
            f"Generation {other.id} scored higher on validation ({other.val:.1%} against "
            f"{winner.val:.1%}), but {why}."
        )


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
