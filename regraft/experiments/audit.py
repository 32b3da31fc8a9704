"""Ask of a finished run what a sceptic would. The run itself is only read."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from pydantic import Field

from regraft.archive.directory import RunDirectory
from regraft.editors import consent
from regraft.editors.programs import Program
from regraft.engine.start import spec_to_go_on
from regraft.errors import InputError, OutOfBudget, Stopped
from regraft.experiments import voting
from regraft.experiments.findings import (
    POINTS,
    SAVED,
    SHARE,
    Ancestor,
    Control,
    Estimate,
    Findings,
    ImproverFinding,
    OnAProblem,
    Side,
)
from regraft.experiments.laboratory import Batch, Caps, Laboratory, Results, Sample, on_the_test
from regraft.experiments.members import digest, member_of
from regraft.experiments.price import Price, price_of
from regraft.experiments.problems import Problem, named_problem, own_problem
from regraft.experiments.summary import FOLDER, save_summary
from regraft.files.tree import Tree
from regraft.progress import Progress
from regraft.progress.figures import counted
from regraft.records import Result
from regraft.results.status import run_status
from regraft.runtime.parts import Runtime
from regraft.search.lookup import ancestry
from regraft.search.track_record import improvers_of
from regraft.settings.schema import Count, Names, Positive, Seconds, Strict
from regraft.stats.groups import (
    Member,
    difference_between,
    gain_of,
    lead_of,
    over_problems,
    scale_of,
)
from regraft.stats.intervals import Difference
from regraft.workspace.git import Objects
from regraft.workspace.improver import portable
from regraft.workspace.project import todays_meta_agent


class Questions(Strict):
    domain: Names = []
    repo: Names = []
    problem: Names = []
    no_controls: bool = False
    edits: Count = Field(default=8, ge=2, le=1000)  # by each improver, on each problem
    seeds: Count = Field(default=1, le=100)
    out: str | None = None
    budget: Positive | None = None
    token_budget: Count | None = None
    time_budget: Seconds | None = None
    sandbox: str | None = None
    ray: str | None = None


class Audit:
    def __init__(self, run: RunDirectory, asked: Questions, progress: Progress) -> None:
        """Read and check all that is needed. Nothing is written or spent yet."""
        self.run, self.asked, self.progress = run, asked, progress
        status = run_status(run)
        if status.state != "finished" or status.best is None:
            raise InputError(
                f"{run.path} has not finished, and an audit would spoil its test. "
                "End it first, with `regraft resume` or `regraft finish`."
            )
        spec = spec_to_go_on(run, asked.model_dump(include={"sandbox", "ray"}))
        if program := Program.of(spec):
            consent.require_allowed(program, run.path)
        self.own, self.line = (
            own_problem(run, spec, progress),
            ancestry(status.generations, status.best),
        )
        self.votes = voting.votes_for(self.own, self.line[0], self.line[-1])
        edits = [each for each in status.generations[1:] if each.commit_id]
        has_an_editor = any(each.improver is not None for each in edits)
        first, self.last = self._improver(0), 0
        if has_an_editor and not run.store.note("outdated_meta_agent"):
            held = 0 if spec.goes_by_record else self.line[-1].held_improver
            self.last = held or improvers_of(run).most_promising()
        named = [
            (flag, name) for flag in ("domain", "repo", "problem") for name in getattr(asked, flag)
        ]
        problems = [named_problem(*each, run, self.own, progress) for each in named]
        self.problems = list({p.fingerprint: p for p in problems}.values()) or [self.own]
        self.duels = [
            Batch(problem, [first, self._improver(self.last)], 2 * asked.edits, repetition)
            for problem in (self.problems if self.last else [])
            for repetition in range(asked.seeds)
        ]
        self.control = (
            Batch(self.own, [first], len(edits))
            if has_an_editor and not asked.no_controls
            else None
        )
        self.batches = [*self.duels, *filter(None, [self.control])]
        self.line_name = f"ancestors-{digest(self.own.fingerprint, self.line[-1].commit_id)}"
        folder = Path(asked.out).expanduser() if asked.out else run.path / FOLDER
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give --out a folder.")
        self.verdict = status.verdict.in_words if status.verdict else "none"
        self.laboratory = Laboratory(
            folder,
            Caps(asked.budget, asked.token_budget, asked.time_budget),
            progress,
            [self.line_name, *(batch.name for batch in self.batches)],
        )

    def price(self) -> Price:
        tests = len(self.line) + (self.votes if self.votes and self.votes > 1 else 0)
        return price_of(self.run, self.own, self.batches, tests, self.progress)

    def carry_out(self) -> Findings:
        try:
            findings, generations = self._findings(), len(self.run.store.generations())
            save_summary(findings, generations, self.laboratory.folder)
            return findings
        except KeyboardInterrupt:
            raise KeyboardInterrupt("Nothing is lost. Repeat this command to go on.") from None
        except OutOfBudget as error:
            raise Stopped(
                f"The audit needs more than its {error.flag} allows, with what it holds back to "
                f"finish an edit. {self.price().line(self.laboratory.spent())} Nothing is lost: "
                "repeat this command with a higher one."
            ) from None

    def _findings(self) -> Findings:
        improver, own = self._compare_improvers(), self.own
        self.progress.say("Audit: the winner and its ancestors, measured afresh.")
        results, voted = self.laboratory.measure(self.line_name, own, self._measure_the_line)
        winner = self._member(results[0], results[self.line[-1].id])
        rivals: dict[str, tuple[int, list[Member]]] = {}
        if self.control:
            self.progress.say(f"Audit: {counted(self.control.edits, 'independent edit')}.")
            samples = self.laboratory.edits(
                self.control, results[0] if own.sampling.shares_rows else None
            )
            best = [each.member for each in samples if each.is_the_best]
            rivals["one_edit"] = len(samples), [each.member for each in samples]
            rivals["best_of_n"] = len(samples), best or [self._member(results[0], results[0])]
        if self.votes:
            rivals["voting"] = self.votes, [self._member(results[0], voted or results[0])]
        controls = [
            Control(
                name,
                count,
                _estimate(own, gain_of(group, are_scores=_are_scores(own))),
                _estimate(own, lead_of(winner, group, are_scores=_are_scores(own))),
            )
            for name, (count, group) in rivals.items()
        ]
        ancestors = []
        for parent, child in pairwise(self.line):
            member = self._member(results[parent.id], results[child.id], results[0])
            gain = _estimate(own, gain_of([member], are_scores=_are_scores(own)))
            ancestors.append(
                Ancestor(child.id, parent.id, child.hypothesis, len(member.after), gain)
            )
        gain = _estimate(own, gain_of([winner], are_scores=_are_scores(own)))
        return Findings(
            improver,
            self.line[-1].id,
            self.verdict,
            gain,
            controls,
            ancestors,
            self.laboratory.spent(),
        )

    def _compare_improvers(self) -> ImproverFinding:
        if not self.duels:
            return ImproverFinding(0, None)
        samples: dict[str, list[Sample]] = {problem.name: [] for problem in self.problems}
        for batch in self.duels:
            self.progress.say(
                f"Audit: {counted(batch.edits, 'edit')} with seed {batch.repetition + 1}, on "
                f"{batch.problem.name}. The odd ones are by improver 0, and the even ones by "
                f"improver {self.last}."
            )
            samples[batch.problem.name] += self.laboratory.edits(batch)
        question = digest(sorted((batch.name, batch.edits) for batch in self.duels))
        comparison = self.laboratory.count_as_asked(question)
        parts, shares = [], []
        for problem in self.problems:
            sides = samples[problem.name][0::2], samples[problem.name][1::2]
            first, last = ([each.member for each in side] for side in sides)
            found = difference_between(
                first, last, are_scores=_are_scores(problem), are_edits=True, comparison=comparison
            )
            lead = _estimate(problem, found)
            made = _side(sides[0]), _side(sides[1])
            parts.append(OnAProblem(problem.name, problem.is_held_out, *made, lead))
            size = 1 if _are_scores(problem) else scale_of(first + last)
            shares.append(Difference(*(value / size for value in found)))
        unit = POINTS if all(map(_are_scores, self.problems)) else SHARE
        lead = Estimate(over_problems(shares, comparison), unit) if parts[1:] else parts[0].lead
        return ImproverFinding(self.last, lead, tuple(parts), comparison)

    async def _measure_the_line(
        self, runtime: Runtime, directory: RunDirectory
    ) -> tuple[Results, list[Result]]:
        """Return the results of each ancestor, and those of generation 0's votes."""
        sampling, voter = (
            self.own.sampling,
            {self.line[-1].id + 1: voting.as_a_voter(self.own.tree)},
        )
        count, trees = (
            sampling.planned("test", self.line[0]),
            {g.id: self._tree(g.id) for g in self.line},
        )
        for number, kept in self.run.store.kept_attempts().items():
            if number in trees:  # A record's ancestors are their solutions.
                directory.store.keep_if_best(kept, self.run.store.kept_files(number))
        results = await on_the_test(
            runtime, directory, trees, count, side_by_side=not sampling.shares_rows
        )
        votes: list[list[Result]] = []
        for vote in range(self.votes if self.votes and self.votes > 1 else 0):
            found = await on_the_test(
                runtime, directory, voter, count, side_by_side=False, attempt_set=vote
            )
            votes += found.values()
        return results, voting.majority(votes)

    def _member(
        self, before: Sequence[Result], after: Sequence[Result], first: Sequence[Result] = ()
    ) -> Member:
        return member_of(self.own.sampling.objective, self.run.rows["test"], before, after, first)

    def _tree(self, number: int) -> Tree:
        return Objects(self.run.objects).read(str(self.run.store.generations()[number].tree_id))

    def _improver(self, number: int) -> Tree:
        tree = self._tree(number)
        return portable(
            todays_meta_agent(tree) if self.run.store.note("outdated_meta_agent") else tree
        )


def _are_scores(problem: Problem) -> bool:
    return problem.sampling.objective.merits_are_scores


def _estimate(problem: Problem, found: Difference) -> Estimate:
    if _are_scores(problem):
        return Estimate(found._replace(low=max(found.low, -1), high=min(found.high, 1)), POINTS)
    return Estimate(found, problem.spec.project.metric or SAVED)


def _side(samples: list[Sample]) -> Side:
    kept, gain = sum(each.is_kept for each in samples), fmean(s.member.gain for s in samples)
    return Side(len(samples), kept, gain, fmean(each.child.edit_tokens for each in samples))
