"""Group runs into the arms of an experiment, and give their mean gains and their differences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from regraft.archive.directory import RunDirectory, read_run
from regraft.experiments.members import content_of, digest, member_of, without_gain
from regraft.progress.figures import signed_with_interval
from regraft.records import Json
from regraft.records.verdict import GAINS, WORDS, Finding
from regraft.results.status import RunStatus, run_status
from regraft.runtime.parts import stored_domains
from regraft.runtime.sandboxes import first_tree_of
from regraft.search.lookup import current_test
from regraft.stats.groups import Member, difference_between, gain_of
from regraft.stats.intervals import Difference
from regraft.stats.scores import in_set
from regraft.workspace.improver import improver_in
from regraft.workspace.project import FILE, users_own_files

ABOUT_INTERVALS = (
    "A gain above zero is for the better. An interval covers the spread between runs, and the luck "
    "of the test tasks that they share, which more runs do not lessen."
)


class Entry(NamedTuple):
    """What an experiment needs of one run."""

    name: str
    label: str | None
    identity: str  # A copy of a run has the same.
    test_data: str  # Runs have the same if their test results mean the same.
    in_sample: bool
    are_scores: bool
    best: float | None  # its winner's test score, if it has a verdict
    member: Member | None
    is_held: bool = False  # whether an objection or a bound stands against its gain


class Arm(NamedTuple):
    label: str
    runs: list[int]  # by their places among the entries
    entries: list[Entry]

    @property
    def members(self) -> list[Member]:
        return [entry.member for entry in self.entries if entry.member]

    def as_json(self) -> Json:
        members, bests = self.members, [e.best for e in self.entries if e.best is not None]
        found = gain_of(members, are_scores=self.entries[0].are_scores) if members[1:] else None
        if found and self.entries[0].are_scores:
            found = found._replace(low=max(found.low, -1), high=min(found.high, 1))
        return {
            "label": self.label,
            "given_label": self.entries[0].label,
            "runs": self.runs,
            "tested": len(members),
            "best": fmean(bests) if bests else None,
            "gain": fmean(member.gain for member in members) if members else None,
            **_interval(found),
        }


def names_of(paths: Sequence[Path]) -> list[str]:
    """Return the shortest end of each run's path that tells it from the others."""
    wholes = [path.resolve().parts for path in paths]
    names = []
    for own in wholes:
        others, length = [each for each in wholes if each != own], 1
        while any(each[-length:] == own[-length:] for each in others):
            length += 1
        names.append(str(Path(*own[-length:])))
    return names


def entry_of(run: RunDirectory, status: RunStatus, name: str) -> Entry:
    verdict, member, is_held = status.verdict, None, False
    if verdict and (test := current_test(status.generations, run.store.holdout_tests())):
        before, after = (
            in_set(run.store.results(number, "test"), test.attempt_set, run.spec.repeats)
            for number in (0, test.best)
        )
        member = member_of(status.objective, run.rows["test"], before, after)
        if is_held := verdict.finding in GAINS and not verdict.is_gain:
            member = without_gain(member)
    commits = [(each.commit_id, each.val) for each in status.generations]
    return Entry(
        name=name,
        label=status.label,
        identity=digest(run.spec.seed, commits, verdict),
        test_data=_fingerprint_of_the_test(run),
        in_sample=status.in_sample,
        are_scores=status.objective.merits_are_scores,
        best=verdict.best if verdict else None,
        member=member,
        is_held=is_held,
    )


def experiment_of(paths: Sequence[Path]) -> Json:
    """Return what `regraft report --json` prints."""
    entries = []
    for path, name in zip(paths, names_of(paths), strict=True):
        with read_run(path) as run:
            entries.append(entry_of(run, run_status(run), name))
    return {"runs": list(map(str, paths)), **experiment(entries)}


def experiment(entries: Sequence[Entry]) -> Json:
    """One label on different test data makes several arms, and those are not compared."""
    notes, first_named = [ABOUT_INTERVALS], dict[tuple[str | None, str, str], int]()
    grouped: dict[str, list[int]] = defaultdict(list)
    data = list(dict.fromkeys(entry.test_data for entry in entries))
    for number, entry in enumerate(entries):
        first = first_named.setdefault((entry.label, entry.identity, entry.test_data), number)
        if first != number:
            notes.append(f"{entry.name} is the same run as {entries[first].name}, and counts once.")
            continue
        if entry.is_held:
            notes.append(f"The gain of {entry.name} is held or out of bounds, and counts as none.")
        label = entry.label or "(no label)"
        label += f", test data {data.index(entry.test_data) + 1}" if data[1:] else ""
        grouped[label + (", in-sample" if entry.in_sample else "")].append(number)
    if data[1:]:
        notes.append("Arms on different test data, scorers or commands do not compare.")
    arms = [Arm(label, runs, [entries[n] for n in runs]) for label, runs in grouped.items()]
    differences = [_difference(*pair) for pair in combinations(arms, 2) if _compare(*pair)]
    if differences[1:]:
        notes.append("Each difference has its own 95% interval. Among many, one may be luck.")
    return {"arms": [arm.as_json() for arm in arms], "differences": differences, "notes": notes}


def in_words(found: Json) -> Iterator[str]:
    """Yield a line for each arm of an experiment, each difference and each note."""
    parts = [(f"{arm['label']} gains", arm) for arm in found["arms"] if arm["tested"]]
    parts += [(f"{d['arm']} leads {d['against']} by", d) for d in found["differences"]]
    for subject, each in parts:
        gain, low, high = signed_with_interval(each["gain"], *(each["ci95"] or (0, 0)))
        if each["ci95"]:
            yield f"{subject} {gain} (95% interval {low} to {high}): {each['verdict']}."
        else:
            yield f"{subject} {gain}. An interval needs two runs of an arm."
    yield from found["notes"]


def _compare(first: Arm, second: Arm) -> bool:
    kinds = {(arm.entries[0].test_data, arm.entries[0].in_sample) for arm in (first, second)}
    return len(kinds) == 1 and bool(first.members and second.members)


def _difference(first: Arm, second: Arm) -> Json:
    groups, found = (first.members, second.members), None
    if all(group[1:] for group in groups):
        found = difference_between(*groups, are_scores=first.entries[0].are_scores)
    old, new = (fmean(member.gain for member in group) for group in groups)
    return {"arm": second.label, "against": first.label, "gain": new - old, **_interval(found)}


def _interval(found: Difference | None) -> Json:
    if not found:
        return {"ci95": None, "verdict": None}
    verdict = WORDS[Finding.of_interval(found.low, found.high)]
    return {"ci95": [found.low, found.high], "verdict": verdict}


def _fingerprint_of_the_test(run: RunDirectory) -> str:
    """A metric's data may be in any of generation 0's files, even in its code."""
    spec, store, domains = run.spec, run.store, stored_domains(run.store)
    names = sorted(each.name for each in domains)
    scorers = sorted(
        repr((each.scorer, each.scorer_source, each.scorer_files, each.rubric)) for each in domains
    )
    if not (project := spec.project).metric:
        rows = sorted((*content_of(row), names.index(row.domain)) for row in store.rows("test"))
        return digest(rows, scorers, spec.objective)
    tree = users_own_files(first_tree_of(run)) | store.hidden_files()
    left_out = {FILE, "program.md", *improver_in(tree).own}
    files = sorted((path, file.id) for path, file in tree.items() if path not in left_out)
    mounts = [(m[0], m[2]) for name in ("mounts", "hidden_mounts") for m in store.note(name, [])]
    commands = project.metric, project.minimize, project.eval, project.test_eval
    return digest(commands, files, mounts)
