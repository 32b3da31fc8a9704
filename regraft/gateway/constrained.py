"""Tool calling for models that ignore `tools`: their reply is forced to fit a JSON schema."""

import json
import re

from regraft.records import Json

ANSWER = "final_answer"
ANSWER_TOOL = {
    "name": ANSWER,
    "description": "Finish, and give your answer.",
    "parameters": {
        "type": "object",
        "properties": {"text": {"type": "string"}},
        "required": ["text"],
    },
}


def constrain(request: Json) -> Json:
    """Return the request with its `tools` described in words, and enforced by a schema."""
    plain = {k: v for k, v in request.items() if "tool" not in k}
    plain["messages"] = [_as_text(message) for message in request["messages"]]
    if not (offered := _offered(request)):
        return plain
    options = [
        {
            "type": "object",
            "properties": {
                "tool": {"enum": [tool["name"]]},
                "arguments": {"additionalProperties": False, **_parameters(tool)},
            },
            "required": ["tool", "arguments"],
            "additionalProperties": False,
        }
        for tool in offered
    ]
    guide = 'Reply with one tool call, as JSON: {"tool": NAME, "arguments": {...}}. The tools:\n'
    guide += "\n".join(map(_describe, offered))
    first = plain["messages"][0]
    if first["role"] == "system" and isinstance(first["content"], str):
        guide = f"{plain['messages'].pop(0)['content']}\n\n{guide}"
    plain["messages"].insert(0, {"role": "system", "content": guide})
    schema = {"name": "tool_call", "schema": {"anyOf": options}}
    return plain | {"response_format": {"type": "json_schema", "json_schema": schema}}


def as_tool_call(request: Json, reply: Json) -> Json:
    """Return the ordinary assistant message that a constrained reply stands for."""
    text = reply.get("content") or ""
    start = re.match(r'\s*\{\s*"tool"\s*:\s*"([\w.-]+)"\s*,\s*"arguments"\s*:(.*)', text, re.S)
    if not _offered(request) or not start:
        return reply
    name, arguments = start.groups()  # If the reply was cut off, the tool loop will say so.
    try:
        parsed = json.loads(text)["arguments"]
        if name == ANSWER:
            return {"role": "assistant", "content": str(parsed["text"])}
        arguments = json.dumps(parsed)
    except (ValueError, KeyError, TypeError):
        pass
    function = {"name": name, "arguments": arguments}
    call = {"id": f"call_{len(request['messages'])}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _offered(request: Json) -> list[Json]:
    tools = [tool["function"] for tool in request.get("tools", [])]
    choice = request.get("tool_choice", "auto")
    if isinstance(choice, dict):
        return [tool for tool in tools if tool["name"] == choice["function"]["name"]]
    if choice == "none" or not tools:
        return []
    return [*tools, ANSWER_TOOL] if choice == "auto" else tools


def _parameters(tool: Json) -> Json:
    return tool.get("parameters") or {"type": "object", "properties": {}}


def _describe(tool: Json) -> str:
    lines = [f"{tool['name']}: {tool.get('description', '')}"]
    properties = _parameters(tool).get("properties")
    if not isinstance(properties, dict):
        return lines[0]
    for name, schema in properties.items():
        facts = schema if isinstance(schema, dict) else {}
        kind = json.dumps(facts["enum"]) if "enum" in facts else facts.get("type", "any")
        lines.append(f"  {name} ({kind}) {facts.get('description', '')}".rstrip())
    return "\n".join(lines)


def _as_text(message: Json) -> Json:
    if message["role"] == "tool":
        return {"role": "user", "content": f"Result:\n{message['content']}"}
    calls = [call["function"] for call in message.get("tool_calls", [])]
    written = "\n".join(f'{{"tool": "{c["name"]}", "arguments": {c["arguments"]}}}' for c in calls)
    return {"role": message["role"], "content": written or message["content"] or ""}
