"""Generation 0 and the tasks of a run that is judged by `eval` commands."""

import contextlib
import re
from pathlib import Path

from regraft.archive.directory import read_run
from regraft.domains.base import DomainSpec
from regraft.domains.loader import TaskSet
from regraft.errors import InputError
from regraft.files.tree import File, Tree
from regraft.gateway.models import NO_MODEL
from regraft.planning.blockers import Blockers
from regraft.planning.command_options import (
    problems_with_a_problem,
    problems_with_a_record,
    problems_with_eval,
    with_direction,
    with_flags,
)
from regraft.planning.guards import metric_commands, pipes_that_hide_a_crash, with_judges_protected
from regraft.planning.held_out import without_copies_of
from regraft.planning.origin import (
    point_out_absent_files,
    read_files,
    repository_of,
    written_project,
)
from regraft.planning.surroundings import mounts_of, surroundings_of
from regraft.planning.usual_needs import with_usual_needs
from regraft.problems.catalogue import Problem, find_problem
from regraft.progress import Progress
from regraft.progress.figures import some_of
from regraft.records import Row, Split
from regraft.records.metric import SECONDS, Bound, Metric
from regraft.runtime.parts import stored_data
from regraft.runtime.surroundings import flags_for, is_allowed
from regraft.sampling.attempts import USUAL_PAIRS
from regraft.settings import Settings
from regraft.settings.project import Project
from regraft.settings.spec import RunSpec
from regraft.settings.surroundings import Surroundings
from regraft.stats.sequential import MOST_ATTEMPTS
from regraft.workspace import benchmark
from regraft.workspace.data import Data, find_data, patterns_that_match_nothing
from regraft.workspace.includes import with_included
from regraft.workspace.patterns import matches
from regraft.workspace.project import (
    BORROWED,
    FILE,
    parse_project,
    resolved,
    rules_for,
    with_editor,
)

TRIES = 200  # attempts that an editor may make of one edit
METRIC_DIRECTIONS = b"""\
Improve the number by doing the same job better. Do not skip work, or change how it is measured.

Complexity has a cost: of two changes that work equally well, make the shorter one.
"""


def has_commands(settings: Settings) -> bool:
    """Say whether the run is judged by commands. --domain wins over regraft.yaml's."""
    if settings.benchmark or settings.problem:
        return True
    if settings.eval or "domain" in settings.model_fields_set or settings.agent:
        return bool(settings.eval)
    try:
        return bool(project_of(settings).eval)
    except InputError:  # It is reported when the agent is read.
        file = Path(settings.project or Path(settings.repo or ".", FILE)).expanduser()
        return file.is_file() and bool(re.search(rb"(?m)^eval *:", file.read_bytes()))


def floors_of(settings: Settings) -> list[str]:
    """Return the `require` of a run on rows. What regraft.yaml has beside an `eval` is for that."""
    with contextlib.suppress(InputError):  # It is reported when the agent is read.
        if not settings.require and not (project := project_of(settings)).eval:
            return project.require
    return settings.require


def read_with_commands(
    settings: Settings, progress: Progress, blockers: Blockers
) -> tuple[RunSpec, Tree, TaskSet]:
    """A suite has no tasks yet: it takes a sandbox to list them."""
    project, folder = project_of(settings), repository_of(settings)
    if settings.problem:
        blockers.add(*problems_with_a_problem(settings))
        blockers.raise_any()
        settings = _with_defaults_of(find_problem(settings.problem), settings)
    is_carried = not (folder or settings.problem)
    solution = _carried_solution(settings) if is_carried and settings.from_ else []
    if solution and "objective" not in settings.model_fields_set:
        settings = settings.model_copy(update={"objective": "record"})
    if drafted := benchmark.read_benchmark(settings.benchmark) if settings.benchmark else {}:
        project = benchmark.with_benchmark(project, drafted)
    project = with_flags(project, settings)
    blockers.add(*problems_with_eval(settings, project))
    blockers.add(*(patterns_that_match_nothing(folder, project) if folder else ()))
    data = find_data(folder, project, progress.say) if folder else Data()
    data = _carried_data(settings) if is_carried else data
    left_out = [*project.hidden, *(mount.path for mount in data.mounts)]
    tree = read_files(settings, progress, left_out, project.command_lines)
    if folder:
        tree = with_included(tree, folder, project.include, progress.say, left_out)
    if drafted:
        tree, project = _with_the_benchmark(tree, project, drafted, data)
    packages = [*settings.requirement, *settings.meta_requirement]
    large = [mount.path for mount in data.mounts]
    mounts = mounts_of(
        settings, project, tree | dict.fromkeys(large, File(b"")), folder, [], progress.say
    )
    project = with_usual_needs(project, tree, bool(packages), mounts, progress.say)
    project = resolved(project, tree, packages)
    if settings.mount or not is_carried:
        surroundings = surroundings_of(settings, project, tree, mounts, progress.say)
    else:
        surroundings = _carried_surroundings(settings)
    tree = without_copies_of(data.hidden, tree, progress.say)
    everything = tree | data.hidden
    blockers.add(*pipes_that_hide_a_crash(project, everything))
    project = with_judges_protected(project, everything)
    point_out_absent_files(project, tree, progress)
    project = with_direction(project, progress.say)
    tasks = TaskSet(data=data)
    first = with_editor(tree, is_a_tool=settings.has_a_coding_tool)
    if project.metric:
        metric = Metric(project.metric, bool(project.minimize))
        commands = metric_commands(metric, project, everything)
        if settings.objective == "record":
            blockers.add(*problems_with_a_record(settings, project, commands, everything, solution))
        tasks.specs = [
            DomainSpec(name="metric", kind="metric", goal=settings.goal, commands=commands)
        ]
        tasks.rows = _attempts(settings, project)
        if f"{BORROWED}/program.md" in first.keys() - tree.keys():
            first[f"{BORROWED}/program.md"] = File(METRIC_DIRECTIONS)
    return RunSpec.of(settings, project=project, surroundings=surroundings), first, tasks


def _with_defaults_of(problem: Problem, settings: Settings) -> Settings:
    """Its grader is exact and sees only a file, so there is nothing for a reviewer to find."""
    defaults = {"objective": problem.objective, "review_model": NO_MODEL}
    is_timed = any(Bound.parse(rule).name == SECONDS for rule in settings.require)
    require = settings.require + ([] if is_timed else problem.project().require)
    return settings.model_copy(
        update={"require": require}
        | defaults
        | settings.model_dump(include=set(defaults), exclude_unset=True)
    )


def _with_the_benchmark(
    tree: Tree, project: Project, files: Tree, data: Data
) -> tuple[Tree, Project]:
    """What it holds out goes to `data`."""
    tree = benchmark.without_benchmark(tree)
    if any(matches(path, [benchmark.HOME]) for path in tree):
        raise InputError(
            f"The repository has a {benchmark.HOME} of its own. Rename it, or drop --benchmark."
        )
    if not project.eval:
        raise InputError(f"The benchmark's {FILE} has no `eval`. Add the command that measures.")
    held_out = {p: f for p, f in files.items() if matches(p, [benchmark.HELD_OUT])}
    data.hidden = benchmark.without_benchmark(data.hidden | files) | held_out
    tree = tree | {p: f for p, f in files.items() if p not in (*held_out, benchmark.FAULTS)}
    return tree, project.model_copy(update={"protected": [*project.protected, benchmark.HOME]})


def describe_what_may_change(project: Project, tree: Tree) -> str:
    """Raises InputError if nothing may."""
    rules = rules_for(tree, project)
    own = [
        path
        for path in tree
        if not matches(path, [BORROWED, benchmark.HOME, "domains", FILE, "program.md"])
    ]
    protected = [path for path in own if rules.protects(path)]
    if project.editable == ["."] and len(protected) == len(own):
        raise InputError("No file is left for a child to edit. Name some with --editable.")
    if not any(matches(path, project.editable) for path in tree):
        raise InputError(
            f"Only {some_of(project.editable)} may be edited, and there is no such file. Give "
            "--editable a path from the repository's root, or create the file."
        )
    if project.editable == ["."]:
        return f"Editable: all{f' but {some_of(protected)}' if protected else ' files'}."
    return f"Editable: {some_of(project.editable)}."


def project_of(settings: Settings) -> Project:
    """A run that carries on from another is judged as that was."""
    if settings.problem:
        return find_problem(settings.problem).project()
    if settings.project:
        return written_project(settings, {})
    if not (folder := repository_of(settings)):
        if not settings.from_:
            return Project()
        with read_run(_source_run(settings)) as run:
            return run.spec.project
    file = folder / FILE
    return parse_project({FILE: File(file.read_bytes())} if file.is_file() else {})


def _carried_solution(settings: Settings) -> list[str]:
    with read_run(_source_run(settings)) as run:
        return run.spec.solution_files


def _carried_data(settings: Settings) -> Data:
    with read_run(_source_run(settings)) as run:
        return stored_data(run.store)


def _source_run(settings: Settings) -> Path:
    return Path(str(settings.from_).rpartition(":")[0] or str(settings.from_))


def _carried_surroundings(settings: Settings) -> Surroundings:
    with read_run(_source_run(settings)) as run:
        if is_allowed(carried := run.spec.surroundings):
            return carried
    raise InputError(
        "That run reads folders outside its repository, and you have not allowed that on this "
        f"machine. If agents may read them, add: {flags_for(carried.outside)}"
    )


def _attempts(settings: Settings, project: Project) -> dict[Split, list[Row]]:
    plans: dict[Split, tuple[int, list[str]]] = {
        "train": (TRIES, project.eval),
        "val": (settings.val_size or MOST_ATTEMPTS, project.eval),
        "test": (settings.test_size or USUAL_PAIRS, project.test_eval or project.eval),
    }
    return {
        split: [Row("metric", str(n + 1), "\n".join(lines), "", {}) for n in range(count)]
        for split, (count, lines) in plans.items()
    }
