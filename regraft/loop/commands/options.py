"""Join the flags of a run with `eval` commands to regraft.yaml's keys, and check them."""

from collections.abc import Iterator

from regraft.records.metric import MEMORY, SECONDS, is_usually_minimized
from regraft.search.metric_verdict import FEWEST_PAIRS
from regraft.search.repeats import FEWEST_TO_LEAD
from regraft.settings import Settings
from regraft.settings.project import EvalKeys, Project

LARGEST_SIZE = 1000  # attempts, for --val-size and --test-size
FOR_COMMANDS = ("eval", "test_eval", "metric", "minimize")
FOR_ROWS = (
    *("scorer", "judge_model", "rubric", "agent", "slice", "lists", "no_header", "skip_incomplete"),
    *("input_column", "target_column", "extra_column", "file_column", "ignore_column"),
)
FOR_TASKS = ("repeats", "objective", "no_holdout", "no_race", "max_cost_ratio", "train_size")


def with_flags(project: Project, settings: Settings) -> Project:
    """A flag replaces the key of its name. Time and memory are always minimized."""
    given = {key: getattr(settings, key) for key in (*EvalKeys.model_fields, "editable")}
    if settings.metric not in (None, project.metric) and project.metric:
        project = project.model_copy(update={"minimize": False})  # That was the other one's.
    project = project.model_copy(update={key: value for key, value in given.items() if value})
    if project.metric in (SECONDS, MEMORY):
        project = project.model_copy(update={"minimize": True})
    return project.model_copy(update={"entry": None, "command": None})


def problems_without_eval(settings: Settings) -> Iterator[str]:
    for name in _given(settings, FOR_COMMANDS):
        yield f"{name} needs --eval, the command to run, in place of --domain."


def problems_with_eval(settings: Settings) -> Iterator[str]:
    project = settings.project
    if settings.eval and "domain" in settings.model_fields_set:
        yield "--eval and --domain both say how a child is judged. Drop one."
    for name in _given(settings, FOR_ROWS):
        yield f"{name} is for rows of data, and --eval has none. Drop it."
    if not project.metric:
        for key in ("minimize", "require", "test_eval"):
            if getattr(project, key):
                yield f"{_flag(key)} needs --metric, the name of the number to improve."
        return
    for name in _given(settings, FOR_TASKS):
        yield (
            f"{name} does not apply to a metric, which is measured as often as its noise needs. "
            "Drop it. --val-size and --test-size bound the attempts."
        )
    for name, fewest in (("val_size", FEWEST_TO_LEAD), ("test_size", FEWEST_PAIRS)):
        if not fewest <= (getattr(settings, name) or fewest) <= LARGEST_SIZE:
            yield f"For a metric, {_flag(name)} counts attempts: give {fewest} to {LARGEST_SIZE}."


def doubt_about_direction(project: Project) -> str | None:
    usually = is_usually_minimized(project.metric or "")
    if usually and not project.minimize:
        return f"This run seeks a higher {project.metric}. For a lower one, add --minimize."
    if usually is False and project.minimize:
        return f"This run seeks a lower {project.metric}. For a higher one, drop `minimize`."
    return None


def _given(settings: Settings, names: tuple[str, ...]) -> list[str]:
    defaults = Settings()
    return [_flag(name) for name in names if getattr(settings, name) != getattr(defaults, name)]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
