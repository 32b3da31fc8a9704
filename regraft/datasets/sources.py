"""The built-in sources of tasks: a generator, two packages, and three published data sets."""

import gzip
import importlib.util
import json
import os
import random
import re
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from http.client import HTTPException
from importlib.metadata import distribution
from pathlib import Path

from regraft.datasets import helpdesk
from regraft.datasets.columns import Columns
from regraft.datasets.reader import read_dataset
from regraft.datasets.task import Task
from regraft.errors import InputError
from regraft.files.atomic import cache_dir, write_atomically
from regraft.records import Split

HOST = "https://raw.githubusercontent.com"
PUBLISHED = {
    "gsm8k": "openai/grade-school-math/HEAD/grade_school_math/data",
    "banking77": "PolyAI-LDN/task-specific-datasets/HEAD/banking_data",
    "bbh": "suzgunmirac/BIG-Bench-Hard/HEAD/bbh",
}
WITH_VARIANTS = {"bbh": "/TASK", "reasoning-gym": "/TASK", "polyglot": "[/LANGUAGE]"}
SPLIT_FILES: tuple[Split, ...] = ("train", "test")


@dataclass
class SourceRequest:
    """`--domain NAME/VARIANT:FOLDER`, and what a source needs to fill it."""

    variant: str
    folder: Path | None  # that holds the published files, instead of a download
    sizes: dict[Split, int]  # for a generator
    rng: random.Random
    say: Callable[[str], None]
    read: list[Path] = field(default_factory=list)

    def tasks_in(self, source: str, name: str) -> list[Task]:
        published = f"{PUBLISHED[source]}/{name}"
        if self.folder:  # It may be the root of a clone.
            in_a_clone = self.folder / published.partition("/HEAD/")[2]
            path = in_a_clone if in_a_clone.is_file() else self.folder / name
        else:
            path = downloaded(source, HOST, published, self.say)
        self.read.append(path)
        return read_dataset(path, Columns(), None, self.say).tasks

    def published_splits(self, source: str, suffix: str) -> list[Task]:
        return [
            task._replace(id=f"{split}-{task.id}", split=split)
            for split in SPLIT_FILES
            for task in self.tasks_in(source, f"{split}.{suffix}")
        ]

    def required_variant(self, example: str) -> str:
        if not re.fullmatch(r"\w+", self.variant):
            raise InputError(f"Say which of its tasks to use, as in --domain {example}.")
        return self.variant


def _helpdesk(request: SourceRequest) -> list[Task]:
    return helpdesk.generate(request.sizes, request.rng)


def _gsm8k(request: SourceRequest) -> list[Task]:
    return request.published_splits("gsm8k", "jsonl")


def _banking77(request: SourceRequest) -> list[Task]:
    return request.published_splits("banking77", "csv")


def _bbh(request: SourceRequest) -> list[Task]:
    return request.tasks_in("bbh", f"{request.required_variant('bbh/word_sorting')}.json")


def _humaneval(request: SourceRequest) -> list[Task]:
    path = Path(str(distribution("human-eval").locate_file("human_eval/data/HumanEval.jsonl.gz")))
    request.read.append(path)
    problems = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
    return [
        Task(
            p["task_id"],
            p["prompt"],
            p["canonical_solution"],
            hidden=json.dumps([p["entry_point"], p["test"]]).encode(),
        )
        for p in problems
    ]


def _reasoning_gym(request: SourceRequest) -> list[Task]:
    name = request.required_variant("reasoning-gym/leg_counting")
    if not importlib.util.find_spec("reasoning_gym"):
        raise InputError(
            "This domain needs reasoning-gym: install regraft with its `gym` extra "
            "(`pip install '.[gym]'` in its checkout). That takes a C compiler."
        )
    import reasoning_gym

    try:
        made = list(
            reasoning_gym.create_dataset(
                name, size=2 * sum(request.sizes.values()), seed=request.rng.getrandbits(31)
            )
        )
    except ValueError as error:
        raise InputError(f"reasoning-gym: {error}. Its GALLERY.md lists the generators.") from None
    if any(entry["answer"] is None for entry in made):
        raise InputError(
            f"reasoning-gym's {name} has no single right answer to compare with. Choose another."
        )
    distinct = {entry["question"]: str(entry["answer"]) for entry in made}
    return [Task(str(number), *pair) for number, pair in enumerate(distinct.items(), 1)]


def downloaded(source: str, host: str, address: str, say: Callable[[str], None]) -> Path:
    """Return the file's place in the cache."""
    if (path := cache_dir("data") / source / address.rpartition("/")[2]).exists():
        return path
    url = f"{os.environ.get('REGRAFT_DATA_HOST', host)}/{address}"
    say(f"Downloading {url} (first use only)")
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        raise InputError(
            f"Could not download {url}: {error}\nCheck the name and the connection, or fetch the "
            "file yourself and add its folder to the domain's name, "
            f"as in {source}:FOLDER."
        ) from None
    write_atomically(path, content)
    return path


SOURCES: dict[str, Callable[[SourceRequest], list[Task]]] = {
    "helpdesk": _helpdesk,
    "gsm8k": _gsm8k,
    "banking77": _banking77,
    "bbh": _bbh,
    "humaneval": _humaneval,
    "reasoning-gym": _reasoning_gym,
}
