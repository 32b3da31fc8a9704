"""Generation 0: the seed, the user's repository, or a generation of another run."""

import contextlib
import shlex
from collections.abc import Sequence
from pathlib import Path

from regraft.archive.directory import read_run
from regraft.domains.loader import TaskSet
from regraft.errors import InputError
from regraft.evaluation.heritage import heritage_of
from regraft.files.tree import Tree, beneath
from regraft.planning.blockers import Blockers
from regraft.planning.held_out import without_copies_of, without_held_out_rows
from regraft.planning.surroundings import mounts_of, surroundings_of
from regraft.problems.catalogue import find_problem
from regraft.progress import Progress
from regraft.progress.figures import some_of
from regraft.records import Json
from regraft.search.lookup import find_generation
from regraft.search.track_record import find_improver, tree_to_carry
from regraft.settings import Settings
from regraft.settings.project import EvalKeys, Project
from regraft.settings.schema import read_yaml, validated
from regraft.settings.spec import RunOptions, RunSpec
from regraft.workspace.checkout import Checkout
from regraft.workspace.data import patterns_that_match_nothing
from regraft.workspace.git import Objects
from regraft.workspace.improver import ENTRY, lent_to, portable, with_improver
from regraft.workspace.includes import with_included
from regraft.workspace.patterns import matches
from regraft.workspace.project import (
    BORROWED,
    INSTRUCTIONS,
    meta_agent_of,
    parse_project,
    resolved,
    todays_meta_agent,
    with_editor,
)
from regraft.workspace.rules import links_out
from regraft.workspace.seed import (
    is_agent_repository,
    packaged_seed,
    read_repository,
)

TASK_FILES = ("domains/*/domain.yaml", "domains/*/train.jsonl")


def starting_point(settings: Settings, tasks: TaskSet, progress: Progress) -> tuple[RunSpec, Tree]:
    """Return the settings with regraft.yaml's, and the tree with its training rows."""
    spec, tree = read_agent(settings, tasks, progress, blockers := Blockers())
    blockers.raise_any()
    return spec, with_tasks(tree, tasks, spec, progress)


def written_project(settings: Settings, tree: Tree) -> Project:
    """Return what regraft.yaml says, or the file that --project names in its place."""
    if not settings.project:
        return parse_project(tree)
    file = Path(settings.project).expanduser()
    return validated(Project, read_yaml(file), str(file))


def read_agent(
    settings: Settings, tasks: TaskSet, progress: Progress, blockers: Blockers
) -> tuple[RunSpec, Tree]:
    """What is wrong with regraft.yaml goes to `blockers`, and is left out of the project."""
    tree = read_files(settings, progress)
    written = written_project(settings, tree)
    project = written.model_copy(update={"requirements": [], "image": None})
    if folder := repository_of(settings):
        blockers.add(*patterns_that_match_nothing(folder, project))
        with blockers.noting():
            tree = with_included(tree, folder, project.include, progress.say, project.hidden)
    with blockers.noting():
        project = resolved(written, tree, settings.requirement + settings.meta_requirement)
    if not (project.entry or project.command or "task_agent.py" in tree):
        blockers.add(
            f"{settings.repo or 'This folder'} has no task_agent.py, and no regraft.yaml with an "
            f"entry. `regraft init {shlex.quote(settings.repo or '.')}` drafts that file. "
            "To improve what a command measures, give --eval."
        )
    # The run is judged on rows, whatever commands regraft.yaml has for other runs.
    own = EvalKeys().model_dump() | {"editable": settings.editable or project.editable}
    own |= {"require": settings.require, "check": settings.check or project.check}
    own["gpu"] = settings.gpu or project.gpu
    project = project.model_copy(update=own)
    point_out_absent_files(project, tree, progress)
    hidden = {path: file for path, file in tree.items() if matches(path, project.hidden)}
    tree = {path: file for path, file in tree.items() if path not in hidden}
    spec = RunSpec.of(settings, project=project)
    with blockers.noting():
        mounts = mounts_of(settings, project, tree, folder, tasks.sources, progress.say)
        spec = spec.changed(surroundings=surroundings_of(spec, project, tree, mounts, progress.say))
    return spec, without_copies_of(hidden, tree, progress.say)


def point_out_absent_files(project: Project, tree: Tree, progress: Progress) -> None:
    if absent := [p for p in project.editable if not any(matches(path, [p]) for path in tree)]:
        progress.say(f"Warning: `editable` has {some_of(absent)}, and there is no such file yet.")


def with_tasks(tree: Tree, tasks: TaskSet, run_spec: RunSpec, progress: Progress) -> Tree:
    tree = without_held_out_rows(without_task_files(tree), tasks, run_spec.no_holdout, progress.say)
    if run_spec.project.entry and any(spec.kind == "harbor" for spec in tasks.specs):
        progress.say(
            "Warning: an `entry` runs outside a terminal task's environment, so what it does to "
            "files reaches no test. Give a `command` instead, which runs inside."
        )
    return with_training_rows(with_editor(tree, is_a_tool=run_spec.has_a_coding_tool), tasks)


def without_task_files(tree: Tree) -> Tree:
    return {path: file for path, file in tree.items() if not matches(path, TASK_FILES)}


def with_training_rows(tree: Tree, tasks: TaskSet) -> Tree:
    return without_task_files(tree) | tasks.workspace_files()


def repository_of(options: RunOptions) -> Path | None:
    """A folder needs no sign of being an agent if a flag says how it is judged or run."""
    folder = Path(options.repo or ".").expanduser()
    is_elsewhere = options.problem or (options.from_ and not options.meta_only)
    if isinstance(options, RunSpec):
        is_described = bool(
            options.project.command_lines or options.project.entry or options.benchmark
        )
    else:
        is_described = isinstance(options, Settings) and bool(
            options.eval or options.project or options.benchmark
        )
    is_named = options.repo or is_described
    return folder if not is_elsewhere and (is_named or is_agent_repository(folder)) else None


def describe_origin(spec: RunSpec) -> Json | None:
    """Record what `regraft export --as branch` needs."""
    if spec.from_ and not spec.meta_only:
        return _carried_origin(spec.from_)
    with contextlib.suppress(InputError):
        if folder := repository_of(spec):
            return {"path": str(folder.resolve()), "commit": Checkout(folder).resolve("HEAD")}
    return None


def _carried_origin(source: str) -> Json | None:
    """A branch starts where the first run did, so it undoes nothing that was committed since."""
    path, _, name = source.rpartition(":")
    with read_run(Path(path)) as run:
        if not (origin := run.header.get("origin")):
            return None
        first, carried = (
            Objects(run.objects).entries(str(find_generation(run, each).commit_id))
            for each in ("0", name)
        )
    removed = {*origin.get("removed", []), *first} - carried.keys()
    return {**origin, "removed": sorted(removed)}


def read_files(
    settings: Settings, progress: Progress, left_out: Sequence[str] = (), lines: Sequence[str] = ()
) -> Tree:
    """What the command `lines` name is taken, even if git does not track it."""
    if settings.meta_only and not settings.from_:
        raise InputError("--meta-only needs --from RUN:GEN, to say whose meta agent.")
    if settings.meta_only and settings.improver:
        raise InputError("--meta-only and --improver both name a meta agent. Drop one.")
    if settings.from_ and not settings.meta_only:
        if settings.repo:
            raise InputError("--from and --repo both name an agent. Drop one, or add --meta-only.")
        tree = _carried(settings.from_)
    elif settings.problem:
        tree = find_problem(settings.problem).files()
    else:
        folder = repository_of(settings)
        tree = read_repository(folder, progress.say, left_out, lines) if folder else packaged_seed()
    if settings.improver and settings.has_a_coding_tool:
        return lent_to(tree, _read_instructions(Path(settings.improver).expanduser(), progress))
    if settings.improver:
        improver = _read_improver(Path(settings.improver).expanduser(), progress)
        return (ENTRY in tree and with_improver(tree, tree | improver)) or lent_to(tree, improver)
    if settings.from_ and settings.meta_only:
        own = {p: f for p, f in tree.items() if not matches(p, [ENTRY, BORROWED])}
        return own | meta_agent_of(_carried(settings.from_, only_its_improver=True))
    return tree


def _read_instructions(folder: Path, progress: Progress) -> Tree:
    if not (folder / Path(INSTRUCTIONS).name).is_file():
        raise InputError(
            f"--improver {folder} has no {Path(INSTRUCTIONS).name}, which is what a coding tool "
            "takes. Export the improver of a run that had an --editor."
        )
    return read_repository(folder, progress.say)


def _read_improver(folder: Path, progress: Progress) -> Tree:
    if (folder / Path(INSTRUCTIONS).name).is_file() and not (folder / ENTRY).is_file():
        raise InputError(f"--improver {folder} holds a coding tool's instructions. Add --editor.")
    if not any((folder / home / ENTRY).is_file() for home in ("", BORROWED)):
        raise InputError(
            f"--improver {folder} has no {ENTRY}. "
            "`regraft export RUN best FOLDER --as improver` writes such a folder."
        )
    return portable(read_repository(folder, progress.say))


def _carried(source: str, *, only_its_improver: bool = False) -> Tree:
    path, _, name = source.rpartition(":")
    if not path:
        raise InputError(f"--from takes RUN:GEN, as in {source}:best.")
    with read_run(Path(path)) as run:
        if only_its_improver and run.spec.goes_by_record:
            # If no record beats the first's, the winner's own goes, unless it was tried and lost.
            name = str(find_improver(run, name).id or name)
        tree, _ = tree_to_carry(run, name)
        if not only_its_improver:
            number = find_generation(run, name).id
            tree = beneath(heritage_of(run.spec, run.store, [number]).solution, tree)
        if run.store.note("outdated_meta_agent"):
            tree = {p: f for p, f in tree.items() if not matches(p, [BORROWED])}
            tree |= todays_meta_agent(tree)
    if escaping := links_out(tree):
        raise InputError(f"{source} is invalid: {escaping[0]!r} links out of it. Choose another.")
    return tree
