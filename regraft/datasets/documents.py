"""Read JSON, JSONL and YAML, whose rows are objects."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from regraft.datasets import promptfoo
from regraft.datasets.cells import is_too_deep
from regraft.datasets.record import Record
from regraft.errors import InputError
from regraft.settings.allowance import DEEPEST, Allowance, nested_too_deeply
from regraft.settings.yaml_loader import load_yaml

Say = Callable[[str], None]


class RowLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Only what JSON could hold has a type, so `no`, `007` and `12:30` stay as they are written."""

    yaml_implicit_resolvers: dict[str, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


for _tag, _pattern in {
    "null": "null|~|",
    "bool": "true|false",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]+",
    "merge": "<<",
}.items():
    RowLoader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def yaml_records(path: Path, text: str, allowance: Allowance, say: Say) -> Iterator[Record]:
    documents = [each for each in load_yaml(text, allowance, RowLoader) if each is not None]
    rows = _rows_in(path, documents[0], allowance, say) if len(documents) == 1 else None
    return _numbered(path, documents if rows is None else rows)


def json_records(path: Path, text: str, allowance: Allowance, say: Say) -> Iterator[Record]:
    allowance.check(rows=text.count("\n{"), values=sum(map(text.count, ",[{")))
    decoder, space = json.JSONDecoder(), re.compile(r"[\s\ufeff]*")
    at, line, start, count = 0, 1, 0, 0
    while (at := space.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, at), at
        try:
            value, at = decoder.raw_decode(text, at)
        except RecursionError:
            raise nested_too_deeply(f"{path}, line {line}") from None
        except ValueError as error:
            one_a_line = text.startswith('{"', start) and path.suffix != ".json"
            where = line if one_a_line else getattr(error, "lineno", line)
            cause = getattr(error, "msg", "a number is too long")
            raise InputError(
                f"{path}, line {where}: not valid JSON ({cause}). Fix that line."
            ) from None
        if at - start > 2 * DEEPEST and isinstance(value, list | dict) and is_too_deep(value):
            raise nested_too_deeply(f"{path}, line {line}")
        allowance.check(rows=(count := count + 1))
        is_alone = count == 1 and space.fullmatch(text, at)
        rows = _rows_in(path, value, allowance, say) if is_alone else None
        if rows is not None:
            yield from _numbered(path, rows)
        else:
            yield _record(path, "line", line, value)


def _rows_in(path: Path, document: object, allowance: Allowance, say: Say) -> list[Any] | None:
    """A file is promptfoo's tests, a list of rows, or an object with one such list in it."""
    if config := promptfoo.config_in(document):
        return promptfoo.rows_of(path, config, allowance, say)
    if isinstance(document, dict):
        lists = [
            v for v in document.values() if v and isinstance(v, list) and isinstance(v[0], dict)
        ]
        document = lists[0] if len(lists) == 1 else None
    if not isinstance(document, list):
        return None
    allowance.check(rows=len(document))
    return document


def _numbered(path: Path, rows: Iterable[object]) -> Iterator[Record]:
    return (_record(path, "row", number, row) for number, row in enumerate(rows, 1))


def _record(path: Path, unit: str, number: int, row: object) -> Record:
    if not isinstance(row, dict):
        raise InputError(
            f'{path}, {unit} {number}: expected an object such as {{"input": ..., "target": ...}}.'
        )
    return Record(unit, number, row)
