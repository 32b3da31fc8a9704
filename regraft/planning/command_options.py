"""Join the flags of a run with `eval` commands to regraft.yaml's keys, and check them."""

import posixpath
import shlex
from collections.abc import Callable, Iterator, Sequence

from regraft.domains.base import Commands
from regraft.errors import InputError
from regraft.evaluation.command_files import is_data
from regraft.files.tree import Tree
from regraft.objectives.paired_attempts import FEWEST_PAIRS
from regraft.problems.catalogue import find_problem
from regraft.progress.figures import some_of
from regraft.records.direction import directions_in
from regraft.records.metric import BENCHMARKS, MEMORY, SECONDS, Metric
from regraft.settings import Settings
from regraft.settings.project import EvalKeys, Project
from regraft.stats.sequential import FEWEST_ALLOWED
from regraft.workspace.commands import files_run_by
from regraft.workspace.patterns import matches

LARGEST_SIZE = 1000  # attempts, for --val-size and --test-size
DIRECTIONS = ("minimize", "maximize")
OTHER_KEYS = ("editable", "check", "mount", "gpu")  # that are flags too, and apply to rows as well
FOR_A_METRIC = (*DIRECTIONS, "metric_pattern", "test_eval", "allow_exit", "keep", "profile")
FOR_COMMANDS = ("eval", "metric", *FOR_A_METRIC)
FOR_ROWS = (
    *("scorer", "judge_model", "rubric", "agent", "slice", "lists", "no_header", "skip_incomplete"),
    *("input_column", "target_column", "extra_column", "file_column", "ignore_column"),
)
FOR_TASKS = ("repeats", "no_holdout", "no_race", "max_cost_ratio", "train_size")


def with_flags(project: Project, settings: Settings) -> Project:
    """A flag replaces the key of its name, and what the file says of another metric is dropped."""
    given = {key: getattr(settings, key) for key in (*EvalKeys.model_fields, *OTHER_KEYS)}
    given = {key: value for key, value in given.items() if value not in (None, [])}
    if settings.metric not in (None, project.metric) and project.metric:
        given = dict.fromkeys(("metric_pattern", *DIRECTIONS)) | given
    if given.keys() & DIRECTIONS:
        given = dict.fromkeys(DIRECTIONS) | given
    return project.model_copy(update=given | {"entry": None, "command": None})


def with_direction(project: Project, say: Callable[[str], None]) -> Project:
    """Settle `minimize`. It stays None, which seeks a higher number, if nothing tells.

    Raises InputError.
    """
    if not (name := project.metric):
        return project
    if project.minimize is not None and project.minimize == project.maximize:
        raise InputError("--minimize and --maximize contradict each other. Give one.")
    minimize = project.minimize if project.maximize is None else not project.maximize
    if name in (SECONDS, MEMORY):
        if project.maximize:
            raise InputError(f"{name} is always minimized. Drop --maximize.")
        minimize = True
    elif minimize is None and name == BENCHMARKS:
        minimize = True
    elif minimize is None:
        if len(signs := directions_in(name)) > 1:
            raise InputError(
                f"The name {name} could mean either direction. Add --minimize or --maximize."
            )
        if signs:
            minimize = signs == {"lower"}
            other = "--maximize" if minimize else "--minimize"
            say(f"By its name, a {min(signs)} {name} is better. If it is not, add {other}.")
        else:
            say(f"A higher {name} is taken for better. If a lower one is, add --minimize.")
    return project.model_copy(update={"minimize": minimize, "maximize": None})


def problems_without_eval(settings: Settings) -> Iterator[str]:
    for name in _given(settings, FOR_COMMANDS):
        yield f"{name} needs --eval, the command to run, in place of --domain."
    if settings.objective == "record":
        yield "--objective record needs --eval and --metric, or a --problem."


def problems_with_a_problem(settings: Settings) -> Iterator[str]:
    """A built-in problem brings its own code, commands and metric."""
    others = ("repo", "agent", "project", "benchmark", "branch", "eval", "test_eval", "metric")
    given = _given(settings, (*others, "metric_pattern", *DIRECTIONS, "keep"))
    given += ["--domain"] if "domain" in settings.model_fields_set else []
    given += ["--from"] if settings.from_ and not settings.meta_only else []
    for flag in given:
        yield f"{flag} does not go with --problem, which brings its own code and grader. Drop it."
    if settings.objective == "record" and find_problem(settings.problem or "").drawn:
        yield (
            f"{settings.problem} has a new instance for each attempt, so no one solution is a "
            "record. Drop --objective."
        )


def problems_with_a_record(
    settings: Settings, project: Project, commands: Commands, tree: Tree, carried: Sequence[str]
) -> Iterator[str]:
    """`carried` has the patterns of the solution, if the tree comes from a run for a record."""
    if not Metric(project.metric or "", False).is_printed:
        yield f"{project.metric} belongs to a run, and not to a solution. Drop --objective record."
    elif commands.can_be_forged:
        yield (
            "--objective record needs a protected grader: a last --eval that reads the solution "
            "and prints its number, and runs no editable code or pickle."
        )
    if not project.keep:
        yield "--objective record needs --keep, the file that holds the solution."
    if code := [path for path in files_run_by(project.eval, tree) if matches(path, project.keep)]:
        yield f"--keep names {code[0]}, which is code. For a record, keep only the solution."
    if stray := _covered_in_passing(project, tree, carried):
        yield (
            f"--keep covers {some_of(stray)}, which the repository has, so a child could replace "
            f"the grader's data. Name each that is a solution, as in --keep "
            f"{shlex.quote(stray[0])}. Otherwise narrow --keep, or list it under `protected`."
        )
    for flag in _given(settings, ("prune", "val_size")) + ["--test-eval"] * bool(project.test_eval):
        yield f"{flag} does not apply to a record, which is one file. Drop it."


def _covered_in_passing(project: Project, tree: Tree, carried: Sequence[str]) -> list[str]:
    """Return the files that only a wildcard or a folder keeps. They may be the grader's data."""
    named = set(map(posixpath.normpath, project.keep))
    settled = [*carried, *project.writable, *project.protected, *project.hidden]
    return [
        path
        for path, file in tree.items()
        if matches(path, project.keep) and is_data(path, file)
        if path not in named and not matches(path, settled)
    ]


def problems_with_eval(settings: Settings, project: Project) -> Iterator[str]:
    if settings.eval and "domain" in settings.model_fields_set:
        yield "--eval and --domain both say how a child is judged. Drop one."
    for name in _given(settings, FOR_ROWS):
        yield f"{name} is for rows of data, and --eval has none. Drop it."
    if settings.objective == "cost" and project.metric:
        yield "--objective cost does not apply to a metric. Drop it."
    if settings.objective == "record" and not project.metric:
        yield "--objective record needs --metric, the name of the number that the grader prints."
    if not project.metric:
        for key in (*FOR_A_METRIC, "require"):
            if getattr(project, key):
                yield f"{_flag(key)} needs --metric, the name of the number to improve."
        return
    if project.metric_pattern and project.metric in (SECONDS, MEMORY):
        yield (
            f"regraft measures {project.metric} itself. For the number that --metric-pattern "
            "finds, give --metric another name."
        )
    for name in _given(settings, FOR_TASKS):
        yield (
            f"{name} does not apply to a metric, which is measured as often as its noise needs. "
            "Drop it. --val-size and --test-size bound the attempts."
        )
    for name, fewest in (("val_size", FEWEST_ALLOWED), ("test_size", FEWEST_PAIRS)):
        if not fewest <= (getattr(settings, name) or fewest) <= LARGEST_SIZE:
            yield f"For a metric, {_flag(name)} counts attempts: give {fewest} to {LARGEST_SIZE}."


def _given(settings: Settings, names: tuple[str, ...]) -> list[str]:
    defaults = Settings()
    return [
        _flag(name)
        for name in names
        if getattr(settings, name) not in (False, getattr(defaults, name))
    ]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
