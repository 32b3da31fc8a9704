"""Turn an allowed request into litellm's arguments for one model."""

import json

from regraft.gateway import constrained, prompt_cache
from regraft.gateway.models import Model
from regraft.gateway.notices import Notices
from regraft.gateway.probe import is_greeting
from regraft.records import Json

# Claude Code opens its system prompt with this line, which only Anthropic's API understands.
BILLING_LINE = "x-anthropic-billing-header:"
WITHOUT_STRICT = ("gemini", "vertex_ai", "ollama", "ollama_chat")
LEAST_THINKING_BUDGET = 1024  # Anthropic refuses less.


def constrains_tools(model: Model) -> bool:
    return (
        model.is_local if model.settings.constrain_tools is None else model.settings.constrain_tools
    )


def chat_arguments(request: Json, model: Model, notices: Notices) -> Json:
    arguments: Json = json.loads(json.dumps(request))  # litellm edits what it is given.
    for message in arguments["messages"]:
        _spell_out_failure(message)
    if not model.is_claude:
        if prompt_cache.has_marks(arguments):
            # litellm would make a Gemini cache of them, whose storage is billed unseen.
            notices.add("left_out", f"cache_control is for Claude, so {model.name} gets none.")
            prompt_cache.remove_marks(arguments)
        for message in arguments["messages"]:
            _join_text(message)
    if constrains_tools(model):
        arguments = constrained.constrain(arguments)
    if model.is_claude and not prompt_cache.has_marks(arguments):
        prompt_cache.add_marks(arguments)
    if not is_greeting(request):
        _set_reasoning(arguments, model, notices)
    _keep_tools_strict(arguments, model, notices)
    # With drop_params, litellm would leave out in silence what a model does not take.
    arguments |= {"model": model.name, "max_retries": 0, "drop_params": False}
    if model.base_model:
        arguments["base_model"] = model.base_model
    if model.is_ollama:
        arguments["num_ctx"] = model.context
    if model.thinks and model.provider in ("openai", "azure") and "tools" in arguments:
        _prepare_for_responses(arguments, model)
    return arguments


def _spell_out_failure(message: Json) -> None:
    """Anthropic's API has a flag for a tool's failure, which litellm has no place for."""
    if message.pop("is_error", False) and isinstance(message["content"], str):
        message["content"] = f"Error: {message['content'].removeprefix('Error: ')}"


def _join_text(message: Json) -> None:
    """Many servers take a message's text only as one string."""
    parts = message["content"]
    if isinstance(parts, list) and all(part["type"] == "text" for part in parts):
        texts = [part["text"] for part in parts if not part["text"].startswith(BILLING_LINE)]
        message["content"] = "\n".join(texts)


def _set_reasoning(arguments: Json, model: Model, notices: Notices) -> None:
    if effort := model.settings.reasoning_effort:
        for name in ("thinking", "output_config"):
            arguments.pop(name, None)
        arguments["reasoning_effort"] = effort
        if effort != "none" and arguments.pop("temperature", None) is not None:
            notices.add("left_out", f"{model.name} is set to reason, so it gets no temperature.")
    if "output_config" in arguments and not model.is_claude:
        arguments["reasoning_effort"] = arguments.pop("output_config")["effort"]
    thinking = arguments.get("thinking", {})
    if thinking.get("budget_tokens", 0) >= arguments["max_tokens"]:  # The limit has been lowered.
        thinking["budget_tokens"] = max(LEAST_THINKING_BUDGET, arguments["max_tokens"] * 3 // 4)


def _keep_tools_strict(arguments: Json, model: Model, notices: Notices) -> None:
    """litellm loses `strict` when it translates a tool, but passes on one in Anthropic's form."""
    for tool in arguments.get("tools", []):
        if not tool["function"].get("strict"):
            continue
        if model.provider == "anthropic":
            tool |= tool.pop("function") | {"type": "custom"}
            tool["input_schema"] = tool.pop("parameters", {"type": "object", "properties": {}})
        elif model.provider in WITHOUT_STRICT:
            notices.add("left_out", f"{model.name} gets its tools without strict.")


def _prepare_for_responses(arguments: Json, model: Model) -> None:
    """OpenAI's reasoning models take tools through its Responses API."""
    _keep_arguments_optional(arguments)
    if model.provider == "azure" and model.base_model:
        # litellm chooses the API by the model's name, which a deployment's does not give.
        send_tools_to_responses(model.provider, arguments)


def send_tools_to_responses(provider: str, arguments: Json) -> None:
    if "tools" in arguments and "/responses/" not in arguments["model"]:
        _keep_arguments_optional(arguments)
        name = arguments["model"].removeprefix(f"{provider}/")
        arguments["model"] = f"{provider}/responses/{name}"


def _keep_arguments_optional(arguments: Json) -> None:
    """The Responses API is strict by default, which makes every optional argument required."""
    for tool in arguments["tools"]:
        tool["function"].setdefault("strict", False)
