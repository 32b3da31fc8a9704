"""Read Label Studio's JSON export, in which a task has its `data` and its `annotations`."""

from dataclasses import replace

from regraft.datasets.cells import as_text, objects_in
from regraft.datasets.columns import Columns, named
from regraft.datasets.table import Table
from regraft.errors import InputError
from regraft.records import Json

# Where each kind of control keeps what was chosen or typed. The others mark regions.
ANSWER_KEYS = {
    "choices": "choices",
    "taxonomy": "taxonomy",
    "textarea": "text",
    "rating": "rating",
    "number": "number",
    "datetime": "datetime",
}
REGION_KEYS = {"start", "x", "points"}


def is_export(table: Table) -> bool:
    return all(isinstance(row.get("data"), dict) for row in table.rows) and any(
        "result" in each for row in table.rows for each in objects_in(row.get("annotations"))
    )


def read_export(table: Table, columns: Columns) -> Columns:
    """Make a column of each field of `data`, and of the control that is the target."""
    results = [
        r for row in table.rows for own in _annotations(row) for r in objects_in(own["result"])
    ]
    control = _control(table, results, columns)
    own = [result for result in results if as_text(result.get("from_name")) == control]
    if other := next((result for result in own if _answer_in(result) is None), None):
        raise InputError(
            f"{table.path}: {control!r} holds Label Studio's regions ({other.get('type')}), which "
            "are not read. Export as JSON-MIN, and give a --scorer FILE.py for them."
        )
    answers = [_agreed(table, index, control, columns) for index in range(len(table.rows))]
    table.replace_rows(lambda row: [{"id": row.get("id")} | row["data"]])
    if own:
        has_several = any(answer[1:] for answer in answers)
        table.add_column(control, [(a if has_several else a[0]) if a else None for a in answers])
        columns = replace(columns, target=control)
        if has_several and not columns.lists:
            columns = replace(columns, lists="any" if own[0]["type"] == "textarea" else "all")
    if columns.input in (None, "data"):
        fields = [name for name in table.names if name not in ("id", control)]
        if fields[1:]:
            fields = named(fields, *(as_text(result.get("to_name")) for result in own[:1]))
        columns = replace(columns, input=fields[0] if fields else None)
    return columns


def _control(table: Table, results: list[Json], columns: Columns) -> str:
    if columns.target not in (None, "annotations"):
        names = [as_text(result.get("from_name")) for result in results]
        return (named(names, columns.target) or [columns.target])[0]
    names = list(dict.fromkeys(filter(None, (as_text(r.get("from_name")) for r in results))))
    if not names:
        raise InputError(f"{table.path}: no task is annotated in Label Studio. Annotate some.")
    if names[1:]:
        raise InputError(
            f"{table.path}: the target could be Label Studio's {' or '.join(map(repr, names))}. "
            "Name one with --target-column."
        )
    return names[0]


def _agreed(table: Table, index: int, control: str, columns: Columns) -> list[str]:
    """Return the row's answer, or nothing if it has none."""
    given = {
        tuple(sorted(_answer_in(result) or ()))
        for annotation in _annotations(table.rows[index])
        for result in objects_in(annotation["result"])
        if as_text(result.get("from_name")) == control
    }
    if len(given) > 1 and not columns.skip_incomplete:
        raise table.fault(
            index,
            f"its annotations disagree about {control!r}. Mark one as the ground truth in Label "
            "Studio, or add --skip-incomplete to drop such rows",
        )
    return list(given.pop()) if len(given) == 1 else []


def _annotations(row: Json) -> list[Json]:
    """Those that are marked as the ground truth overrule the others."""
    made = [a for a in objects_in(row.get("annotations")) if "result" in a]
    made = [each for each in made if not each.get("was_cancelled")]
    return [each for each in made if each.get("ground_truth")] or made


def _answer_in(result: Json) -> list[str] | None:
    value, key = result.get("value"), ANSWER_KEYS.get(as_text(result.get("type")))
    if not isinstance(value, dict) or key not in value or REGION_KEYS.intersection(value):
        return None
    items = value[key] if isinstance(value[key], list) else [value[key]]
    # An item of a taxonomy is the path to it.
    return [" > ".join(map(as_text, i)) if isinstance(i, list) else as_text(i) for i in items]
