"""A run's state at one moment."""

from dataclasses import dataclass
from typing import Literal

from regraft.archive.directory import RunDirectory
from regraft.domains.base import Commands
from regraft.domains.loader import sampling_of
from regraft.editors.transcripts import reported_usage
from regraft.engine.rescorer import Rescoring, rescorings
from regraft.errors import TooManyUnscored
from regraft.gateway.budget import Amount
from regraft.gateway.notices import Notice
from regraft.gateway.record import Record
from regraft.objectives import Objective
from regraft.progress.figures import dollars, duration, spend
from regraft.records import Directions, Generation, Json, Usage
from regraft.records.pruning import Pruning
from regraft.records.verdict import Verdict
from regraft.results.explanation import (
    about_the_accepted,
    about_the_basis,
    about_the_pruning,
    about_the_suspects,
    edited_outside,
    repeated_looks,
)
from regraft.runtime.parts import stored_domains
from regraft.sampling.base import Noise
from regraft.search.improvers import Improvers, Standing
from regraft.search.lookup import ancestry, best_generation, contest, current_test, unpruned

PURPOSE_NAMES = {"training": "training rows", "embedding": "embeddings"}


@dataclass(frozen=True)
class RunStatus:
    """What `regraft status` shows. docs/runs.md describes its JSON."""

    format: int
    state: Literal["running", "stopped", "finished"]
    stop_reason: str | None
    label: str | None
    best: int | None
    spent: Usage
    spent_by_purpose: dict[str, Usage]
    editor_usage: Usage | None  # as the user's coding tool reported it. No budget counts it.
    unconfirmed: Amount  # the most that calls with no usable answer may have cost
    seconds: float
    blocked_hosts: list[str]
    notices: list[Notice]
    domains: list[str]
    generations: list[Generation]
    verdict: Verdict | None  # None until the winner among these generations has been tested
    tests_made: int
    in_sample: bool
    passed_over: list[str]  # why higher validation scores than the best one's did not win
    rescorings: list[Rescoring]
    directions: list[Directions]
    no_verdict: str | None  # why, if too many tasks could not be scored
    objective: Objective
    improvers: list[Standing]
    best_improver: int
    pruning: Pruning | None = None  # of the winner
    noise: Noise | None = None
    commands: Commands | None = None  # if it is judged by some
    about_seeds: str | None = None  # what was done with the fixed ones

    def beside_the_headline(self) -> list[str]:
        lines: list[str] = []
        if self.verdict and self.best is not None:
            lines += about_the_basis(self.verdict, self.generations[self.best])
            lines += self.objective.what_it_is_worth(self.verdict, self.best)
            lines += filter(None, [repeated_looks(self.verdict, self.tests_made)])
        elif self.noise and not self.no_verdict:
            lines.append(self.noise.line())
        lines += about_the_pruning(self.pruning, self.generations, self.best)
        lines += filter(None, [self.about_seeds])
        lines += about_the_accepted(ancestry(self.generations, self.best or 0))
        if self.commands:
            lines += self.commands.caveats
        if self.objective.can_be_spoilt:
            lines += filter(None, [edited_outside(self.generations)])
        if self.no_verdict:
            lines.append(f"There is no verdict: {self.no_verdict}")
            if not self.commands:
                lines.append(TooManyUnscored.advice)
        lines += self.passed_over + [rescoring.line() for rescoring in self.rescorings]
        return lines + [directions.line() for directions in self.directions]

    def about_the_improvers(self) -> list[str]:
        """There is nothing to say until the meta agent has been edited."""
        if not self.improvers[1:]:
            return []
        lines = [
            each.line(self.generations) + (" ★" if each.id == self.best_improver else "")
            for each in self.improvers
        ]
        return [*lines, "A record guides the search, and proves nothing: `regraft audit` tests it."]

    def spent_in_words(self) -> str:
        return f"{spend(self.spent.cost, self.spent.tokens)}, {duration(self.seconds)}"

    def purposes_in_words(self) -> str:
        """The spend is split in dollars, or in tokens if models are free or a price is unknown."""
        parts = []
        for purpose, usage in self.spent_by_purpose.items():
            if usage.calls:
                amount = dollars(usage.cost or 0) if self.spent.cost else f"{usage.tokens:,} tokens"
                parts.append(f"{PURPOSE_NAMES.get(purpose, purpose)} {amount}")
        return " · ".join(parts)

    def as_json(self) -> Json:
        test: Json | None = None
        if self.verdict:
            test = self.verdict.as_json() | {"looks": self.tests_made, "in_sample": self.in_sample}
        return {
            "format": self.format,
            "state": self.state,
            "stop_reason": self.stop_reason,
            "label": self.label,
            "best": self.best,
            **_usage_as_json(self.spent),
            "spend": {name: _usage_as_json(usage) for name, usage in self.spent_by_purpose.items()},
            "editor": self.editor_usage and _usage_as_json(self.editor_usage),
            "unconfirmed": {
                "cost_usd": self.unconfirmed.budget,
                "tokens": int(self.unconfirmed.token_budget),
            },
            "seconds": self.seconds,
            "blocked_hosts": self.blocked_hosts,
            "notices": [
                {"kind": notice.kind, "count": notice.times, "message": notice.line()}
                for notice in self.notices
            ],
            "domains": {name: test["domains"][name] if test else None for name in self.domains},
            "generations": list(map(_generation_as_json, self.generations)),
            "improvers": [each._asdict() for each in self.improvers],
            "best_improver": self.best_improver,
            "test": test,
            "pruning": self.pruning and self.pruning.as_json(),
            "no_verdict": self.no_verdict,
            "directions": [directions._asdict() for directions in self.directions],
            "passed_over": self.passed_over,
            "rescorings": [rescoring.line() for rescoring in self.rescorings],
            "metric": self._metric_as_json(),
            "caveats": self.commands.caveats if self.commands else [],
        }

    def _metric_as_json(self) -> Json | None:
        if not ((metric := self.objective.as_json()) and self.commands):
            return None
        review = self.generations[self.best or 0].review
        return metric | {
            "deviation": self.noise.deviation if self.noise else None,
            "detectable_gain": self.noise.detectable_gain if self.noise else None,
            "can_be_forged": self.commands.can_be_forged,
            "touched_lines": review.lines if review else [],
        }


def run_status(run: RunDirectory) -> RunStatus:
    store, record = run.store, Record(run.store.db)
    state, reason = store.note("state", "running"), store.note("stop_reason")
    if state == "running" and not run.is_held():
        state, reason = "stopped", "killed"
    generations, tests = store.generations(), store.holdout_tests()
    test = current_test(generations, tests)
    verdict = test and test.verdict and test.verdict.as_it_stands(generations[test.best])
    domains = stored_domains(store)
    sampling = sampling_of(run.spec, domains, run.rows)
    best = best_generation(generations, tests, objective := sampling.objective)
    winner = unpruned(generations, best or 0)
    passed_over = [] if best is None else list(objective.passed_over(contest(generations), winner))
    improvers = Improvers(objective.nodes(generations), generations)
    return RunStatus(
        format=run.header["format"],
        state=state,
        stop_reason=reason,
        label=run.spec.label,
        best=best,
        spent=record.spent(),
        spent_by_purpose=record.spent_by_purpose(),
        editor_usage=reported_usage(record) if run.spec.has_a_coding_tool else None,
        unconfirmed=record.unconfirmed(),
        seconds=round(store.note("seconds", 0.0), 1),
        blocked_hosts=store.note("blocked_hosts", []),
        notices=[Notice(*fields) for fields in store.note("notices", [])],
        domains=[spec["name"] for spec in store.note("domains")],
        generations=generations,
        verdict=verdict,
        tests_made=sum(test.verdict is not None for test in tests),
        in_sample=run.spec.no_holdout,
        passed_over=[*passed_over, *about_the_suspects(generations)],
        rescorings=rescorings(store),
        directions=store.directions(),
        no_verdict=store.note("no_verdict"),
        objective=objective,
        improvers=improvers.standings(),
        best_improver=improvers.best(),
        pruning=store.pruning(winner),
        noise=sampling.noise(generations[0]),
        commands=domains[0].commands,
        about_seeds=store.note("about_seeds"),
    )


def _generation_as_json(generation: Generation) -> Json:
    fields = generation.as_json()
    return fields | {"unscored": fields.get("unscored", 0), "flagged": fields.get("flagged", {})}


def _usage_as_json(usage: Usage) -> Json:
    return {"cost_usd": usage.cost, "tokens": usage.tokens, "calls": usage.calls}
