"""What one token may do: one model, with caps on calls, tokens and tool calls."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from regraft.clock import Clock
from regraft.gateway.gateway import Gateway
from regraft.gateway.provider import BYTES_PER_TOKEN
from regraft.gateway.record import Call
from regraft.gateway.request import Refusal, allowed_request, parse_json
from regraft.records import Usage

# A step's default caps grow with its tool-call limit.
SPARE_CALLS = 20
TOKENS_PER_CALL = {"meta": 100_000, "task": 20_000, "judge": 20_000}


@dataclass
class Step:
    gateway: Gateway
    role: str
    generation: int
    name: str  # such as "meta" or "val/12/0"
    tool_calls_left: int
    clock: Clock = field(default_factory=Clock)
    shared: bool = False  # whether other generations' replies may answer its calls
    allowance: int = 1  # how many steps' worth of calls and tokens it may use

    def __post_init__(self) -> None:
        self.model = self.gateway.models[self.role]
        role, calls = self.model.role, self.tool_calls_left + SPARE_CALLS
        self.max_tool_calls = self.tool_calls_left
        self.tool_calls_left *= self.allowance
        self.calls_left = (role.step_calls or calls) * self.allowance
        self.tokens_left = (role.step_tokens or calls * TOKENS_PER_CALL[self.role]) * self.allowance
        self.usage = Usage()
        self.recorded_seconds = 0.0  # what the calls that the record answered once took
        self._asked: Counter[bytes] = Counter()

    def environment(self, prefix: str = "REGRAFT_") -> dict[str, str]:
        return {
            f"{prefix}MODEL": self.model.name,
            f"{prefix}CONTEXT_TOKENS": str(self.model.context),
            f"{prefix}MAX_TOOL_CALLS": str(self.max_tool_calls),
        }

    async def handle(self, path: str, body: bytes) -> tuple[int, str, bytes]:
        """Serve one HTTP request from the sandbox."""
        try:
            if path.partition("?")[0] != "/v1/chat/completions":
                raise Refusal("unknown_route", "Only /v1/chat/completions is served.", 404)
            reply = await self.complete(parse_json(body))
        except Refusal as refusal:
            return refusal.response()
        usage = {
            "prompt_tokens": reply["prompt_tokens"],
            "completion_tokens": reply["reply_tokens"],
        }
        choice = {"index": 0, "message": reply["message"], "finish_reason": reply["finish_reason"]}
        completion = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0}
        completion |= {"model": self.model.name, "choices": [choice]}
        completion["usage"] = usage | {"total_tokens": sum(usage.values())}
        return 200, "application/json", json.dumps(completion).encode()

    async def complete(self, asked: dict[str, Any]) -> dict[str, Any]:
        """The fields of a provider.Completion, less the cost. Raises Refusal."""
        call = Call(self.generation, self.name, self._admit(asked))
        self._asked[call.digest] += 1
        call.count_as_repeat(self._asked[call.digest])
        # Charged up front, so that neither parallel nor refused requests get round the cap.
        guess = sum(len(body) for _, _, body in call.links) // BYTES_PER_TOKEN
        self.tokens_left -= guess
        with self.clock.paused():
            reply, recorded = await self.gateway.answer(self.model, call, shared=self.shared)
        if recorded:
            self.recorded_seconds += reply.seconds
        else:
            self.clock.charge(reply.seconds)
        if error := reply.body.get("error"):
            raise Refusal(error["code"], error["message"], reply.status)
        self.tokens_left += guess - reply.tokens
        self.usage = self.usage.plus(Usage(1, reply.tokens, reply.cost))
        return {**reply.body, "message": self._within_tool_limit(reply.body["message"])}

    def _admit(self, asked: dict[str, Any]) -> dict[str, Any]:
        name = self.model.name
        if asked.get("model") not in (name, name.partition("/")[2] or name):
            raise Refusal("model_not_allowed", f"This step may call {name} only.", 403)
        request = allowed_request(asked, self.model.max_tokens)
        if self.model.role.temperature is not None:
            request["temperature"] = self.model.role.temperature
        if self.calls_left <= 0 or self.tokens_left <= 0:
            raise Refusal("step_limit", "This step has used up its model calls or tokens.", 403)
        if (
            self.tool_calls_left <= 0
            and "tools" in request
            and request.get("tool_choice") != "none"
        ):
            raise Refusal("tool_call_limit", "This step has used up its tool calls.", 403)
        self.calls_left -= 1
        return {"model": name, **request}

    def _within_tool_limit(self, message: dict[str, Any]) -> dict[str, Any]:
        calls = message.get("tool_calls", [])[: self.tool_calls_left]
        self.tool_calls_left -= len(calls)
        rest = {name: value for name, value in message.items() if name != "tool_calls"}
        return rest | {"tool_calls": calls} if calls else rest
