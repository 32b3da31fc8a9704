"""Parse CSV, TSV, XLSX, Parquet, JSON and JSONL, gzipped or not, into numbered records."""

import csv
import gzip
import io
import itertools
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from regraft.datasets.cells import as_text
from regraft.datasets.class_labels import name_classes
from regraft.datasets.text import MAX_BYTES, SAVE_A_SAMPLE, decode, read_bytes
from regraft.errors import InputError
from regraft.records import Json

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"
HEADER_WITHIN = 30  # lines
MOST_ROWS = 5_000_000


class Record(NamedTuple):
    unit: str  # "line", or "row" where lines say little
    number: int
    values: Json  # by column name


Cells = tuple[int, list[str]]
# None says that there is no header, and the columns are then called 1, 2 and so on.
IsHeader = Callable[[Iterable[str]], bool] | None


def read_records(
    path: Path, is_header: IsHeader, encoding: str | None, say: Callable[[str], None]
) -> Iterator[Record]:
    """The content decides the format, since files are often misnamed."""
    data = read_bytes(path)
    if data.startswith(b"\x1f\x8b"):
        data = _unzipped(path, data)
    if data.startswith(b"PK\x03\x04"):
        return _under_header(path, _sheet(path, data, is_header, say), is_header)
    if data.startswith(b"PAR1"):
        return _parquet(path, data)
    if data.startswith((b"\xd0\xcf\x11\xe0", b"ARROW1", b"\xff\xff\xff\xff")):
        raise InputError(f"{path} is in a format that is not read. Save it as CSV, JSONL or XLSX.")
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is only a pointer to its data. Fetch that with `git lfs pull`.")
    text = decode(path, data, encoding, say)
    looks_like_json = re.match(r'\s*(\[\s*)?\{\s*"', text)
    if looks_like_json or re.search(r"\.(jsonl?|ndjson)(\.gz)?$", path.name, re.I):
        return _json(path, text)
    return _under_header(path, _delimited(path, text, is_header), is_header)


def _unzipped(path: Path, data: bytes) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Fetch it again.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} unpacks to over {MAX_BYTES >> 20} MB. {SAVE_A_SAMPLE}")
    return content


def _parquet(path: Path, data: bytes) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
        size = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
        if size > MAX_BYTES or file.metadata.num_rows > MOST_ROWS:
            limits = f"{MAX_BYTES >> 20} MB or {MOST_ROWS:,} rows"
            raise InputError(f"{path} unpacks to over {limits}. {SAVE_A_SAMPLE}")
        rows = file.read().to_pylist()
        name_classes(rows, (file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is a damaged Parquet file ({error}). Fetch it again.") from None
    return (Record("row", number, row) for number, row in enumerate(rows, 1))


def _json(path: Path, text: str) -> Iterator[Record]:
    decoder, space = json.JSONDecoder(), re.compile(r"[\s\ufeff]*")
    at, line, start = 0, 1, 0
    while (at := space.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, at), at
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            one_a_line = text.startswith('{"', start) and path.suffix != ".json"
            where = line if one_a_line else getattr(error, "lineno", line)
            cause = getattr(error, "msg", "too deep or too long")
            raise InputError(
                f"{path}, line {where}: not valid JSON ({cause}). Fix that line."
            ) from None
        alone = line < 50 and not text[:start].strip() and not text[at : at + 4096].strip()
        rows = _rows_in(value) if alone else None
        for number, row in enumerate(rows, 1) if rows is not None else [(line, value)]:
            if not isinstance(row, dict):
                raise InputError(
                    f"{path}, row {number}: expected an object such as "
                    f'{{"input": ..., "target": ...}}.'
                )
            yield Record("line" if rows is None else "row", number, row)


def _rows_in(document: object) -> list[Any] | None:
    """A JSON file is a list of rows, or an object with one such list in it."""
    if isinstance(document, dict):
        lists = [
            v for v in document.values() if v and isinstance(v, list) and isinstance(v[0], dict)
        ]
        return lists[0] if len(lists) == 1 else None
    return document if isinstance(document, list) else None


def _delimited(path: Path, text: str, is_header: IsHeader) -> Iterator[Cells]:
    csv.field_size_limit(MAX_BYTES)
    top = text[: 1 << 16].split("\n")[:HEADER_WITHIN]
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
    lines = itertools.islice(io.StringIO(text), skipped, None)
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quotation mark is out of place or never closed. "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from None


def _sheet(
    path: Path, data: bytes, is_header: IsHeader, say: Callable[[str], None]
) -> Iterator[Cells]:
    import openpyxl

    try:
        if sum(item.file_size for item in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to over {MAX_BYTES >> 20} MB")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which do not matter
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs write a wrong size.
            tops = {
                s.title: s.iter_rows(max_row=HEADER_WITHIN, values_only=True)
                for s in book.worksheets
            }
            fitting = [
                name
                for name, top in tops.items()
                if is_header and any(is_header(map(as_text, row)) for row in top)
            ]
            if len(fitting) > 1:
                say(f"{path} has several sheets of tasks. Only the first, {fitting[0]!r}, is used.")
            rows = book[(fitting or list(tops))[0]].iter_rows(values_only=True)
            for line, cells in enumerate(rows, 1):
                yield line, [as_text(cell) for cell in cells]
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise InputError(
            f"{path} cannot be read as an XLSX workbook ({error}). Save it again, or as CSV."
        ) from None


def _under_header(path: Path, rows: Iterator[Cells], is_header: IsHeader) -> Iterator[Record]:
    filled = (row for row in rows if "".join(row[1]).strip())
    if not is_header:
        for line, cells in filled:
            yield Record("line", line, {str(n): cell for n, cell in enumerate(cells, 1)})
        return
    if not (top := list(itertools.islice(filled, HEADER_WITHIN))):
        return
    # If no row is the header that was hoped for, the caller names the columns that it lacks.
    fullest = max(top, key=lambda row: sum(bool(cell.strip()) for cell in row[1]))
    header_line, header = next((row for row in top if is_header(row[1])), fullest)
    filled = (row for row in itertools.chain(top, filled) if row[0] > header_line)
    names = [name if name.strip() else f"(column {i})" for i, name in enumerate(header, 1)]
    names = [name + " " * names[:i].count(name) for i, name in enumerate(names)]  # all distinct
    width = max(i for i, name in enumerate(header, 1) if name.strip())
    for line, cells in filled:
        if len(cells) > width and "".join(cells[len(header) :]).strip():
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells, where the header on line {header_line} "
                f"has {width}. Put quotes around a cell that holds the separator."
            )
        if cells != header:  # Files that were joined repeat it.
            yield Record("line", line, dict(zip(names, cells, strict=False)))
