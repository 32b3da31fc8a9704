"""Hugging Face saves a class as a number in Parquet, and keeps the names in the file's metadata."""

import json

from regraft.records import Json


def name_classes(rows: list[Json], metadata: bytes) -> None:
    """Put each class's name in place of its number, whose meaning no agent could know."""
    match json.loads(metadata):
        case {"info": {"features": dict(features)}}:
            for column, feature in features.items():
                if names := _class_names(feature):
                    for row in rows:
                        if column in row:  # The metadata can outlive a column that was dropped.
                            row[column] = _named(row[column], names)


def _class_names(feature: object) -> list[str]:
    match feature:
        case {"_type": "ClassLabel", "names": list(names)}:
            return names
        case {"feature": item} | [item]:  # a column of lists
            return _class_names(item)
    return []


def _named(value: object, names: list[str]) -> object:
    """A number with no name is kept. That is how -1, a hidden label, is noticed later."""
    if isinstance(value, list):
        return [_named(item, names) for item in value]
    return names[value] if isinstance(value, int) and 0 <= value < len(names) else value
