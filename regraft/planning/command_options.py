"""Join the flags of a run with `eval` commands to regraft.yaml's keys, and check them."""

from collections.abc import Callable, Iterator

from regraft.errors import InputError
from regraft.objectives.paired_attempts import FEWEST_PAIRS
from regraft.records.direction import directions_in
from regraft.records.metric import BENCHMARKS, MEMORY, SECONDS
from regraft.settings import Settings
from regraft.settings.project import EvalKeys, Project
from regraft.stats.sequential import FEWEST_TO_LEAD

LARGEST_SIZE = 1000  # attempts, for --val-size and --test-size
DIRECTIONS = ("minimize", "maximize")
OTHER_KEYS = ("editable", "check", "mount", "gpu")  # that are flags too, and apply to rows as well
FOR_A_METRIC = (*DIRECTIONS, "metric_pattern", "test_eval", "allow_exit", "keep")
FOR_COMMANDS = ("eval", "metric", *FOR_A_METRIC)
FOR_ROWS = (
    *("scorer", "judge_model", "rubric", "agent", "slice", "lists", "no_header", "skip_incomplete"),
    *("input_column", "target_column", "extra_column", "file_column", "ignore_column"),
)
FOR_TASKS = ("repeats", "objective", "no_holdout", "no_race", "max_cost_ratio", "train_size")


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


def problems_with_eval(settings: Settings, project: Project) -> Iterator[str]:
    if settings.eval and "domain" in settings.model_fields_set:
        yield "--eval and --domain both say how a child is judged. Drop one."
    for name in _given(settings, FOR_ROWS):
        yield f"{name} is for rows of data, and --eval has none. Drop it."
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
    for name, fewest in (("val_size", FEWEST_TO_LEAD), ("test_size", FEWEST_PAIRS)):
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
