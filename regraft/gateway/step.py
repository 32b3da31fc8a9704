"""What one token may do: call its role's models and hosts, up to its caps."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from regraft.clock import Clock
from regraft.gateway.dialects import ROUTES
from regraft.gateway.dialects.base import event_stream
from regraft.gateway.gateway import Gateway
from regraft.gateway.models import Model
from regraft.gateway.provider import BYTES_PER_TOKEN
from regraft.gateway.record import Call
from regraft.gateway.request import Refusal, allowed_request, json_response, parse_json
from regraft.records import Usage

# A step's default caps grow with its tool-call limit.
SPARE_CALLS, FETCHES_PER_CALL = 20, 10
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
        self.fetches_left = FETCHES_PER_CALL * self.calls_left
        self.usage = Usage()
        self.recorded_seconds = 0.0  # what the calls that the record answered once took
        self._asked: Counter[bytes] = Counter()

    def environment(self, prefix: str = "REGRAFT_") -> dict[str, str]:
        return {
            f"{prefix}MODEL": self.model.name,
            f"{prefix}CONTEXT_TOKENS": str(self.model.context),
            f"{prefix}MAX_TOOL_CALLS": str(self.max_tool_calls),
            "REGRAFT_ENTRY": self.gateway.settings.project.entry or "",
            "REGRAFT_COMMAND": self.gateway.settings.project.command or "",
        }

    async def handle(self, path: str, body: bytes) -> tuple[int, str, bytes]:
        """Serve one HTTP request from the sandbox."""
        try:
            if path == "proxy":
                return json_response(await self._proxy(parse_json(body)))
            if not (dialect := ROUTES.get(path.partition("?")[0])):
                raise Refusal(
                    "unknown_route",
                    f"regraft's gateway does not serve {path[:80]}, only {', '.join(ROUTES)}.",
                    404,
                )
            asked = parse_json(body)
            try:
                request = dialect.to_chat(asked)
            except (LookupError, TypeError, AttributeError) as error:
                raise Refusal(
                    "invalid_request", f"Not a request that is served: {error!r:.100}"
                ) from None
            reply = dialect.reply(await self.complete(request), asked["model"])
        except Refusal as refusal:
            return refusal.response()
        if asked.get("stream"):
            return 200, "text/event-stream", event_stream(dialect.events(reply))
        return json_response(reply)

    async def complete(self, asked: dict[str, Any]) -> dict[str, Any]:
        """The fields of a provider.Completion, less the cost. Raises Refusal."""
        model = self._model_called(asked.get("model"))
        call = Call(self.generation, self.name, self._admit(asked, model))
        self._asked[call.digest] += 1
        call.count_as_repeat(self._asked[call.digest])
        # Charged up front, so that neither parallel nor refused requests get round the cap.
        guess = sum(len(body) for _, _, body in call.links) // BYTES_PER_TOKEN
        self.tokens_left -= guess
        with self.clock.paused():
            reply, recorded = await self.gateway.answer(model, call, shared=self.shared)
        if recorded:
            self.recorded_seconds += reply.seconds
        else:
            self.clock.charge(reply.seconds)
        if error := reply.body.get("error"):
            raise Refusal(error["code"], error["message"], reply.status)
        self.tokens_left += guess - reply.tokens
        self.usage = self.usage.plus(Usage(1, reply.tokens, reply.cost))
        return {**reply.body, "message": self._within_tool_limit(reply.body["message"])}

    async def _proxy(self, asked: dict[str, Any]) -> dict[str, Any]:
        self.fetches_left -= 1
        if self.fetches_left < 0:
            raise Refusal("step_limit", "This step has used up its HTTP requests.", 403)
        began = time.monotonic()
        with self.clock.paused():
            try:
                return await self.gateway.services.fetch(self.role, asked)
            finally:  # Charged afterwards, so that an outage is not taken for a timeout.
                self.clock.charge(time.monotonic() - began)

    def _model_called(self, asked: object) -> Model:
        """By litellm's name, or by the provider's. A model is never swapped for another."""
        prefix, models = f"{self.role} ", self.gateway.models
        allowed = {
            role.removeprefix(prefix): m for role, m in models.items() if role.startswith(prefix)
        }
        allowed.setdefault(self.model.name, self.model)
        for name, model in allowed.items():
            if asked in (name, name.partition("/")[2] or name):
                return model
        advice = (
            f"This step may call {', '.join(allowed)} only. "
            "Others go under `models` in regraft.yaml."
        )
        raise Refusal("model_not_allowed", advice, 403)

    def _admit(self, asked: dict[str, Any], model: Model) -> dict[str, Any]:
        request = allowed_request(asked, model.max_tokens)
        if model.role.temperature is not None:
            request["temperature"] = model.role.temperature
        if self.calls_left <= 0 or self.tokens_left <= 0:
            raise Refusal("step_limit", "This step has used up its model calls or tokens.", 403)
        if (
            self.tool_calls_left <= 0
            and "tools" in request
            and request.get("tool_choice") != "none"
        ):
            raise Refusal("tool_call_limit", "This step has used up its tool calls.", 403)
        self.calls_left -= 1
        return {"model": model.name, **request}

    def _within_tool_limit(self, message: dict[str, Any]) -> dict[str, Any]:
        calls = message.get("tool_calls", [])[: self.tool_calls_left]
        self.tool_calls_left -= len(calls)
        rest = {name: value for name, value in message.items() if name != "tool_calls"}
        return rest | {"tool_calls": calls} if calls else rest
