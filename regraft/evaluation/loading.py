"""From `--domain` to domains with their rows split."""

import ast
import json
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from regraft.datasets.copies import groups_of_copies, without_copies
from regraft.datasets.sources import SOURCES, SourceRequest
from regraft.datasets.splits import same_for_all, split_tasks
from regraft.datasets.table import Columns, Task, read_tasks
from regraft.datasets.text import read_text
from regraft.errors import InputError
from regraft.evaluation.catalogue import Place, locate
from regraft.evaluation.commands.metric import MetricDomain
from regraft.evaluation.commands.suite import SuiteDomain
from regraft.evaluation.domain import Domain, DomainSpec, TextDomain
from regraft.evaluation.harbor.domain import HarborDomain
from regraft.evaluation.harbor.placement import tasks_for_docker
from regraft.evaluation.harbor.task import read_task_folders
from regraft.evaluation.scorers import scorer_for
from regraft.evaluation.scorers.text import as_data, last_number
from regraft.execution.seeds import rng_for
from regraft.files.tree import File, Tree
from regraft.records import SPLITS, Row, Split
from regraft.settings import ROWS, Settings
from regraft.workspace.data import Data

Say = Callable[[str], None]
MAX_CHOICES = 1000
MOST_GENERATED = 20_000
DOMAINS: dict[str, Callable[[DomainSpec], Domain]] = {
    "text": lambda spec: TextDomain(spec, scorer_for(spec)),
    "harbor": HarborDomain,
    "metric": MetricDomain,
    "suite": SuiteDomain,
}


@dataclass
class TaskSet:
    specs: list[DomainSpec] = field(default_factory=list)
    rows: dict[Split, list[Row]] = field(default_factory=lambda: {split: [] for split in SPLITS})
    sources: list[Path] = field(default_factory=list)  # where answers are on disk
    data: Data = field(default_factory=Data)  # that a domain's commands need besides the tree

    def workspace_files(self) -> Tree:
        """Return what an agent finds under domains/."""
        tree = {}
        for spec in (spec for spec in self.specs if spec.kind != "metric"):
            facts = {"goal": spec.goal, "scorer": spec.scorer, "rubric": spec.rubric}
            shown = yaml.safe_dump({k: v for k, v in facts.items() if v}, allow_unicode=True)
            own = [row for row in self.rows["train"] if row.domain == spec.name]
            lines = [json.dumps(r.inputs() | {"target": r.target}, ensure_ascii=False) for r in own]
            tree[f"domains/{spec.name}/domain.yaml"] = File(shown.encode())
            tree[f"domains/{spec.name}/train.jsonl"] = File("\n".join([*lines, ""]).encode())
        return tree


def build_domain(spec: DomainSpec) -> Domain:
    return DOMAINS[spec.kind](spec)


def load_tasks(settings: Settings, say: Say) -> TaskSet:
    if settings.rows is not None and settings.domain == [ROWS]:
        return _load_rows(settings, say)
    loaded = TaskSet()
    if not settings.domain:
        raise InputError("There is no domain. Name one, or leave `domain` out for the default.")
    places, found = {}, {}
    for given in settings.domain:
        place = places[given] = locate(given, settings)
        if place.name in found:
            raise InputError(f"Two domains are called {place.name!r}. Rename or drop one.")
        found[place.name] = _read(place, settings, loaded.sources, say)
        loaded.specs.append(_spec(place, found[place.name], say))
    literal = [place.name for place in places.values() if place.file.keep_near_copies]
    found = without_copies(found, say, literal)
    for given, place in places.items():
        tasks, rng = found[place.name], rng_for(settings.split_seed, "split")
        try:
            if not tasks:
                raise InputError("All its rows are in another domain. Drop one of the two.")
            if settings.no_holdout:
                splits = same_for_all(tasks, rng)
            else:
                splits = split_tasks(tasks, place.file.sizes(), rng, say)
        except InputError as error:
            raise InputError(f"{given}: {error}") from None
        for split, chosen in splits.items():
            loaded.rows[split] += [
                Row(place.name, t.id, t.input, t.target, dict(t.extra), t.hidden, bool(t.extra))
                for t in chosen
            ]
    loaded.rows = {split: _interleaved(rows) for split, rows in loaded.rows.items()}
    return loaded


def _load_rows(settings: Settings, say: Say) -> TaskSet:
    """They go by way of a file, so that they are read and checked as any file's rows are."""
    with tempfile.TemporaryDirectory(prefix="regraft-rows-") as scratch:
        file = Path(scratch, f"{ROWS}.jsonl")
        file.write_text("".join(json.dumps(row, default=str) + "\n" for row in settings.rows or []))
        try:
            loaded = load_tasks(settings.model_copy(update={"domain": [str(file)]}), say)
        except InputError as error:
            raise InputError(str(error).replace(str(file), "The rows")) from None
    return replace(loaded, sources=[])


def count_copies(rows: Mapping[Split, Sequence[Row]]) -> int:
    """Count the held-out rows that repeat another row."""
    tasks = [
        Task(row.id, row.input, row.target, split, tuple(row.extra.items()), row.hidden)
        for split in SPLITS
        for row in rows[split]
    ]
    return sum(tasks[n].split != "train" for group in groups_of_copies(tasks) for n in group[1:])


def _read(place: Place, settings: Settings, sources: list[Path], say: Say) -> list[Task]:
    file = place.file
    if file.source in SOURCES:
        sizes = {split: min(size or 300, MOST_GENERATED) for split, size in file.sizes().items()}
        rng = rng_for(settings.split_seed, "generate")
        return SOURCES[file.source](
            SourceRequest(place.variant, place.copy, sizes, rng, say, sources)
        )
    if not file.data:
        raise InputError(
            f"{place.folder / 'domain.yaml'} must name its file, as in `data: tasks.csv`."
        )
    sources.append(place.data)
    if place.data.is_dir():
        return read_task_folders(place.data, say)
    columns = Columns(file.input_column, file.target_column, tuple(file.extra_column))
    return read_tasks(place.data, columns, file.encoding, say)


def _spec(place: Place, tasks: list[Task], say: Say) -> DomainSpec:
    name, file = place.name, place.file
    if file.score_range[0] >= file.score_range[1]:
        raise InputError(f"The score_range of {name} must be [lowest, highest].")
    spec = DomainSpec(name=name, **file.model_dump(include=set(DomainSpec.model_fields)))
    if file.data and place.data.is_dir():
        own = {"kind": "harbor", "scorer": "tests", "in_docker": tasks_for_docker(tasks, say)}
        return spec.model_copy(update=own)
    return with_scorer(spec, file.scorer, place.folder, tasks)


def with_scorer(
    spec: DomainSpec, scorer: str, folder: Path, tasks: Sequence[Task] | Sequence[Row]
) -> DomainSpec:
    """Check that the scorer suits the tasks. A scorer's file is looked for from `folder`."""
    spec = spec.model_copy(update={"scorer": scorer, "scorer_source": None})
    if named := re.fullmatch(r"(.+\.py)(?::(\w+))?", scorer):
        script, function = folder / named[1], named[2] or "score"
        spec.scorer = f"{script.name}:{function}"
        spec.scorer_source = _read_scorer(script, function)
    spec.has_json_targets = scorer == "exact" and any(as_data(t.target) is not None for t in tasks)
    if spec.scorer == "choice":
        spec.choices = sorted({task.target for task in tasks})[:MAX_CHOICES]
    if spec.scorer == "humaneval" and not tasks[0].hidden:
        raise InputError("The humaneval scorer needs HumanEval's tests. Use --domain humaneval.")
    for task in tasks if spec.scorer == "numeric" else ():
        if last_number(task.target) is None:
            raise InputError(
                f"{spec.name}, row {task.id}: the target {task.target[:40]!r} is not a number. "
                "Fix it, or use another --scorer."
            )
    scorer_for(spec)
    return spec


def _read_scorer(script: Path, function: str) -> str:
    source = read_text(script, "utf-8")
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise InputError(f"{script}, line {error.lineno}: {error.msg}. Fix the scorer.") from None
    names = {getattr(node, "name", None) or getattr(node, "id", None) for node in ast.walk(tree)}
    if function not in names:
        raise InputError(f"{script} has no function {function}. Name it as FILE.py:FUNCTION.")
    return source


def _interleaved(rows: list[Row]) -> list[Row]:
    """So that every prefix holds the domains in proportion."""
    names = dict.fromkeys(row.domain for row in rows)
    groups = [[row for row in rows if row.domain == name] for name in names]
    places = [(i / len(group), row) for group in groups for i, row in enumerate(group)]
    return [row for _, row in sorted(places, key=lambda place: place[0])]
