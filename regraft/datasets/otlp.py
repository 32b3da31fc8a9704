"""Find the calls to a model in OpenTelemetry's spans, as OTLP's JSON has them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from regraft.datasets.cells import as_structure, as_text, objects_in
from regraft.datasets.table import Table
from regraft.records import Json

LEVELS = ("resourceSpans", "scopeSpans", "spans")
# OpenLLMetry and OpenInference write an attribute for each field of each message.
FIELD = re.compile(
    r"(?:gen_ai\.(?P<old>prompt|completion)|llm\.(?P<side>input|output)_messages)"
    r"\.(?P<number>\d{1,6})\.(?:message\.)?(?P<field>.+)"
)


def is_export(table: Table) -> bool:
    return "resourceSpans" in table.names or "scopeSpans" in table.names


def spans_in(row: Json) -> Iterator[Json]:
    if level := next((name for name in LEVELS if name in row), None):
        for inner in objects_in(row[level]):
            yield from spans_in(inner)
    elif "spanId" in row:
        yield row


def call_in(span: Json) -> Json | None:
    """Return the span as a row, or None if it holds no messages."""
    found = _pairs(span.get("attributes"))
    sides = _by_field(found)
    for side in ("input", "output"):
        if messages := objects_in(as_structure(found.get(f"gen_ai.{side}.messages"))):
            sides[side] = messages
    if not sides["input"]:
        return None
    if system := as_structure(found.get("gen_ai.system_instructions")):
        sides["input"].insert(0, {"role": "system", "parts": system})
    reply = [{"role": "assistant"} | message for message in sides["output"][:1]]
    return {"id": span["spanId"], "input": sides["input"], "output": reply or None}


def _by_field(attributes: Json) -> dict[str, list[Json]]:
    messages: dict[tuple[str, int], Json] = defaultdict(dict)
    for name, value in attributes.items():
        if found := FIELD.fullmatch(name):
            side = found["side"] or ("input" if found["old"] == "prompt" else "output")
            message = messages[side, int(found["number"])]
            if found["field"] in ("role", "content"):
                message[found["field"]] = value
            elif found["field"].endswith(".text"):
                message["content"] = f"{message.get('content', '')}\n{value}"
            elif call := re.fullmatch(r"tool_calls\.(\d+)\..*?(name|arguments)", found["field"]):
                message.setdefault("calls", defaultdict(dict))[call[1]][call[2]] = value
    sides: dict[str, list[Json]] = {"input": [], "output": []}
    for (side, _), message in sorted(messages.items()):
        calls = [{"type": "tool_call"} | call for call in message.pop("calls", {}).values()]
        if calls:
            message["parts"] = [message.pop("content", ""), *calls]
        sides[side].append(message)
    return sides


def _pairs(attributes: object) -> Json:
    return {as_text(each.get("key")): _plain(each.get("value")) for each in objects_in(attributes)}


def _plain(value: object) -> Any:
    """OTLP wraps each value in an object that names its type."""
    match value:
        case {"arrayValue": dict(array)}:
            return list(map(_plain, objects_in(array.get("values"))))
        case {"kvlistValue": dict(pairs)}:
            return _pairs(pairs.get("values"))
        case dict():
            return next(iter(value.values()), None)
    return value
