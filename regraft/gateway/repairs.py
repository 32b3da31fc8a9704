"""Mend a request that a model refused for a parameter which it can do without.

The newest models are always missing from litellm's list, so their errors have to teach us.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from regraft.gateway.arguments import send_tools_to_responses
from regraft.gateway.models import Model
from regraft.gateway.prompt_cache import has_marks, remove_marks
from regraft.gateway.reasoning import SIGNED
from regraft.records import Json

# Each with the other words that providers' errors use for it.
OPTIONAL = {
    "temperature": "",
    "top_p": "",
    "top_k": "",
    "frequency_penalty": "penalty",
    "presence_penalty": "penalty",
    "logit_bias": "",
    "seed": "",
    "stop": "stop_?sequences",
    "verbosity": "",
    "parallel_tool_calls": "disable_parallel_tool_use",
    "tool_choice": "forced tool",
    "response_format": "json_schema|output_format|response_?mime_?type",
    "thinking": "",
    "output_config": "effort",
    "reasoning_effort": "effort|reasoning|thinking(_?(level|config|budget))?",
}
# An agent that asks for these reads them from the reply, so it is refused instead.
NEEDED = {"n": "candidate_?count", "logprobs": "", "top_logprobs": ""}
LIMITS = ("max_tokens", "max_completion_tokens")
STALE_REASONING = re.compile(
    r"different conversation|invalid .?signature|thinking.{0,40}cannot be modified|"
    r"required following item|encrypted.content",
    re.I,
)
LIMIT_TOO_HIGH = re.compile(
    r"max_?(completion_|output_?)?tokens.*?(?:at most|>|or equal to|<=|to|\[1,) `?(\d{3,})",
    re.I | re.S,
)
OTHER_API = re.compile(r"/responses\b|\bresponses (api|endpoint)", re.I)
NOT_ABOUT_SUPPORT = re.compile(r"budget_tokens|invalid schema", re.I)


class Repair(NamedTuple):
    key: tuple[str, str]  # the parameter, and the value of it that was refused
    apply: Callable[[Json], None]  # This changes litellm's arguments in place.
    notice: str = ""  # There is none if the request loses nothing.


def repairs_for(arguments: Json, error: str, model: Model) -> Iterator[Repair]:
    """Return what might get round this error, the likeliest first."""
    if model.provider in ("openai", "azure") and "tools" in arguments and OTHER_API.search(error):
        # litellm takes that route by itself only if it knows the host for OpenAI's own.
        yield Repair(("route", ""), partial(send_tools_to_responses, model.provider))
    yield from _repairs_of_parameters(arguments, error, model.name)


def _repairs_of_parameters(arguments: Json, error: str, model: str) -> Iterator[Repair]:
    error = error.replace(model.rpartition("/")[2], "", 1) if "thinking" in model else error
    if STALE_REASONING.search(error):
        stale = {_reasoning_of(message) for message in arguments["messages"]}
        notice = (
            f"An agent changed earlier turns of a conversation, so {model} refused its own "
            "reasoning from them. Such reasoning is left out."
        )
        yield Repair(("reasoning", str(sorted(stale))), partial(_strip_reasoning, stale), notice)
        return
    if NOT_ABOUT_SUPPORT.search(error):
        return
    if "max_tokens" in arguments and "max_completion_tokens" in error:
        notice = f"{model} calls max_tokens max_completion_tokens, so it is sent by that name."
        yield Repair(("max_tokens", "name"), _rename_limit, notice)
    asked = max(arguments.get(name, 0) for name in LIMITS)
    if (found := LIMIT_TOO_HIGH.search(error)) and (most := int(found[2])) < asked:
        notice = f"{model} writes at most {most:,} tokens, so max_tokens is lowered to that."
        yield Repair(("max_tokens", found[2]), partial(_lower_limit, most), notice)
    for name in _named_in(error, arguments):
        if name in NEEDED:
            return
        # Only this value is left out later. Another agent may ask for one that is allowed.
        repair = partial(_leave_out, name, arguments[name])
        yield Repair((name, json.dumps(arguments[name])), repair, _left_out(name, model))
    if "cache_control" in error and has_marks(arguments):
        yield Repair(("cache_control", ""), remove_marks, _left_out("cache_control", model))
    if re.search(r"\bstrict\b|compiled grammar|tools\.\d+\.custom:", error, re.I):
        yield Repair(("strict", ""), _remove_strict, _left_out("strict", model))
    about_a_parameter = "does not support parameters" in error or NEEDED.keys() & arguments
    if "drop_params" in error and not about_a_parameter:
        notice = f"litellm adapts requests to {model}. It said: {error.partition('. ')[0]}."
        yield Repair(("drop_params", ""), lambda sent: sent.update(drop_params=True), notice)


def needed_parameter_in(error: str, arguments: Json) -> str | None:
    return next((name for name in _named_in(error, arguments) if name in NEEDED), None)


def _named_in(error: str, arguments: Json) -> list[str]:
    """Return the request's parameters that the error names, in the order in which it does."""
    places = {}
    for name, other_words in (OPTIONAL | NEEDED).items():
        words = "|".join(filter(None, [name.replace("_", "[_.]?"), other_words]))
        if name in arguments and (found := re.search(rf"(?<!\\)\b({words})\b", error, re.I)):
            places[name] = found.start()
    return sorted(places, key=places.__getitem__)


def _left_out(name: str, model: str) -> str:
    return f"{model} does not take the {name} that it was sent, so that is left out."


def _leave_out(name: str, value: object, arguments: Json) -> None:
    if arguments.get(name) == value:
        del arguments[name]


def _rename_limit(arguments: Json) -> None:
    arguments["max_completion_tokens"] = arguments.pop("max_tokens")


def _lower_limit(most: int, arguments: Json) -> None:
    for name in arguments.keys() & LIMITS:
        arguments[name] = min(arguments[name], most)


def _remove_strict(arguments: Json) -> None:
    for tool in arguments.get("tools", []):
        tool.get("function", tool).pop("strict", None)
    arguments.get("response_format", {}).get("json_schema", {}).pop("strict", None)


def _reasoning_of(message: Json) -> int:
    return hash(json.dumps([message.get(name) for name in SIGNED]))


def _strip_reasoning(stale: set[int], arguments: Json) -> None:
    """What the model reasons afterwards is bound to the history without these, and stays."""
    for message in arguments["messages"]:
        if any(name in message for name in SIGNED) and _reasoning_of(message) in stale:
            for name in (*SIGNED, "reasoning_content"):
                message.pop(name, None)
