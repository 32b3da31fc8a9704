"""Write CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

FORMULA = re.compile(r"[\t\r\n]|\s*[=+@＝＋＠－-]")
PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def spreadsheet(table: Iterable[Sequence[object]]) -> bytes:
    """CSV in which no text is a formula: what could be one gets a leading apostrophe."""

    def inert(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        risky = FORMULA.match(cell) and not PLAIN_NUMBER.fullmatch(cell)
        return ("'" + cell if risky else cell).replace("\0", "\ufffd")

    text = io.StringIO()
    # Every text is quoted, for spreadsheets that would split a cell at a semicolon or a tab.
    rows = iter(table)
    csv.writer(text).writerow(next(rows))
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(inert, row) for row in rows)
    return text.getvalue().encode(errors="replace")
