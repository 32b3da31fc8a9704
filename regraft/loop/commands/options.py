"""Join the flags of a run with `eval` commands to regraft.yaml's keys, and check them."""

import re
from collections.abc import Iterator

from regraft.records.metric import MEMORY, SECONDS
from regraft.search.metric_verdict import FEWEST_PAIRS
from regraft.search.repeats import FEWEST_TO_LEAD
from regraft.settings import Settings
from regraft.settings.project import EvalKeys, Project

MOST_ATTEMPTS = 1000
USUALLY_MINIMIZED = re.compile(r"loss|err|latency|time|cost|bpb|perplexity|ppl|mse|mae|_ms$", re.I)
USUALLY_MAXIMIZED = re.compile(r"acc(uracy)?$|f1|auc|recall|precision|reward|throughput", re.I)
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
        if not fewest <= (getattr(settings, name) or fewest) <= MOST_ATTEMPTS:
            yield f"For a metric, {_flag(name)} counts attempts: give {fewest} to {MOST_ATTEMPTS}."


def doubt_about_direction(project: Project) -> str | None:
    if project.metric and not project.minimize and USUALLY_MINIMIZED.search(project.metric):
        return f"This run seeks a higher {project.metric}. For a lower one, add --minimize."
    if project.metric and project.minimize and USUALLY_MAXIMIZED.search(project.metric):
        return f"This run seeks a lower {project.metric}. For a higher one, drop `minimize`."
    return None


def _given(settings: Settings, names: tuple[str, ...]) -> list[str]:
    defaults = Settings()
    return [_flag(name) for name in names if getattr(settings, name) != getattr(defaults, name)]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
