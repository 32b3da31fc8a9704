"""From `--domain` to domains with their rows split."""

import json
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import yaml

from regraft.datasets.assertions import written_in
from regraft.datasets.cells import as_structure, as_text
from regraft.datasets.columns import Columns
from regraft.datasets.copies import without_copies
from regraft.datasets.reader import read_dataset
from regraft.datasets.rewordings import with_rewordings_together
from regraft.datasets.slices import with_slices
from regraft.datasets.sources import SOURCES, SourceRequest
from regraft.datasets.splits import same_for_all, split_tasks
from regraft.datasets.table import split_files
from regraft.datasets.task import Dataset, Task
from regraft.domains.base import DOMAINS, Domain, DomainSpec
from regraft.domains.catalogue import Place, brings_its_tasks, locate
from regraft.domains.harbor.placement import tasks_for_docker
from regraft.domains.harbor.task import is_task_folder, read_task_folders
from regraft.domains.plugin_checks import tasks_of, with_checked_grades
from regraft.domains.polyglot.exercises import read_exercises
from regraft.domains.scorers import symbolic
from regraft.domains.scorers.selection import choose_scorer, warning_about_scorer, with_scorer
from regraft.domains.text import TextDomain
from regraft.errors import InputError
from regraft.execution.seeds import rng_for
from regraft.files.tree import File, Tree
from regraft.objectives import objective_of
from regraft.records import SPLITS, Row, Rows, Split, Usage
from regraft.records.metric import Bound, Form
from regraft.sampling.base import Sampling
from regraft.sampling.single import SingleAttempt
from regraft.settings import ROWS, Settings
from regraft.settings.spec import RunSpec
from regraft.workspace.data import Data

Say = Callable[[str], None]
CHECKS_RUBRIC = "The reference lists checks, as KIND:VALUE. Full marks if the answer passes all."
MOST_GENERATED = 20_000


@dataclass
class TaskSet:
    specs: list[DomainSpec] = field(default_factory=list)
    rows: dict[Split, list[Row]] = field(default_factory=lambda: {split: [] for split in SPLITS})
    sources: list[Path] = field(default_factory=list)  # where answers are on disk
    data: Data = field(default_factory=Data)  # that a domain's commands need besides the tree
    attachments: dict[str, Path | bytes] = field(default_factory=dict)  # tasks' files, by digest
    datasets: dict[str, Dataset] = field(default_factory=dict)  # how each domain was read
    spent_on_listing: Usage = field(default_factory=Usage)  # a suite's tests

    @property
    def requirements(self) -> list[str]:
        """Return the packages that the scorers need in a sandbox."""
        return [symbolic.REQUIREMENT] if any(spec.scorer == "math" for spec in self.specs) else []

    def workspace_files(self) -> Tree:
        """Return what an agent finds under domains/."""
        tree = {}
        for spec in (spec for spec in self.specs if spec.kind != "metric"):
            facts = {"goal": spec.goal, "scorer": spec.scorer, "rubric": spec.rubric}
            shown = yaml.safe_dump({k: v for k, v in facts.items() if v}, allow_unicode=True)
            own = [row for row in self.rows["train"] if row.domain == spec.name]
            lines = [json.dumps(r.inputs() | {"target": r.target}, ensure_ascii=False) for r in own]
            tree[f"domains/{spec.name}/domain.yaml"] = File(shown.encode())
            tree[f"domains/{spec.name}/train.jsonl"] = File(
                "\n".join([*lines, ""]).encode(errors="replace")
            )
        return tree


def build_domain(spec: DomainSpec) -> Domain:
    if spec.kind not in DOMAINS:
        raise InputError(f"The domain {spec.kind} is not installed. Install its package.")
    domain = DOMAINS[spec.kind](spec)
    return with_checked_grades(domain) if brings_its_tasks(spec.kind) else domain


def has_a_scorer(spec: DomainSpec) -> bool:
    """Say whether an answer's text alone decides its score."""
    return issubclass(_class_of(spec), TextDomain)


def _class_of(spec: DomainSpec) -> type[Domain]:
    """A run can be read without the package that its domain came from."""
    return DOMAINS.get(spec.kind, Domain)


def sampling_of(
    run_spec: RunSpec,
    specs: Sequence[DomainSpec],
    rows: Rows,
    forms: Callable[[], Mapping[str, Form]] = dict,
) -> Sampling:
    """A run's domains are all sampled in one way."""
    kind = SingleAttempt if run_spec.objective == "record" else _class_of(specs[0]).sampling
    return kind(run_spec, objective_of(run_spec), rows, forms)


def is_reviewed(spec: DomainSpec) -> bool:
    return _class_of(spec).is_reviewed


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
        dataset = _read(place, settings, loaded.sources, say)
        loaded.specs.append(_spec(place, dataset, say))
        loaded.attachments |= dataset.attachments
        loaded.datasets[place.name], found[place.name] = replace(dataset, tasks=[]), dataset.tasks
        for warning in dataset.warnings:
            say(f"Warning, {place.name}: {warning}")
    literal = [place.name for place in places.values() if place.file.keep_near_copies]
    sliced = [column for place in places.values() for column in place.file.slice]
    sliced += filter(None, (Bound.parse(rule).slice_column for rule in settings.require))
    found = with_slices(without_copies(found, say, literal), sliced)
    for given, place in places.items():
        tasks, rng = found[place.name], rng_for(settings.split_seed, "split")
        try:
            if not tasks:
                raise InputError("All its rows are in another domain. Drop one of the two.")
            if settings.no_holdout:
                splits = same_for_all(tasks, rng)
            else:
                splits = split_tasks(tasks, place.file.sizes(), rng, say)
                if place.name not in literal:
                    splits = with_rewordings_together(splits, say)
        except InputError as error:
            raise InputError(f"{given}: {error}") from None
        for split, chosen in splits.items():
            loaded.rows[split] += [_row(place.name, task) for task in chosen]
    loaded.rows = {split: _interleaved(rows) for split, rows in loaded.rows.items()}
    return loaded


def _row(domain: str, task: Task) -> Row:
    """Its columns are made plain data, as they will be once they are stored."""
    cells = {
        name.strip(): as_structure(cell)
        for name, cell in task.columns.items()
        if not (task.files and isinstance(cell, bytes | dict))
    }
    return Row(
        domain=domain,
        id=task.id,
        input=task.input,
        target=task.target,
        extra=dict(task.extra),
        hidden=task.hidden,
        keyed_by_extra=bool(task.extra),
        messages=task.messages,
        files=task.files,
        other_answers=task.other_answers,
        columns=json.loads(json.dumps(cells, default=as_text)),
        slices=task.slices,
    )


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


def _read(place: Place, settings: Settings, sources: list[Path], say: Say) -> Dataset:
    file = place.file
    readers = SOURCES | {"polyglot": read_exercises}
    own = partial(tasks_of, DOMAINS[place.kind]) if place.kind else None
    if read_source := own or readers.get(file.source or ""):
        sizes = {split: min(size or 300, MOST_GENERATED) for split, size in file.sizes().items()}
        rng = rng_for(settings.split_seed, "generate")
        request = SourceRequest(place.variant, place.copy, sizes, rng, say, sources)
        return Dataset(read_source(request))
    if not file.data:
        raise InputError(
            f"{place.folder / 'domain.yaml'} must name its file, as in `data: tasks.csv`."
        )
    if _has_terminal_tasks(place):
        sources.append(place.data)
        return Dataset(read_task_folders(place.data, say))
    in_a_folder = split_files(place.data).values() if place.data.is_dir() else [[place.data]]
    sources += [path for paths in in_a_folder for path in paths]
    columns = Columns(
        input=file.input_column,
        target=file.target_column,
        extra=tuple(file.extra_column),
        files=tuple(file.file_column),
        ignored=tuple(file.ignore_column),
        lists=file.lists,
        no_header=file.no_header,
        skip_incomplete=file.skip_incomplete,
        has_rubric=bool(file.rubric),
        scorer=file.scorer,
        folders=(Path(settings.repo).expanduser(),) if settings.repo else (),
    )
    return read_dataset(place.data, columns, file.encoding, say)


def _has_terminal_tasks(place: Place) -> bool:
    is_a_folder = bool(place.file.data) and place.data.is_dir()
    return place.file.source == "polyglot" or (is_a_folder and is_task_folder(place.data))


def _spec(place: Place, dataset: Dataset, say: Say) -> DomainSpec:
    """The dataset is told which scorer was chosen, and any warning about that."""
    name, file, tasks = place.name, place.file, dataset.tasks
    if file.score_range[0] >= file.score_range[1]:
        raise InputError(f"The score_range of {name} must be [lowest, highest].")
    spec = DomainSpec(name=name, goal=file.goal, score_range=file.score_range, rubric=file.rubric)
    if _has_terminal_tasks(place):
        own = {"kind": "harbor", "scorer": "tests", "in_docker": tasks_for_docker(tasks, say)}
        return spec.model_copy(update=own)
    spec.kind = place.kind or spec.kind
    if not has_a_scorer(spec):
        return spec.model_copy(update={"scorer": "its own"})
    dataset.suggestion = choose_scorer(file.scorer, dataset)
    spec = with_scorer(spec, dataset.suggestion.scorer, place.folder, tasks)
    if spec.scorer == "judge" and written_in(tasks[0].columns):
        spec.rubric = spec.rubric or CHECKS_RUBRIC
    if not file.source and not place.kind:
        dataset.warnings += filter(None, [warning_about_scorer(spec, tasks)])
    return spec


def _interleaved(rows: list[Row]) -> list[Row]:
    """So that every prefix holds the domains in proportion."""
    names = dict.fromkeys(row.domain for row in rows)
    groups = [[row for row in rows if row.domain == name] for name in names]
    places = [(i / len(group), row) for group in groups for i, row in enumerate(group)]
    return [row for _, row in sorted(places, key=lambda place: place[0])]


def suite_files_of(specs: Iterable[DomainSpec]) -> list[str]:
    return [path for spec in specs if spec.commands for path in spec.commands.suite_files]
