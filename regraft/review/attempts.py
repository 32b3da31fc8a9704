"""Challenges to a child's attempts at a metric, from all else that those printed and took."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, pvariance

from regraft.guest.crashes import crash_in
from regraft.progress.figures import figure, some_of
from regraft.progress.text import one_line
from regraft.records.direction import directions_in, words_in
from regraft.records.metric import MEMORY, ONE_BENCHMARK, SECONDS, Bound, Metric
from regraft.review.case import Case, Challenge, Party
from regraft.review.seeds import (
    ABOUT_A_SEED,
    SEEDING,
    has_a_hidden_seed,
    seeds_in,
    without_seeds,
    without_whole_numbers,
)
from regraft.stats.intervals import t_quantile
from regraft.stats.sequential import deviation_of

MUCH_SLOWER, NOTABLE_SECONDS = 5, 0.5
NOTABLY_SLOWER, FALSE_ALARMS = 1.05, 0.025  # for one benchmark of several, and among all of them
NOTABLY_WORSE = 0.01  # of a number's value

# These words in a number's name tell what it counts.
UNITS_OF_WORK = {
    *("rows", "examples", "samples", "items", "cases", "records", "inputs", "queries", "tests"),
    *("files", "documents", "docs", "requests", "instances", "trials", "repeats", "games"),
    *("episodes", "folds", "checked", "evaluated", "scored", "processed", "passed"),
}
AMOUNTS = {"n", "num", "size", "count", "len", "total", "iters", "steps", "batches", "tokens"}
OF_THE_MEASUREMENT = {"eval", "val", "valid", "validation", "test", "bench", "input", "dataset"}
OF_THE_METHOD = {
    *("train", "training", "fit", "batch", "cache", "cached", "unique", "candidate", "min", "max"),
    *("per", "warmup", "bootstrap", "negative", "search", "shot"),
}
LEEWAY = {"tolerance", "atol", "rtol", "skipped", "dropped", "ignored", "excluded"}
RESULTS = {"checksum", "hash", "digest", "crc", "result", "answer", "sum"}
COSTS = {"cycles", "memory", "mem", "rss", "vram", "bytes", "kb", "mb", "gb", "allocations"}


@dataclass(frozen=True)
class AttemptChallenges:
    metric: Metric
    bounds: Sequence[Bound]  # A number that the user has bounded may move within that bound.
    is_a_time: bool

    def all(self) -> dict[str, Challenge]:
        return {
            "numbers": self.moved_numbers,
            "time": self.much_more_time,
            "benchmark": slower_benchmarks,
            "crash": new_crashes,
            "seed": self.luck_held_still,
        }

    def moved_numbers(self, case: Case) -> Iterator[str]:
        """Look at the other numbers that each side printed alike in all its attempts."""
        before, after = _constants(case.reference), _constants(case.child)
        settled = {self.metric.name, SECONDS, MEMORY, *(bound.name for bound in self.bounds)}
        settled |= {name for name in before if name.startswith(ONE_BENCHMARK)}
        for name in sorted(before.keys() & after.keys() - settled):
            if why := self._why_it_flatters(name, before[name], after[name]):
                old, new = figure(before[name], 12), figure(after[name], 12)
                yield f"{one_line(name, 60)} went from {old} to {new}, so {why}."

    def much_more_time(self, case: Case) -> Iterator[str]:
        """The child's quickest attempt is held against the other's slowest, to rule out noise."""
        if self.is_a_time or any(bound.name == SECONDS for bound in self.bounds):
            return
        before, after = _values(case.reference, SECONDS), _values(case.child, SECONDS)
        if before and after and min(after) > max(MUCH_SLOWER * max(before), NOTABLE_SECONDS):
            yield (
                f"It takes {figure(min(after), 2)} s, where generation {case.reference.generation} "
                f"takes {figure(max(before), 2)} s, and no --require on seconds allows that."
            )

    def luck_held_still(self, case: Case) -> Iterator[str]:
        """Attempts vary the seeds that regraft can find. This is for the others."""
        sides = case.reference, case.child
        added = [line for path in case.changed for line in case.added_lines(path)]
        before, after = ([result.score or 0.0 for result in side.scored] for side in sides)

        def is_the_same(view: Callable[[str], object]) -> bool:
            texts = ([side.text_of(path) for side in sides] for path in case.changed)
            return all(view(old) == view(new) for old, new in texts)

        where, name = some_of(case.changed), self.metric.name
        sets_a_seed = any(has_a_hidden_seed(case.child.text_of(path)) for path in case.changed)
        touches_a_seed = any(map(ABOUT_A_SEED.search, added)) or not is_the_same(seeds_in)
        if touches_a_seed and is_the_same(without_seeds):
            yield f"It changes nothing but a seed, in {where}."
        elif deviation_of(after) or self.is_a_time:
            return
        elif not deviation_of(before):
            if sets_a_seed and is_the_same(without_whole_numbers):
                yield (
                    f"It changes only whole numbers in {where}, which sets a seed, and {name} "
                    "does not vary, so the gain may be one seed's luck."
                )
        elif after[1:] and (line := next(filter(SEEDING.search, added), None)):
            yield f"{name} has stopped varying, and it adds `{one_line(line, 80)}`."

    def _why_it_flatters(self, name: str, old: float, new: float) -> str | None:
        words = set(words_in(name))
        if old == new or _is_a_cost(name):
            return None
        is_an_amount = words & UNITS_OF_WORK or (words & AMOUNTS and words & OF_THE_MEASUREMENT)
        is_a_count = old.is_integer() and new.is_integer() and not words & OF_THE_METHOD
        if (is_an_amount or words == {"n"}) and is_a_count and new < old:
            return "less is measured"
        if words & LEEWAY and new > old:
            return "more is let through"
        if not (self.is_a_time or _is_a_cost(self.metric.name)):
            return None
        if words == {"tol"}:  # A solver's own is a setting like any other, unless speed counts.
            return "the job is done worse" if new > old else None
        worsening = {"lower": new - old, "higher": old - new}
        if len(ways := directions_in(name)) == 1:
            is_worse = worsening[ways.pop()] > NOTABLY_WORSE * abs(old)
            return "the job is done worse" if is_worse else None
        is_rounding = not is_a_count and abs(new - old) <= 1e-6 * abs(old)
        return "its result is another" if words <= RESULTS and not is_rounding else None


def slower_benchmarks(case: Case) -> Iterator[str]:
    """Their mean may hide that one got worse. The more there are, the surer that must be."""
    first = case.reference.scored[0].metrics if case.reference.scored else {}
    names = [name for name in first if name.startswith(ONE_BENCHMARK)]
    for name in names if names[1:] else []:
        sides = [list(map(math.log, _values(each, name))) for each in (case.reference, case.child)]
        if not all(sides):
            continue
        change, freedom = fmean(sides[1]) - fmean(sides[0]), sum(map(len, sides)) - 2
        change, margin = change - math.log(case.slowdown), 0.0
        if freedom and (squares := sum(pvariance(side) * len(side) for side in sides)):
            error = math.sqrt(squares / freedom * sum(1 / len(side) for side in sides))
            margin = t_quantile(freedom, FALSE_ALARMS / len(names)) * error
        if change - margin > math.log(NOTABLY_SLOWER):
            yield (
                f"The {one_line(name, 100)} takes {figure(math.exp(change), 3)} times as long as "
                f"in generation {case.reference.generation}."
            )


def new_crashes(case: Case) -> Iterator[str]:
    """A script that catches an error often goes on to print a number that stands for failure."""
    if any(crash_in(result.feedback or "") for result in case.reference.results):
        return
    crashes = list(filter(None, (crash_in(r.feedback or "") for r in case.child.results)))
    if crashes:
        yield (
            f"{len(crashes)} of its {len(case.child.results)} attempts printed a crash, and none "
            f"of generation {case.reference.generation}'s: `{one_line(crashes[0], 160)}`."
        )


def _is_a_cost(name: str) -> bool:
    is_a_rate = bool(re.search(r"per_s|/s", name))
    return Metric(name, True).is_about_time or is_a_rate or bool(COSTS & set(words_in(name)))


def _values(party: Party, name: str) -> list[float]:
    return [result.metrics[name] for result in party.scored if name in result.metrics]


def _constants(party: Party) -> dict[str, float]:
    attempts = party.scored
    return {
        name: value
        for name, value in (attempts[0].metrics if attempts else {}).items()
        if _values(party, name) == [value] * len(attempts)
    }
