"""Find the domain that a name or a path means, and read its domain.yaml."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from regraft.datasets.sources import PUBLISHED, WITH_VARIANTS
from regraft.datasets.splits import Sizes
from regraft.datasets.table import DATA_FILE, split_files
from regraft.datasets.text import read_text
from regraft.domains.base import DOMAINS
from regraft.domains.harbor.task import is_task_folder
from regraft.errors import InputError
from regraft.plugins import summary_of
from regraft.records import SPLITS, Json
from regraft.settings import Reading, Settings
from regraft.settings.schema import read_yaml, validated
from regraft.workspace.seed import packaged_folder

BUILT_IN = packaged_folder() / "domains"
TERMINAL_TASKS = Path(__file__).parent / "harbor" / "tasks"
TERMINAL_GOAL = "Carry out the task in its environment, with the bash tool."


class DomainFile(Reading):
    """domain.yaml. Paths are relative to it, and flags win over it."""

    goal: str | None = None
    data: str | None = None  # a file, or a folder of Harbor tasks or of a file for each split
    source: str | None = None  # or a built-in source
    scorer: str | None = None  # By default, the targets decide.
    score_range: tuple[float, float] = (0, 1)

    def sizes(self) -> Sizes:
        return {split: getattr(self, f"{split}_size") for split in SPLITS}


@dataclass
class Place:
    name: str
    folder: Path
    file: DomainFile
    variant: str = ""  # of a built-in source
    copy: Path | None = None  # of its published files
    kind: str | None = None  # if it is a class that brings its own tasks

    @property
    def data(self) -> Path:
        return self.folder / (self.file.data or "")


def known_domains(settings: Settings) -> dict[str, Path]:
    """Return the domains that go by a bare name.

    A repository's own cannot stand in for one of ours.
    """
    folders = [*sorted(Path(settings.repo or ".").glob("domains/*")), *sorted(BUILT_IN.iterdir())]
    named = {folder.name: folder for folder in folders if _says_where_tasks_are(folder)}
    return named | {"terminal": TERMINAL_TASKS}


def brings_its_tasks(kind: str) -> bool:
    return kind in DOMAINS and any("tasks" in vars(each) for each in DOMAINS[kind].__mro__[:-2])


def locate(given: str, settings: Settings) -> Place:
    path = Path(given).expanduser()
    path = path.parent if path.name == "domain.yaml" else path
    name, _, copy = given.partition(":")
    name, _, variant = name.partition("/")
    if path.is_file():
        return _place(
            Path(path.name.removesuffix(".gz")).stem, Path(), {"data": str(path)}, settings
        )
    if given and (_says_where_tasks_are(path) or is_task_folder(path)):
        return _in_folder(path.resolve().name, path, settings)
    if path.is_dir() and path.resolve().name in PUBLISHED:
        name, variant, copy = path.resolve().name, "", str(path)
    if name not in known_domains(settings) and brings_its_tasks(name):
        found = DOMAINS[name]
        own = {"goal": summary_of(found) or None, "scorer": getattr(found, "scorer", None)}
        place = _place(f"{name}-{variant}" if variant else name, Path(), own, settings)
        return replace(place, kind=name, variant=variant, copy=Path(copy) if copy else None)
    if not (folder := known_domains(settings).get(name)) or (variant and name not in WITH_VARIANTS):
        if given and path.is_dir() and split_files(path):
            return _place(path.resolve().name, Path(), {"data": str(path)}, settings)
        if given and any(path.glob("*/exercises/practice")):
            return locate(f"polyglot:{path}", settings)
        if DATA_FILE.search(given):
            raise InputError(
                f"There is no domain {given!r}, since there is no such file. Check the path."
            )
        raise InputError(
            f"There is no domain {given!r}. Give a data file, a folder with files such as "
            "train.csv and test.csv, a folder of Harbor tasks, a folder whose domain.yaml names "
            "its `data`, or a name that `regraft domains` lists."
        )
    place = _in_folder(f"{name}-{variant}" if variant else name, folder, settings)
    place.variant, place.copy = variant, Path(copy).expanduser() if copy else None
    return place


def _in_folder(name: str, folder: Path, settings: Settings) -> Place:
    values = read_yaml(folder / "domain.yaml") if (folder / "domain.yaml").is_file() else {}
    if not values.keys() & {"data", "source"} and is_task_folder(folder):
        values = {"data": ".", "goal": TERMINAL_GOAL} | values
    return _place(name, folder, values, settings)


def _place(name: str, folder: Path, values: Json, settings: Settings) -> Place:
    flags = {
        key: value for key in DomainFile.model_fields if (value := getattr(settings, key, None))
    }
    if ".py" in flags.get("scorer", ""):
        flags["scorer"] = str(Path(flags["scorer"]).absolute())
    file = validated(DomainFile, values | flags, str(folder / "domain.yaml"))
    if settings.rubric:
        file.rubric = _rubric_in(settings.rubric)
        file.scorer = settings.scorer or "judge"
    return Place(re.sub(r"[^\w.-]+", "_", name).strip(".-")[:60] or "tasks", folder, file)


def _rubric_in(given: str) -> str:
    path = Path(given.strip()).expanduser()
    if os.path.isfile(path) or re.fullmatch(r"\S+\.(md|txt|ya?ml)", given):
        given = read_text(path)
    if not given.strip():
        raise InputError("The --rubric is empty. Say what a good answer does.")
    return given.strip()


def _says_where_tasks_are(folder: Path) -> bool:
    """Say whether a domain.yaml names its tasks, which an exported agent's does not."""
    file = folder / "domain.yaml"
    return file.is_file() and not {"goal", "scorer", "rubric"} >= read_yaml(file).keys()
