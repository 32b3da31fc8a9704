"""Recognise what Label Studio, Langfuse and OpenTelemetry export, and make plain rows of it."""

import json
from collections.abc import Callable

from regraft.datasets import label_studio, otlp
from regraft.datasets.cells import as_text
from regraft.datasets.chat import messages_in
from regraft.datasets.columns import Columns, named
from regraft.datasets.table import Table
from regraft.errors import InputError
from regraft.progress.figures import counted
from regraft.records import Json

OF_A_TRACE = ("trace id", "session id", "observations", "html path")
TIMES = ("timestamp", "start time")
OF_A_DATASET_ITEM = ("source trace id", "source observation id")
Say = Callable[[str], None]


def read_export(table: Table, columns: Columns, say: Say) -> Columns:
    """Rewrite the table if it is such an export, and return what is then known of its columns."""
    if label_studio.is_export(table):
        return label_studio.read_export(table, columns)
    has_input = bool(named(table.names, "input"))
    if otlp.is_export(table):
        _read_spans(table, say)
        _read_traces(table, columns, say)
    elif has_input and ("expectedOutput" in table.names or named(table.names, *OF_A_DATASET_ITEM)):
        _read_dataset_items(table, say)
    elif has_input and "output" in table.names and _has_traces(table):
        _read_traces(table, columns, say)
    return columns


def _has_traces(table: Table) -> bool:
    return bool(named(table.names, *OF_A_TRACE)) and bool(named(table.names, *TIMES))


def _read_spans(table: Table, say: Say) -> None:
    spans = sum(len(list(otlp.spans_in(row))) for row in table.rows)
    table.replace_rows(lambda row: filter(None, map(otlp.call_in, otlp.spans_in(row))))
    if not table.rows:
        raise InputError(
            f"{table.path} is an OpenTelemetry (OTLP) export with no model's messages in it. "
            "Export spans that have `gen_ai.input.messages` and `gen_ai.output.messages`."
        )
    if others := spans - len(table.rows):
        say(f"Left out of {table.path}: {counted(others, 'span')} with no model's messages.")


def _read_dataset_items(table: Table, say: Say) -> None:
    status = named(table.names, "status")

    def is_archived(row: Json) -> bool:
        return any(as_text(row.get(name)).upper() == "ARCHIVED" for name in status)

    if archived := sum(map(is_archived, table.rows)):
        if archived == len(table.rows):
            raise InputError(f"{table.path}: every item is ARCHIVED in Langfuse. Restore some.")
        table.replace_rows(lambda row: [] if is_archived(row) else [row])
        say(f"Left out of {table.path}: {counted(archived, 'item')} archived in Langfuse.")
    _unquote(table)
    (name, *_) = named(table.names, "input")
    cells = table.structures(name)
    is_one_text = all(
        isinstance(cell, dict) and len(cell) == 1 and isinstance(next(iter(cell.values())), str)
        for cell in cells
    )
    if is_one_text and len({key for cell in cells for key in cell}) == 1:
        table.add_column(name, [next(iter(cell.values())) for cell in cells])


def _read_traces(table: Table, columns: Columns, say: Say) -> None:
    _unquote(table)
    if columns.choose(table, "target") == ["output"]:
        say(f"The targets in {table.path} are the replies that were logged, right or wrong.")
    (name, *_) = named(table.names, "input")
    chats = list(map(messages_in, table.structures(name)))
    prompts = {
        as_text([each for each in chat if each["role"] in ("system", "developer")])
        for chat in chats
        if chat
    }
    if len(prompts) > 1:
        say(f"The system prompts in {table.path} differ, so each is part of its task.")
    elif prompts - {"[]"}:
        say(
            f"The system prompt that all of {table.path} shares is left out: the agent has its own."
        )
        asked = [[m for m in chat if m["role"] not in ("system", "developer")] for chat in chats]
        pairs = zip(asked, table.cells([name]), strict=True)
        table.add_column(name, [chat or cell for chat, cell in pairs])


def _unquote(table: Table) -> None:
    """Langfuse's CSV has JSON in every cell of these columns, so a text stands in quotes."""
    for name in named(table.names, "input", "output", "expected output"):
        try:
            values = [json.loads(text or "null") for text in table.texts(name)]
        except (ValueError, RecursionError):
            continue
        pairs = zip(values, table.cells([name]), strict=True)
        table.add_column(name, [v if isinstance(v, str | None) else cell for v, cell in pairs])
