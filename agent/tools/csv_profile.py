"""Describe a CSV file: its size, and each column's type, gaps and range."""

import csv
import io
import math
import statistics
from collections import Counter
from pathlib import Path
from typing import Any

from agent.tools import clip, warn_if_unsandboxed

MISSING = {"", "na", "n/a", "nan", "null"}


def tool_info() -> dict[str, Any]:
    return {
        "name": "csv_profile",
        "description": "Describe the CSV file at a path: rows, columns, types, gaps and ranges.",
        "input_schema": {
            "type": "object",
            "properties": {"path": {"type": "string"}},
            "required": ["path"],
        },
    }


def tool_function(path: str) -> str:
    warn_if_unsandboxed()
    data = Path(path).read_bytes()
    text = data.decode(
        "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace"
    )
    separator = max(",;\t|", key=text[:2000].partition("\n")[0].count)
    rows = [row for row in csv.reader(io.StringIO(text, None), delimiter=separator) if any(row)]
    if not rows:
        return "Error: the file is empty."
    header, *rows = rows
    lines = [f"{len(rows)} rows, {len(header)} columns. The first line was taken as the header."]
    if uneven := sum(len(row) != len(header) for row in rows):
        lines.append(f"{uneven} rows have another number of cells than the header.")
    for index, name in enumerate(header):
        cells = [row[index].strip() for row in rows if index < len(row)]
        values = [cell for cell in cells if cell.lower() not in MISSING]
        lines.append(f"{name}: {len(rows) - len(values)} missing, {_describe(values)}")
    return clip("\n".join(lines))


def _describe(values: list[str]) -> str:
    try:
        numbers = [float(value) for value in values]
    except ValueError:
        numbers = []
    if numbers and all(map(math.isfinite, numbers)):
        middle = f"mean {statistics.fmean(numbers):g}, median {statistics.median(numbers):g}"
        return f"numbers from {min(numbers):g} to {max(numbers):g}, {middle}"
    counts = Counter(values)
    common = ", ".join(f"{value[:40]!r} ({count})" for value, count in counts.most_common(3))
    return f"text, {len(counts)} different values, commonest {common or 'none'}"
