"""A row as a file has it, with the place that an error about it names."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from regraft.errors import InputError
from regraft.records import Json

MOST_COLUMNS = 5000
HEADER_WITHIN = 30  # lines


class Record(NamedTuple):
    unit: str  # "line", or "row" where lines say little
    number: int
    values: Json  # by column name


Cells = tuple[int, list[str]]  # a line's number, and its cells
# None says that there is no header, and the columns are then called 1, 2 and so on.
IsHeader = Callable[[Iterable[str]], bool] | None


def check_width(source: object, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{source} has over {MOST_COLUMNS:,} columns. Keep those that the tasks need."
        )
