"""From `--domain` to domains with their rows split."""

import ast
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from regraft.errors import InputError
from regraft.evaluation.data import helpdesk
from regraft.evaluation.data.splits import Sizes, same_for_all, split_tasks
from regraft.evaluation.data.table import Columns, Task, read_tasks
from regraft.evaluation.data.text import decode, read_bytes
from regraft.evaluation.domain import Domain, DomainSpec, TextDomain
from regraft.evaluation.scorers import scorer_for
from regraft.evaluation.scorers.text import last_number
from regraft.records import SPLITS, Row, Split
from regraft.seeds import rng_for
from regraft.settings import Count, Names, Settings, Strict, read_yaml, validated
from regraft.tree import File, Tree
from regraft.workspace.seed import packaged_folder

Say = Callable[[str], None]
MAX_CHOICES = 1000


class DomainFile(Strict):
    """domain.yaml. Paths are relative to it, and flags win over it."""

    goal: str | None = None
    data: str | None = None
    generator: str | None = None
    scorer: str = "exact"
    score_range: tuple[float, float] = (0, 1)
    rubric: str | None = None
    input_column: str | None = None
    target_column: str | None = None
    extra_column: Names = []
    encoding: str | None = None
    train_size: Count | None = None
    val_size: Count | None = None
    test_size: Count | None = None

    def sizes(self) -> Sizes:
        return {split: getattr(self, f"{split}_size") for split in SPLITS}


@dataclass
class TaskSet:
    specs: list[DomainSpec] = field(default_factory=list)
    rows: dict[Split, list[Row]] = field(default_factory=lambda: {split: [] for split in SPLITS})
    sources: list[Path] = field(default_factory=list)  # where answers are on disk

    def workspace_files(self) -> Tree:
        """What an agent finds under domains/."""
        tree = {}
        for spec in self.specs:
            facts = {"goal": spec.goal, "scorer": spec.scorer, "rubric": spec.rubric}
            shown = yaml.safe_dump({k: v for k, v in facts.items() if v}, allow_unicode=True)
            own = [row for row in self.rows["train"] if row.domain == spec.name]
            lines = [json.dumps(r.inputs() | {"target": r.target}, ensure_ascii=False) for r in own]
            tree[f"domains/{spec.name}/domain.yaml"] = File(shown.encode())
            tree[f"domains/{spec.name}/train.jsonl"] = File("\n".join([*lines, ""]).encode())
        return tree


def build_domain(spec: DomainSpec) -> Domain:
    return TextDomain(spec, scorer_for(spec))


def load_tasks(settings: Settings, say: Say) -> TaskSet:
    loaded = TaskSet()
    for given in settings.domain:
        name, folder, file = _locate(given, settings)
        if any(spec.name == name for spec in loaded.specs):
            raise InputError(f"Two domains are called {name!r}. Rename or drop one.")
        tasks = _read(file, folder, settings, loaded.sources, say)
        loaded.specs.append(_spec(name, file, folder, tasks))
        rng = rng_for(settings.split_seed, "split")
        try:
            splits = (
                same_for_all(tasks, rng)
                if settings.no_holdout
                else split_tasks(tasks, file.sizes(), rng, say)
            )
        except InputError as error:
            raise InputError(f"{given}: {error}") from None
        for split, chosen in splits.items():
            loaded.rows[split] += [
                Row(name, t.id, t.input, t.target, dict(t.extra)) for t in chosen
            ]
    loaded.rows = {split: _interleaved(rows) for split, rows in loaded.rows.items()}
    return loaded


def _locate(given: str, settings: Settings) -> tuple[str, Path, DomainFile]:
    path = Path(given).expanduser()
    path = path.parent if path.name == "domain.yaml" else path
    homes = [Path(settings.repo or ".", "domains"), packaged_folder() / "domains"]
    folders = [folder for folder in (path, *(home / given for home in homes)) if _has_tasks(folder)]
    if path.is_file():
        name, folder, values = path.stem, Path(), {"data": str(path)}
    elif folders:
        name, folder = folders[0].resolve().name, folders[0]
        values = read_yaml(folder / "domain.yaml")
    else:
        raise InputError(
            f"There is no domain {given!r}. Give a data file, a folder with a domain.yaml that "
            "names its `data`, or a name that `regraft domains` lists."
        )
    flags = {k: v for k in DomainFile.model_fields if (v := getattr(settings, k, None))}
    if ".py" in flags.get("scorer", ""):
        flags["scorer"] = str(Path(flags["scorer"]).absolute())
    file = validated(DomainFile, values | flags, str(folder / "domain.yaml"))
    return re.sub(r"[^\w.-]+", "_", name).strip(".-")[:60] or "tasks", folder, file


def _has_tasks(folder: Path) -> bool:
    """An exported agent's domain.yaml has only a goal."""
    file = folder / "domain.yaml"
    return file.is_file() and not {"goal", "scorer", "rubric"} >= read_yaml(file).keys()


def _read(
    file: DomainFile, folder: Path, settings: Settings, sources: list[Path], say: Say
) -> list[Task]:
    if file.generator == "helpdesk":
        count = sum(size or 300 for size in file.sizes().values())
        pairs = helpdesk.generate(count, rng_for(settings.split_seed, "generate"))
        return [Task(str(number), *pair) for number, pair in enumerate(pairs, 1)]
    if not file.data:
        raise InputError(f"{folder / 'domain.yaml'} must name its file, as in `data: tasks.csv`.")
    sources.append(folder / file.data)
    columns = Columns(file.input_column, file.target_column, tuple(file.extra_column))
    return read_tasks(folder / file.data, columns, file.encoding, say)


def _spec(name: str, file: DomainFile, folder: Path, tasks: list[Task]) -> DomainSpec:
    if file.score_range[0] >= file.score_range[1]:
        raise InputError(f"The score_range of {name} must be [lowest, highest].")
    spec = DomainSpec(name=name, **file.model_dump(include=set(DomainSpec.model_fields)))
    if own := re.fullmatch(r"(.+\.py)(?::(\w+))?", file.scorer):
        script, function = folder / own[1], own[2] or "score"
        spec.scorer, spec.scorer_source = (
            f"{script.name}:{function}",
            _read_scorer(script, function),
        )
    if spec.scorer == "choice":
        spec.choices = sorted({task.target for task in tasks})[:MAX_CHOICES]
    if spec.scorer == "numeric" and (
        bad := next((t for t in tasks if last_number(t.target) is None), None)
    ):
        raise InputError(
            f"{name}, row {bad.id}: the target {bad.target[:40]!r} is not a number. Fix it, or use another --scorer."
        )
    scorer_for(spec)
    return spec


def _read_scorer(script: Path, function: str) -> str:
    source = decode(script, read_bytes(script), "utf-8", print)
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
    own = {
        name: [r for r in rows if r.domain == name]
        for name in dict.fromkeys(r.domain for r in rows)
    }
    places = [(i / len(group), row) for group in own.values() for i, row in enumerate(group)]
    return [row for _, row in sorted(places, key=lambda place: place[0])]
