"""OpenAI's Responses format, whose reasoning items and phases must come back."""

import itertools
import re

from tests.providers.base import (
    Charge,
    Rejection,
    Reply,
    as_parts,
    new_id,
    sign,
    unknown_field,
    verify,
)
from tests.providers.chat import IMAGE_TOKENS, PAGE_TOKENS
from tests.providers.prompt import Prompt, digest
from tests.scripted import Json

ITEM_FIELDS = {
    "message": ["role", "content", "phase"],
    "reasoning": ["summary", "content", "encrypted_content"],
    "function_call": ["call_id", "name", "arguments", "caller", "namespace"],
    "function_call_output": ["call_id", "output", "caller", "name", "namespace"],
}


class Responses:
    """This reads and writes the format, and remembers what it issued. The caller holds a lock."""

    def __init__(self) -> None:
        self._stored: set[str] = set()
        self._reasoning_of_call: dict[str, str] = {}
        self._phased_texts: set[str] = set()

    def read(self, prompt: Prompt) -> None:
        """Add the request's tools, instructions and input items to the prompt."""
        request = prompt.request
        if previous := request.get("previous_response_id"):
            raise Rejection(
                f"Previous response with id '{previous}' not found.",
                code="previous_response_not_found",
            )
        for tool in request.get("tools") or []:
            prompt.add_tool(tool["name"] if tool["type"] == "function" else tool["type"], tool)
        if instructions := request.get("instructions"):
            prompt.add_text("system", instructions)
            prompt.add_turn("system", [instructions])
        given = request["input"]
        if isinstance(given, str):
            given = [{"role": "user", "content": given}]
        items = [{"type": "message"} | item for item in given]
        _check_items(items)
        for from_model, group in itertools.groupby(items, _is_from_model):
            if from_model:
                self._read_model_turn(prompt, list(group))
                continue
            for item in group:
                role = item.get("role", "tool")
                content = item["output" if role == "tool" else "content"]
                prompt.add_turn(role, _read_content(prompt, role, content))

    def _read_model_turn(self, prompt: Prompt, items: list[Json]) -> None:
        texts, returned = [], set()
        for item in items:
            if item["type"] == "reasoning":
                returned.add(self._check_reasoning(prompt, item))
            elif item["type"] == "function_call":
                prompt.add_text("assistant", item["name"] + item["arguments"])
                issued = self._reasoning_of_call.get(item["call_id"])
                if issued and issued not in returned:
                    prompt.reasoning_lost = True
            else:
                said = _read_content(prompt, "assistant", item["content"])
                if digest(*said) in self._phased_texts and not item.get("phase"):
                    prompt.reasoning_lost = True
                texts += said
        prompt.add_turn("assistant", texts)

    def _check_reasoning(self, prompt: Prompt, item: Json) -> str:
        """Return the id under which a reasoning item was issued."""
        item_id: str = item.get("id", "")
        if "summary" not in item:
            raise Rejection(
                "Missing required parameter: 'summary'.", code="missing_required_parameter"
            )
        if encrypted := item.get("encrypted_content"):
            issued = verify(encrypted)
            if not issued or item_id not in ("", issued):
                raise Rejection(
                    f"The encrypted content for item {item_id} could not be verified.",
                    code="invalid_encrypted_content",
                )
            return issued
        if prompt.request.get("store") is False or item_id not in self._stored:
            raise Rejection(
                f"Item with id '{item_id}' not found. "
                "Items are not persisted when `store` is set to false.",
                404,
                param="input",
            )
        return item_id

    def write(self, prompt: Prompt, reply: Reply, charge: Charge) -> Json:
        """Return a response object."""
        request = prompt.request
        return {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": 0,
            "model": prompt.name,
            "status": reply.ending or ("incomplete" if reply.cut else "completed"),
            "incomplete_details": {"reason": "max_output_tokens"} if reply.cut else None,
            "error": None,
            "output": self._output(prompt, reply),
            "parallel_tool_calls": request.get("parallel_tool_calls", True),
            "tool_choice": request.get("tool_choice", "auto"),
            "tools": request.get("tools") or [],
            "usage": {
                "input_tokens": charge.prompt_tokens,
                "input_tokens_details": {
                    "cached_tokens": charge.cached_tokens,
                    "cache_write_tokens": charge.written_tokens,
                },
                "output_tokens": reply.tokens,
                "output_tokens_details": {"reasoning_tokens": reply.thinking},
                "total_tokens": charge.prompt_tokens + reply.tokens,
            },
        }

    def _output(self, prompt: Prompt, reply: Reply) -> list[Json]:
        output: list[Json] = []
        reasoning_id = new_id("rs_")
        if reply.thinking:  # The SDK documents that the encrypted content comes by default.
            output.append(
                {
                    "type": "reasoning",
                    "id": reasoning_id,
                    "summary": [],
                    "encrypted_content": sign(reasoning_id),
                }
            )
            if prompt.request.get("store") is not False:
                self._stored.add(reasoning_id)
        if reply.text or not (reply.calls or reply.cut):
            part: Json = {"type": "output_text", "text": reply.text, "annotations": []}
            if reply.refused:
                part = {"type": "refusal", "refusal": reply.text}
            output.append(
                {
                    "type": "message",
                    "id": new_id("msg_"),
                    "status": "completed",
                    "role": "assistant",
                    "content": [part],
                }
            )
            if prompt.model.efforts:
                output[-1]["phase"] = "commentary" if reply.calls else "final_answer"
                self._phased_texts.add(digest(reply.text))
        for call in reply.calls:
            call_id = new_id("call_")
            output.append(
                {
                    "type": "function_call",
                    "id": new_id("fc_"),
                    "status": "completed",
                    "call_id": call_id,
                    "name": call.name,
                    "arguments": call.text,
                }
            )
            if reply.thinking:
                self._reasoning_of_call[call_id] = reasoning_id
        if reply.cut and (reply.text or reply.calls):
            output[-1]["status"] = "incomplete"
        return output


def _is_from_model(item: Json) -> bool:
    return item["type"] in ("reasoning", "function_call") or item.get("role") == "assistant"


def _check_items(items: list[Json]) -> None:
    waiting: list[str] = []
    for number, item in enumerate(items):
        kind = item["type"]
        if kind not in ITEM_FIELDS:
            raise Rejection(f"Invalid value: '{kind}'.", param=f"input[{number}]")
        if extra := unknown_field(item, ITEM_FIELDS[kind] + ["type", "id", "status"]):
            raise Rejection(
                f"Unknown parameter: 'input[{number}].{extra}'.", code="unknown_parameter"
            )
        if not re.fullmatch(r"[\w-]{0,64}", item.get("id") or ""):
            raise Rejection(f"Invalid 'input[{number}].id': '{item['id']}'.", code="invalid_value")
        if kind == "reasoning" and not any(map(_is_from_model, items[number + 1 : number + 2])):
            raise Rejection(
                f"Item '{item.get('id')}' of type 'reasoning' was provided without its required "
                "following item."
            )
        if kind == "function_call":
            waiting.append(item["call_id"])
        elif kind == "function_call_output":
            if item["call_id"] not in waiting:
                raise Rejection(
                    f"No tool call found for function call output with call_id {item['call_id']}."
                )
            waiting.remove(item["call_id"])
        elif waiting and not _is_from_model(item):
            break
    if waiting:
        raise Rejection(f"No tool output found for function call {waiting[0]}.", param="input")


def _read_content(prompt: Prompt, role: str, content: str | list[Json]) -> list[str]:
    allowed = ["input_text", "input_image", "input_file"]
    if role == "assistant":
        allowed = ["output_text", "refusal"]
    texts = []
    for part in as_parts(content, allowed[0]):
        kind = part["type"]
        if kind not in allowed:
            raise Rejection(f"Invalid value: '{kind}'. Supported values are: {allowed}.")
        if "cache_control" in part:
            raise Rejection("Unknown parameter: 'cache_control'.", code="unknown_parameter")
        if kind == "input_image":
            prompt.add_media(role, part["image_url"], IMAGE_TOKENS)
        elif kind == "input_file":
            prompt.add_media(role, part["file_data"], PAGE_TOKENS, pdf=True)
        else:
            texts.append(part["refusal" if kind == "refusal" else "text"])
            prompt.add_text(role, texts[-1])
        if part.get("prompt_cache_breakpoint"):
            prompt.blocks[-1].mark = "short"
    return texts
