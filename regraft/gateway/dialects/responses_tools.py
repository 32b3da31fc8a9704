"""The tools of OpenAI's Responses that a client runs itself, as the plain functions of any model.

Codex groups its tools in namespaces, adds some in the middle of its input, has `custom` ones that
take free text, and searches for more with `tool_search`.
"""

import json
from collections.abc import Iterator

from regraft.gateway.dialects.base import parsed_arguments, picked, tool_call
from regraft.records import Json

DEFAULT_NAMESPACE = "functions"
SEARCH = "tool_search"
CALLS = ("function_call", "custom_tool_call", "tool_search_call")
RESULTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
TEXT_INPUT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The tool's free-form input."}},
    "required": ["input"],
}


def offered_tools(asked: Json) -> dict[str, Json]:
    """Return all of a request's tools, by the name that the model calls them."""
    tools = list(asked.get("tools") or [])
    items = asked["input"] if isinstance(asked["input"], list) else []
    for item in items:
        if item.get("type") in ("additional_tools", "tool_search_output"):
            tools += item["tools"]
    return {flat_name(tool): tool for tool in _out_of_namespaces(tools)}


def flat_name(tool_or_call: Json) -> str:
    if tool_or_call["type"].startswith(SEARCH):
        return SEARCH
    name, namespace = tool_or_call.get("name", tool_or_call["type"]), tool_or_call.get("namespace")
    return str(name) if namespace in (None, DEFAULT_NAMESPACE) else f"{namespace}__{name}"


def as_function(tool: Json) -> Json:
    """A hosted tool keeps its type, and the allow-list refuses it."""
    function = picked(tool, "description", "parameters", "strict") | {"name": flat_name(tool)}
    if tool["type"] == "custom":
        function["parameters"] = TEXT_INPUT
        if grammar := (tool.get("format") or {}).get("definition"):
            rule = f"Pass the text as `input`. It must follow this grammar:\n{grammar}"
            function["description"] = f"{tool.get('description', '')}\n\n{rule}"
    elif tool["type"] != "function" and (tool["type"], tool.get("execution")) != (SEARCH, "client"):
        return tool
    return {"type": "function", "function": function}


def as_chat_call(item: Json) -> Json:
    arguments = {"input": item["input"]} if "input" in item else item["arguments"]
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return tool_call(item["call_id"], flat_name(item), text)


def as_output_item(call: Json, offered: dict[str, Json]) -> Json:
    """Return a model's call, in the form of the tool that the client offered."""
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    tool = offered.get(name, {"type": "function", "name": name})
    item = {"call_id": call["id"], "status": "completed", **picked(tool, "name", "namespace")}
    if tool["type"] == "custom":
        text = parsed_arguments(arguments).get("input", arguments)
        return item | {"type": "custom_tool_call", "input": str(text)}
    if tool["type"] == SEARCH:
        search = {"type": "tool_search_call", "execution": "client"}
        return item | search | {"arguments": parsed_arguments(arguments)}
    return item | {"type": "function_call", "arguments": arguments}


def _out_of_namespaces(tools: list[Json]) -> Iterator[Json]:
    for tool in tools:
        if tool["type"] == "namespace":
            yield from (inner | {"namespace": tool["name"]} for inner in tool["tools"])
        else:
            yield tool
