"""Decide which of generation 0's fixed seeds are luck, and which make the problem what it is."""

import posixpath
from statistics import fmean

from regraft.archive.directory import RunDirectory
from regraft.engine.measurer import Measurer
from regraft.files.tree import Tree
from regraft.objectives import Objective
from regraft.progress.figures import some_of
from regraft.records import Result
from regraft.review.seeds import LiteralSeeds
from regraft.settings.project import Project
from regraft.stats.sequential import deviation_of
from regraft.workspace.commands import files_run_by
from regraft.workspace.project import rules_for

TRIES = 3
# With its own seeds a number may be this much better than with others, and still only be lucky.
DEVIATIONS, SHARE = 5, 0.1


async def settle_the_seeds(run: RunDirectory, measurer: Measurer, as_written: Result) -> str | None:
    """Vary as many as generation 0 still works with, and return what to tell the user."""
    project, tree, hidden = run.spec.project, measurer.tree_of(0), run.store.hidden_files()
    lines = [*project.eval, *project.test_eval]
    seeds = LiteralSeeds(tree | hidden, lines, is_compiled_once=bool(project.build))
    fixed = list(filter(rules_for(tree, project).protects, tree))
    # A time owes little to a seed, and a benchmark's checksum should not move.
    is_a_time = measurer.search.sampling.is_a_time
    graders = _graders_files(project, tree | hidden)
    of_inputs = [p for p in fixed if is_a_time or p in graders or not seeds.governs_the_child(p)]
    choices = [seeds.values([*hidden, *of_inputs]), seeds.values([*hidden, *fixed])]
    kept = seeds.values()
    tried = [] if seeds.reads_our_seed else [each for each in choices if each != kept]
    for number, choice in enumerate(tried):
        if choice in tried[:number]:
            continue
        values = await _values_with_others(run, measurer, choice)
        if values and (is_a_time or _could_be_luck(as_written, values, measurer.search.objective)):
            kept = choice
            break
    said = None
    if varied := seeds.places(kept):
        said = f"Each attempt has other seeds in place of the fixed ones in {some_of(varied)}."
    elif tried:
        said = (
            f"The fixed seeds in {some_of(seeds.places())} stay, since generation 0 fails or does "
            "far worse with others. Any other seed that a child sets is varied."
        )
    run.store.set_notes(kept_seeds=sorted(kept), about_seeds=said)
    return said


def _graders_files(project: Project, tree: Tree) -> set[str]:
    """A separate grader is given generation 0's own files, so their seeds must stay as they are."""
    lines = [each[-1] for each in (project.eval, project.test_eval) if each[1:]]
    code = files_run_by(lines, tree)
    text = b"\n".join([*(tree[path].data for path in code), *map(str.encode, lines)])
    return {*code, *(path for path in tree if code and posixpath.basename(path).encode() in text)}


async def _values_with_others(run: RunDirectory, measurer: Measurer, kept: set[int]) -> list[float]:
    """Return nothing if an attempt fails."""
    run.store.set_notes(kept_seeds=sorted(kept))
    values = []
    async with measurer.open_for_a_trial(0) as evaluation:
        for count in range(1, TRIES + 1):
            if (score := (await evaluation.measure(count))[-1].score) is None:
                return []
            values.append(score)
    return values


def _could_be_luck(as_written: Result, others: list[float], objective: Objective) -> bool:
    own = as_written.score or 0.0
    lead = objective.merit(own - fmean(others))
    return lead <= max(DEVIATIONS * deviation_of(others), SHARE * abs(own))
