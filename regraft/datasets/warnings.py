"""Signs that a file was not read as its author meant, each with the flag that would mend it."""

import re
from collections.abc import Iterator
from statistics import fmean

from regraft.datasets.cells import as_text
from regraft.datasets.columns import CONTEXTS, QUESTIONS, TO_BE_ANSWERED, Columns, named, plain
from regraft.datasets.options import LISTS
from regraft.datasets.table import Table
from regraft.datasets.task import Dataset, Task

PERHAPS_CONTEXTS = (*CONTEXTS, *LISTS, *QUESTIONS, "text", "input", "system", "premise", "table")
PERHAPS_TARGETS = ("reference", "references")
FUNCTIONS = ("function", "functions")
NOT_FOR_THE_AGENT = re.compile(
    r"answer|solution|rationale|explanation|reason|output|response|reference|cot|proof|"
    r"test|code|source|url|link|licen[cs]e|note|comment|meta|slots|description|"
    r"^sql$|\b(toks|tokens|gold|target|expected|truth)\b"
)
A_FILE = re.compile(
    r"""^.{0,300}\.(png|jpe?g|gif|webp|tiff?|pdf|wav|mp3|docx|xlsx)$|^\{"bytes": """, re.I
)
LONG_TEXT, SAMPLE = 80, 200  # characters, and rows


def warnings_about(
    table: Table, columns: Columns, dataset: Dataset, target_columns: list[str]
) -> Iterator[str]:
    tasks = dataset.tasks[:SAMPLE]
    for name in table.names:
        label, is_unused = repr(name.strip()), name.strip() in dataset.ignored
        if named([name], *columns.ignored, *columns.files):
            continue
        if names_files(table, name) and dataset.used.get(name.strip()) != "the target":
            yield (
                f"The column {label} seems to hold files, which the agent does not get. To hand "
                f"each task its own, add --file-column {label}."
            )
        elif is_unused and _may_be_the_target(name, dataset, columns):
            yield f"If {label} holds the right answers, add --target-column {label}."
        elif is_unused and not columns.target and _names_the_targets(name, tasks):
            yield (
                f"The targets are numbers, and the column {label} has a name for each. If the "
                f"agent is to answer with those, add --target-column {label}."
            )
        elif is_unused and _looks_like_context(table, name) and not _gives_away(name, tasks):
            yield (
                f"The agent does not see the column {label}, which looks like part of the "
                f"task. Add --extra-column {label}, or --ignore-column {label} if it is not."
            )
    if columns.target:
        return
    if named(target_columns, "category"):
        if columns.has_rubric:
            yield (
                "The judge is told that 'category' is the right answer. If it only groups the "
                "tasks, add --ignore-column category."
            )
        elif named(dataset.used, *TO_BE_ANSWERED):
            yield (
                "The target is 'category', so the task is to sort the questions. To have them "
                "answered, give --target-column or --rubric."
            )
    if columns.no_header and 2 * len({t.input for t in tasks}) <= len({t.target for t in tasks}):
        yield "If the first column is the label, add --target-column 1 --input-column 2."


def names_files(table: Table, name: str) -> bool:
    texts = _sample(table, name)
    return bool(texts) and all(map(A_FILE.match, texts))


def _may_be_the_target(name: str, dataset: Dataset, columns: Columns) -> bool:
    """Beside a question, a query is most often the SQL that answers it."""
    is_sql = plain(name) == "query" and named(dataset.used, "question")
    return not columns.target and bool(plain(name) in PERHAPS_TARGETS or is_sql)


def _gives_away(name: str, tasks: list[Task]) -> bool:
    """Say whether a column is the target over again, in other spelling or after the task."""
    giving = 0
    for task in tasks:
        cell, target = _words(as_text(task.columns.get(name))), _words(task.target)
        own = set(cell) - set(_words(task.input)) or set(cell)
        is_mostly_the_target = len(own.intersection(target)) > 0.6 * len(own)
        # Alpaca's `text` is the task and its answer in one. A passage may end in its answer too.
        ends_in_it = target and cell[-len(target) :] == target and plain(name) not in CONTEXTS
        giving += bool(is_mostly_the_target or ends_in_it)
    return giving > len(tasks) / 2 and plain(name) not in (*LISTS, *FUNCTIONS)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _names_the_targets(name: str, tasks: list[Task]) -> bool:
    """Say whether a column gives a word for each of a few numbers, as `label_text` does."""
    numbers = [task.target.removesuffix(".0") for task in tasks]
    classes = len(set(numbers))
    if not all(map(str.isdecimal, numbers)) or not 1 < classes <= len(tasks) / 2:
        return False
    words = [plain(as_text(task.columns.get(name))) for task in tasks]
    is_one_to_one = len(set(zip(numbers, words, strict=True))) == len(set(words)) == classes
    return is_one_to_one and not all(map(str.isdecimal, words))


def _looks_like_context(table: Table, name: str) -> bool:
    if plain(name) in (*PERHAPS_CONTEXTS, *FUNCTIONS):
        return True
    texts = _sample(table, name)
    is_prose = len(set(texts)) > 1 and fmean(map(len, texts)) >= LONG_TEXT
    return is_prose and not NOT_FOR_THE_AGENT.search(plain(name))


def _sample(table: Table, name: str) -> list[str]:
    return [text for row in table.rows[:SAMPLE] if (text := as_text(row.get(name)))]
