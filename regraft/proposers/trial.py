"""Run an edit that is under way on training rows, and compare it with its parent."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal

from regraft.errors import InputError
from regraft.evaluation.evaluator import Evaluator
from regraft.files.tree import Tree
from regraft.progress.figures import counted, difference, dollars, figure
from regraft.proposers.base import ProposalRequest
from regraft.proposers.failures import Case, FailureKinds, examples
from regraft.records import Result
from regraft.settings.schema import Count, Names, Strict
from regraft.stats.intervals import paired_difference


class RowChoice(Strict):
    rows: Count = 20
    pick: Literal["fresh", "failing", "again"] = "fresh"
    ids: Names = []


class TrialLog(Strict):
    """What one edit has been tried on, by the rows' positions."""

    tried: list[int] = []
    last: list[int] = []
    failing: list[int] = []  # for the parent, or for the edit at some point


class Trial:
    unit = "more row"  # of its allowance
    allowance = "training rows to try your edit on"

    def __init__(self, evaluator: Evaluator, request: ProposalRequest, log: TrialLog) -> None:
        self.evaluator, self.request, self.evidence = evaluator, request, request.evidence
        self.rows, self.log = self.evidence.training_rows, log
        self._parents = dict(self.evidence.parent_results)
        self._positions = {row.key: position for position, row in enumerate(self.rows)}
        shown = [case for case in self.evidence.cases if case.row.key in self._positions]
        self._shown = {self._positions[case.row.key]: case.result.failed for case in shown}

    def choose(self, choice: RowChoice) -> list[int]:
        """Return the rows' positions. Raises InputError."""
        by_id = {row.id: position for position, row in enumerate(self.rows)} | self._positions
        if unknown := [key for key in choice.ids if key not in by_id]:
            raise InputError(
                f"There is no training row {unknown[0]!r:.40}. Give ids from train.jsonl."
            )
        if choice.ids:
            return list(dict.fromkeys(by_id[key] for key in choice.ids))
        if choice.pick == "again" and not self.log.last:
            raise InputError("Nothing has been tried yet. Pick fresh or failing rows.")
        if choice.pick == "again":
            return self.log.last
        if choice.pick == "fresh":
            seen = {*self._shown, *self.log.tried}
            return sorted(self.evidence.least_seen_first, key=seen.__contains__)[: choice.rows]
        failing = [position for position, failed in self._shown.items() if failed]
        if not (failing := list(dict.fromkeys(failing + self.log.failing))):
            raise InputError("No training row is known to fail. Pick fresh rows.")
        return failing[: choice.rows]

    async def run(self, tree: Tree, positions: list[int]) -> str:
        """Return the report. The two agents share the reply to any request that both make."""
        seen = len({*self._shown, *self.log.tried}.intersection(positions))
        missing = [position for position in positions if position not in self._parents]
        self._parents |= {r.position: r for r in await self._measure(self.request.tree, missing)}
        pairs = [(self._parents[r.position], r) for r in await self._measure(tree, positions)]
        failing = [new.position for old, new in pairs if old.failed or new.failed]
        self.log.last, self.log.tried = positions, sorted({*self.log.tried, *positions})
        self.log.failing = list(dict.fromkeys(self.log.failing + failing))
        scored = [(old, new) for old, new in pairs if None not in (old.score, new.score)]
        lines = list(self._report(scored, seen)) if scored else []
        if unscored := len(pairs) - len(scored):
            lines.append(
                f"{counted(unscored, 'row')} could not be scored, by no fault of the agent."
            )
        return self.evidence.secrets.redact("\n".join(lines))

    async def why_invalid(self, tree: Tree) -> str | None:
        async with self.evaluator.open(tree, [], "train", self.request.generation) as evaluation:
            return await evaluation.why_invalid()

    async def _measure(self, tree: Tree, positions: Sequence[int]) -> list[Result]:
        number = self.request.generation
        async with self.evaluator.open(
            tree, self.rows, "train", number, is_trial=True, heritage=self.request.heritage
        ) as trial:
            return await trial.measure_at(positions)

    def _report(self, pairs: list[tuple[Result, Result]], seen: int) -> Iterator[str]:
        cases = [Case(self.rows[new.position], new, old.score) for old, new in pairs]
        before, after = ([r.score or 0.0 for r in side] for side in zip(*pairs, strict=True))
        yield (
            f"Mean score: {fmean(after):.2f} on {counted(len(cases), 'row')}, against "
            f"{fmean(before):.2f} for the parent."
        )
        yield (
            f"It fixed {sum(case.is_fixed for case in cases)} and broke "
            f"{sum(case.is_broken for case in cases)}: "
            f"{difference(*paired_difference(before, after))}."
        )
        if seen:
            yield f"You had seen {seen} of these rows, so other rows may gain less."
        old_cost, new_cost = (_cost(side) for side in zip(*pairs, strict=True))
        yield f"A task takes {new_cost}, against {old_cost}."
        quotable = [case for case in cases if case.row.key not in self.evidence.withheld]
        if failures := [case for case in quotable if case.result.failed]:
            yield f"It fails {len(failures)}:"
            yield from FailureKinds(self.rows).count(failures)
            yield f"\n{examples(failures)}"


class SeedTrial(Trial):
    """Each try is one attempt, with a new seed. The parent has been measured already."""

    unit, allowance = "more time", "tries"

    def choose(self, choice: RowChoice) -> list[int]:
        return [len(self.log.tried) % len(self.rows)]

    async def run(self, tree: Tree, positions: list[int]) -> str:
        (result,) = await self._measure(tree, positions)
        self.log.tried = [*self.log.tried, *positions]
        if result.score is None:
            lines = [f"The attempt failed: {result.error}."]
        else:
            numbers = [f"{name} {figure(value)}" for name, value in result.metrics.items()]
            lines = [f"It measured {figure(result.score)}, in one attempt."]
            lines.append(f"All its numbers: {', '.join(numbers)}.")
        output = f"The output ends:\n{result.feedback}" if result.feedback else ""
        return "\n".join(filter(None, [*lines, self.evidence.sections["scores"], output]))


def trial_for(evaluator: Evaluator, request: ProposalRequest, log: TrialLog) -> Trial:
    """Where there is no task to pick, a try is one more attempt."""
    return (Trial if request.evidence.least_seen_first else SeedTrial)(evaluator, request, log)


def _cost(results: Sequence[Result]) -> str:
    tokens = f"{fmean(result.tokens for result in results):,.0f} tokens"
    cost = fmean(result.cost or 0 for result in results)
    return f"{tokens} ({dollars(cost)})" if cost else tokens
