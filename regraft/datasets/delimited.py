"""Read CSV, TSV and their kin, and find the header among the first lines of a table."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from regraft.datasets.record import HEADER_WITHIN, Cells, IsHeader, Record, check_width
from regraft.errors import InputError
from regraft.settings.allowance import Allowance

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"
TOP = 1 << 16  # characters, from which the file's form is told
LONGEST = 30_000_000  # characters in a line or a cell, even of a column that is not used
LINE = re.compile(r".*\n|.+")
SPAN_TAG = re.compile(r"O|[BIESLU](-[A-Za-z][\w.-]+)?")
SENTENCE_ENDS = {".", "!", "?", "。"}


def delimited_rows(
    path: Path, text: str, allowance: Allowance, is_header: IsHeader
) -> Iterator[Cells]:
    csv.field_size_limit(LONGEST)
    if _has_a_token_a_line(text[:TOP]):
        raise InputError(
            f"{path} is in the token-per-line form of CoNLL, which is not read. Save a row for "
            "each sentence, with its text as `input` and its entities or tags as `target`."
        )
    skipped, mark = _layout(text[:TOP].split("\n")[:HEADER_WITHIN], is_header)
    # A cell may spell out a list or an object, whose items count too.
    allowance.check(values=sum(map(text.count, {mark, *",[{"})))
    if text.count("\n") > allowance.most.rows:  # A cell may have several lines.
        rows = itertools.islice(_rows(path, text, skipped, mark), allowance.most.rows + 1)
        allowance.check(rows=sum(1 for _ in rows))
    return _rows(path, text, skipped, mark)


def under_header(path: Path, rows: Iterator[Cells], is_header: IsHeader) -> Iterator[Record]:
    filled = (row for row in rows if "".join(row[1]).strip())
    if not is_header:
        for line, cells in filled:
            check_width(path, len(cells))
            yield Record("line", line, {str(n): cell for n, cell in enumerate(cells, 1)})
        return
    if not (top := list(itertools.islice(filled, HEADER_WITHIN))):
        return
    check_width(path, max(_width(cells) for _, cells in top))
    # If no row is the header that was hoped for, the caller names the columns that it lacks.
    fullest = max(top, key=lambda row: sum(bool(cell.strip()) for cell in row[1]))
    header_line, header = next((row for row in top if is_header(row[1])), fullest)
    filled = (row for row in itertools.chain(top, filled) if row[0] > header_line)
    names, width = _distinct(header), _width(header)
    for line, cells in filled:
        if len(cells) > width and "".join(cells[len(header) :]).strip():
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells, where the header on line {header_line} "
                f"has {width}. Put quotes around a cell that holds the separator."
            )
        if cells != header:  # Files that were joined repeat it.
            yield Record("line", line, dict(zip(names, cells, strict=False)))


def _layout(top: list[str], is_header: IsHeader) -> tuple[int, str]:
    """Return how many lines stand above the header, and the separator."""
    tries = [(n, mark) for n in range(len(top)) for mark in SEPARATORS]
    split = {
        (n, mark): next(csv.reader([top[n]], delimiter=mark, skipinitialspace=True), [])
        for n, mark in tries
    }
    fullest = max(tries[: len(SEPARATORS)], key=lambda guess: len(split[guess]))
    headers = (guess for guess in tries if is_header and is_header(split[guess]))
    tabs = (0, "\t")  # A first row of data may have more commas in its text than it has tabs.
    skipped, mark = next(headers, tabs if split[tabs][1:] else fullest)
    if is_header and not split[skipped, mark][1:] and is_header(split[skipped, mark]):
        mark = NO_SEPARATOR  # There is one column, whose cells may hold any of them.
    return skipped, mark


def _rows(path: Path, text: str, skipped: int, mark: str) -> Iterator[Cells]:
    lines = itertools.islice(_lines(text), skipped, None)
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        if "larger than" in str(error):
            raise InputError(
                f"{path}, line {line}: this row is over {LONGEST:,} characters. Shorten it, or "
                "close its quotation mark."
            ) from None
        raise InputError(
            f"{path}, line {line}: a quotation mark is out of place or never closed. "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from None


def _lines(text: str) -> Iterator[str]:
    """StringIO would copy the whole text, at four bytes for each character."""
    for found in LINE.finditer(text):
        if found.end() - found.start() > LONGEST:
            raise csv.Error("line larger than the limit")
        yield found[0]


def _width(cells: list[str]) -> int:
    return next(n for n in range(len(cells), 0, -1) if cells[n - 1].strip())


def _distinct(header: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for number, cell in enumerate(header, 1):
        name = cell if cell.strip() else f"(column {number})"
        names.append(name + " " * seen[name])
        seen[name] += 1
    return names


def _has_a_token_a_line(text: str) -> bool:
    """Its lines have tags such as B-place and O, or its blocks of lines end in a full stop."""
    blocks = [
        [re.split(r"[\t ,;]+", line.strip()) for line in block.split("\n") if line[:2] != "# "]
        for block in re.split(r"\n\s*\n", text.strip())
    ]
    lines = [line for block in blocks for line in block]
    widths = Counter(map(len, lines))
    if not lines or widths[1] > len(lines) / 2 or widths.most_common(1)[0][1] < 0.7 * len(lines):
        return False
    tags = [line[-1] for line in lines if SPAN_TAG.fullmatch(line[-1])]
    if len(tags) > 0.9 * len(lines) and "O" in tags and any(tag[1:] for tag in tags):
        return True
    ended = [block for block in blocks if block[2:] and SENTENCE_ENDS.intersection(block[-1][:2])]
    return len(ended) > max(1, len(blocks) / 2)
