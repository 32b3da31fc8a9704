"""One attempt at one call, through litellm."""

import asyncio
import json
from typing import Any, NamedTuple

from regraft.gateway import constrained
from regraft.gateway.failures import Failure, classify, secrets
from regraft.gateway.local.server import LocalServer
from regraft.gateway.models import Model, load_litellm
from regraft.gateway.quiet_log import quiet_log
from regraft.gateway.request import allowed_reply

BYTES_PER_TOKEN = 3  # on the low side, for where a count has to be guessed


class Completion(NamedTuple):
    message: dict[str, Any]
    finish_reason: str
    prompt_tokens: int
    reply_tokens: int
    cost: float | None


class Provider:
    def __init__(self, model: Model, timeout: float, server: LocalServer | None) -> None:
        self.model, self.timeout, self.server = model, timeout, server
        self.constrains = (
            model.is_local if model.role.constrain_tools is None else model.role.constrain_tools
        )
        self._secrets = secrets(shortest=16)

    async def complete(self, request: dict[str, Any], seed: int) -> Completion | Failure:
        size = len(json.dumps(request, ensure_ascii=False).encode()) // BYTES_PER_TOKEN
        if self.model.is_ollama and size + request["max_tokens"] > self.model.context:
            # Ollama would drop the start of the prompt, and say nothing.
            return Failure("overflow", f"The context holds {self.model.context} tokens.")
        arguments, litellm = await self._arguments(request, seed), load_litellm()
        log = quiet_log(arguments, with_cost=self.model.is_priced_by_litellm)
        try:
            async with asyncio.timeout(self.timeout):
                response = await litellm.acompletion(**arguments, litellm_logging_obj=log)
            return self._completion(request, response, size)
        except TimeoutError:
            return Failure("lost", f"No reply within {self.timeout:g} s.")
        except Exception as error:
            return classify(error, sent=log.sent)

    def close(self) -> None:
        if self.server:
            self.server.stop()

    async def _arguments(self, request: dict[str, Any], seed: int) -> dict[str, Any]:
        model = self.model
        request = json.loads(json.dumps(request))  # litellm edits what it is given.
        if self.constrains:
            request = constrained.constrain(request)
        request |= {"model": model.name, "max_retries": 0, "drop_params": True}
        request["timeout"] = self.timeout + 5
        if model.role.reasoning_effort:
            request["reasoning_effort"] = model.role.reasoning_effort
            request.pop("temperature", None)  # Models that reason refuse one.
        if model.is_ollama:
            request["num_ctx"] = model.context
        if "claude" in model.name and model.provider != "openai":
            _mark_for_caching(request)
        if server := self.server:
            await server.ensure_running()
            request |= {"model": "openai/local", "api_key": server.key}
            request |= {"api_base": f"{server.address}/v1", "seed": request.get("seed", seed)}
        return request

    def _completion(self, request: dict[str, Any], response: Any, size: int) -> Completion:
        choice = response.choices[0]
        text = json.dumps(
            choice.message.model_dump(exclude_none=True, warnings=False), ensure_ascii=False
        )
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        message = allowed_reply(json.loads(text.encode(errors="replace")))
        if self.constrains:
            message = constrained.as_tool_call(request, message)
        usage = getattr(response, "usage", None)
        counted = usage and usage.prompt_tokens + usage.completion_tokens > 0
        guessed = (size, min(len(text) // BYTES_PER_TOKEN, request["max_tokens"]))
        tokens = (usage.prompt_tokens, usage.completion_tokens) if usage and counted else guessed
        prompt_tokens, reply_tokens = tokens
        cost = self.model.cost(prompt_tokens, reply_tokens)
        if counted and self.model.is_priced_by_litellm:
            cost = response._hidden_params.get("response_cost") or cost
        calls_tools = "tool_calls" in message and choice.finish_reason == "stop"
        finish_reason = "tool_calls" if calls_tools else choice.finish_reason
        return Completion(message, finish_reason, prompt_tokens, reply_tokens, cost)


def _mark_for_caching(request: dict[str, Any]) -> None:
    """A system prompt comes back with every task, and a tool loop's history with every turn."""
    messages = request["messages"]
    marked = [messages[0]] if messages[0]["role"] == "system" else []
    marked += [messages[-1]] if "tools" in request else []
    for message in marked:
        if message["content"]:
            message["cache_control"] = {"type": "ephemeral"}
