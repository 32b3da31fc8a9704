"""Put tasks in the groups that a run reports on, by the values in a column."""

from collections.abc import Sequence

from regraft.datasets.cells import as_structure, as_text
from regraft.datasets.columns import named, plain
from regraft.datasets.task import Task
from regraft.errors import InputError
from regraft.progress.figures import some_of

MOST_GROUPS = 100
EMPTY = "(empty)"


def with_slices(domains: dict[str, list[Task]], columns: Sequence[str]) -> dict[str, list[Task]]:
    """A row with a list in the column is in several groups. Letter case makes no new group."""
    if not columns:
        return domains
    domains = dict(domains)
    names = list(dict.fromkeys(n for tasks in domains.values() for t in tasks for n in t.columns))
    for column in {plain(column): column for column in columns}.values():
        if not (found := named(names, column)):
            known = f"The columns are {some_of(names, 12)}." if names else "These tasks have none."
            raise InputError(f"There is no column {column!r} to slice by. {known}")
        spellings: dict[str, str] = {}
        for domain, tasks in domains.items():
            if any(name in task.columns for task in tasks for name in found):
                domains[domain] = [_in_groups(task, column, found, spellings) for task in tasks]
        if len(spellings) > MOST_GROUPS:
            raise InputError(
                f"The column {column!r} has {len(spellings):,} different values, and a slice may "
                f"have {MOST_GROUPS}. Choose a column that puts rows in a few groups."
            )
    return domains


def _in_groups(task: Task, column: str, names: list[str], spellings: dict[str, str]) -> Task:
    cell = as_structure(next((task.columns[n] for n in names if n in task.columns), None))
    items = cell if isinstance(cell, list) else [cell]
    values = [" ".join(as_text(item).split())[:60] or EMPTY for item in items] or [EMPTY]
    groups = dict.fromkeys(f"{column}={spellings.setdefault(v.casefold(), v)}" for v in values)
    return task._replace(slices=(*task.slices, *groups))
