"""Tell a data file's format, and read it into numbered records."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from regraft.datasets.archives import GZIP, ZIP, decompressed
from regraft.datasets.delimited import delimited_rows, under_header
from regraft.datasets.documents import json_records, yaml_records
from regraft.datasets.parquet import PARQUET, parquet_rows
from regraft.datasets.record import IsHeader, Record
from regraft.datasets.text import decode, read_bytes
from regraft.datasets.workbook import sheet_rows
from regraft.errors import InputError
from regraft.settings.allowance import Allowance

YAML_FILE = re.compile(r"\.ya?ml(\.gz)?$", re.I)


def read_records(
    path: Path, is_header: IsHeader, encoding: str | None, say: Callable[[str], None]
) -> Iterator[Record]:
    """The content decides the format, since files are often misnamed. Only YAML needs its name."""
    data = read_bytes(path)
    allowance = Allowance(path, len(data))
    if data.startswith(GZIP):
        data = decompressed(data, allowance)
    if data.startswith(ZIP):
        return under_header(path, sheet_rows(data, allowance, is_header, say), is_header)
    if data.startswith(PARQUET):
        return (Record("row", n, row) for n, row in enumerate(parquet_rows(data, allowance), 1))
    if data.startswith((b"\xd0\xcf\x11\xe0", b"ARROW1", b"\xff\xff\xff\xff")):
        raise InputError(f"{path} is in a format that is not read. Save it as CSV, JSONL or XLSX.")
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is only a pointer to its data. Fetch that with `git lfs pull`.")
    text = decode(path, data, encoding, say)
    del data
    if YAML_FILE.search(path.name):
        return yaml_records(path, text, allowance, say)
    looks_like_json = re.match(r'\s*+(\[\s*+)?\{\s*+"', text)
    if looks_like_json or re.search(r"\.(jsonl?|ndjson)(\.gz)?$", path.name, re.I):
        return json_records(path, text, allowance, say)
    return under_header(path, delimited_rows(path, text, allowance, is_header), is_header)
