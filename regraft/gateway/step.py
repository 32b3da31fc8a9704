"""What one token may do: call its role's models and hosts, up to its caps."""

import asyncio
import json
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from regraft.execution.clock import Clock, stopwatch
from regraft.gateway.embeddings import allowed_embedding_request
from regraft.gateway.gateway import Gateway
from regraft.gateway.models import NO_MODEL, Model
from regraft.gateway.reasoning import ReasoningMemory, asks_to_think
from regraft.gateway.record import Call, Exchange, Reply
from regraft.gateway.replies import choices_of, is_only_thinking, was_cut
from regraft.gateway.request import (
    FILTERED,
    OVERFLOW,
    UNSERVED,
    Refusal,
    allowed_request,
    unknown_fields,
)
from regraft.gateway.roles import EMBEDDING, ModelRole, RoleName
from regraft.gateway.sizes import guess_tokens
from regraft.records import Json, Usage

# A step's default caps grow with its tool-call limit.
SPARE_CALLS, FETCHES_PER_CALL = 20, 10
TOKENS_PER_CALL = {"meta": 100_000, "task": 20_000, "judge": 20_000, "review": 20_000}

RecordedTime = Literal["counted", "real", "free"]


@dataclass
class Step:
    gateway: Gateway
    role: RoleName
    generation: int
    name: str  # such as "meta" or "val/12/0"
    tool_calls_left: int
    clock: Clock = field(default_factory=Clock)
    shared: bool = False  # whether other generations' replies may answer its calls
    allowance: int = 1  # how many steps' worth of calls and tokens it may use
    # A recorded reply costs a shared step's clock what it once took. With "real" the step also
    # waits that long, which is the only way to tell which of its calls overlap. With "free" it
    # costs nothing.
    recorded_time: RecordedTime = "counted"

    def __post_init__(self) -> None:
        self.model = self.gateway.models[ModelRole(self.role)]
        own, calls = self.model.settings, self.tool_calls_left + SPARE_CALLS
        self.max_tool_calls = self.tool_calls_left
        self.tool_calls_left *= self.allowance
        self.calls_left = (own.step_calls or calls) * self.allowance
        self.tokens_left = (own.step_tokens or calls * TOKENS_PER_CALL[self.role]) * self.allowance
        self.fetches_left = self.embeddings_left = FETCHES_PER_CALL * self.calls_left
        self.usage = Usage()
        self.used_the_record = self.met_a_cold_start = False
        self.slowest_reply = 0.0  # in seconds
        self.provider_refusal: Refusal | None = None  # the latest, or the first that was unserved
        self.last_cut: str | None = None  # If its latest reply was cut, what to do about that.
        self.refused_more_tools = False
        self._asked: Counter[bytes] = Counter()
        self._reasoning = ReasoningMemory()

    def environment(self) -> dict[str, str]:
        embedding, project = self.gateway.models.get(EMBEDDING), self.gateway.spec.project
        return project.env | {
            "REGRAFT_MODEL": self.model.name,
            "REGRAFT_CONTEXT_TOKENS": str(self.model.context),
            "REGRAFT_MAX_TOOL_CALLS": str(self.max_tool_calls),
            "REGRAFT_EMBEDDING_MODEL": embedding.name if embedding else "",
            "REGRAFT_ENTRY": project.entry or "",
            "REGRAFT_COMMAND": project.command or "",
            "REGRAFT_OWN_PACKAGES": ":".join(project.own_packages or ()),
            "REGRAFT_WRITABLE": json.dumps(project.writable_folders),
        }

    async def complete(self, asked: Json, *, may_be_cut: bool = False) -> Json:
        """Return a completion as the record keeps it, with an `id`. Raises Refusal."""
        model = self.model_called(asked.get("model"))
        call = Call(self.generation, self.name, self._admit(asked, model))
        self._asked[call.digest] += 1
        call.count_as_repeat(self._asked[call.digest])
        call.request = self._reasoning.restore(call.request)
        reply, recorded = await self._ask(model, call, shared=self.shared)
        if reply.body.get("finish_reason") == FILTERED:
            self._note(Refusal(FILTERED, f"The content filter of {model.name} stopped its reply."))
        self.last_cut = None
        if (was_cut(reply.body) or is_only_thinking(reply.body)) and not may_be_cut:
            self.last_cut = _why_cut(model, call.request, reply.body)
            if not recorded:
                self.gateway.notices.add("cut", self.last_cut)
        first, *others = map(self._within_tool_limit, choices_of(reply.body))
        for choice in (first, *others):
            self._reasoning.remember(choice["message"])
        return first | {"id": call.digest.hex(), "other_choices": others}

    async def embed(self, asked: Json) -> Json:
        """Return the vectors as the record keeps them. Raises Refusal."""
        model = self.model_called(asked.get("model"), embeds=True)
        request = allowed_embedding_request(asked, model)
        if self.embeddings_left <= 0 or self.tokens_left <= 0:
            raise Refusal("step_limit", "This step has used up its embeddings or tokens.", 403)
        self.embeddings_left -= 1
        # A text always has the same vector, so all the tasks of a split share one call.
        call = Call(self.generation, f"embedding/{self.name.partition('/')[0]}/", request)
        return (await self._ask(model, call, shared=True))[0].body

    async def fetch(self, asked: Json) -> Json:
        self.fetches_left -= 1
        if self.fetches_left < 0:
            raise Refusal("step_limit", "This step has used up its HTTP requests.", 403)
        began = self.clock.elapsed
        with self.clock.paused(), stopwatch() as watch:
            try:
                return await self.gateway.services.fetch(self.role, asked)
            finally:  # Charged afterwards, so that an outage is not taken for a timeout.
                self.clock.charge(watch.elapsed, began=began)

    def exchanges(self) -> list[Exchange]:
        """Return its calls so far, as the record has them."""
        return self.gateway.record.exchanges(self.generation, self.name)

    def allowed_models(self) -> dict[str, Model]:
        """Return the models by the name that a request gives.

        Every role may use the embedding models.
        """
        allowed = {}
        for role, model in self.gateway.models.items():
            if (role.name != self.role and not model.embeds) or model.name == NO_MODEL:
                continue
            if role.alias:  # What regraft.yaml lists wins over a default of the same name.
                allowed[role.alias] = model
            else:
                allowed.setdefault(model.name, model)
        return allowed

    def model_called(self, asked: object, *, embeds: bool = False) -> Model:
        """Find a model by litellm's name, or by the provider's.

        A model is never swapped for another.
        """
        allowed = {n: m for n, m in self.allowed_models().items() if m.embeds == embeds}
        if isinstance(asked, str):
            by_short_name = {
                name.partition("/")[2]: m for name, m in allowed.items() if "/" in name
            }
            if model := allowed.get(asked) or by_short_name.get(asked):
                return model
        verb = "embed with" if embeds else "call"
        advice = (
            f"The {self.role} agent asked for the model {asked!r:.80}, and may {verb} "
            f"{', '.join(allowed) or 'none'} only."
        )
        if self.role == "task" and str(asked) not in self.allowed_models():
            advice += " Others go under `models` in regraft.yaml."
        raise Refusal("model_not_allowed", advice, 403)

    def _admit(self, asked: Json, model: Model) -> Json:
        request = allowed_request(asked)
        for name in unknown_fields(asked):
            self.gateway.notices.add("left_out", f"The field {name:.60} is not served: left out.")
        limit = _reply_limit(model, request)
        request["max_tokens"] = min(request.pop("max_tokens", limit), limit)
        if model.settings.temperature is not None:
            request["temperature"] = model.settings.temperature
        if self.calls_left <= 0 or self.tokens_left <= 0:
            raise Refusal("step_limit", "This step has used up its model calls or tokens.", 403)
        if (
            self.tool_calls_left <= 0
            and "tools" in request
            and request.get("tool_choice") != "none"
        ):
            self.refused_more_tools = True
            flag = "--max-tool-calls" if self.role == "meta" else "--task-tool-calls"
            said = f'This step has used up its tool calls ({flag}). Ask with tool_choice "none".'
            raise Refusal("tool_call_limit", said, 403)
        self.calls_left -= 1
        return {"model": model.name, **request}

    async def _ask(self, model: Model, call: Call, *, shared: bool) -> tuple[Reply, bool]:
        # Charged up front, so that neither parallel nor refused requests get round the cap.
        guess = guess_tokens(call.request)
        self.tokens_left -= guess
        began, asked_at = self.clock.elapsed, time.monotonic()
        is_cold = self.gateway.is_cold(model)
        with self.clock.paused():
            reply, recorded = await self.gateway.answer(model, call, shared=shared)
            if self.recorded_time == "real":
                await asyncio.sleep(asked_at + reply.seconds - time.monotonic())
        if not recorded or (self.shared and self.recorded_time != "free"):
            self.clock.charge(reply.seconds, began=began)
        self.used_the_record |= recorded
        self.met_a_cold_start |= is_cold and not recorded
        self.slowest_reply = max(self.slowest_reply, reply.seconds)
        if error := reply.body.get("error"):
            raise self._note(Refusal(error["code"], error["message"], reply.status))
        self.tokens_left += guess - reply.tokens
        self.usage = self.usage.plus(Usage(1, reply.tokens, reply.cost))
        return reply, recorded

    def _note(self, refusal: Refusal) -> Refusal:
        earlier = self.provider_refusal
        if refusal.code != OVERFLOW and not (earlier and earlier.code == UNSERVED):
            self.provider_refusal = refusal
        return refusal

    def _within_tool_limit(self, choice: Json) -> Json:
        calls = choice["message"].get("tool_calls", [])[: self.tool_calls_left]
        self.tool_calls_left -= len(calls)
        rest = {name: value for name, value in choice["message"].items() if name != "tool_calls"}
        return choice | {"message": rest | {"tool_calls": calls} if calls else rest}


def _reply_limit(model: Model, request: Json) -> int:
    if asks_to_think(request) and model.max_tokens_if_asked_to_think:
        return model.max_tokens_if_asked_to_think
    return model.max_tokens


def _why_cut(model: Model, request: Json, completion: Json) -> str:
    if not was_cut(completion):
        return f"{model.name} stopped inside its thinking, though max_tokens left it room."
    role, limit = model.role.name, _reply_limit(model, request)
    if request["max_tokens"] < limit:
        return f"{model.name} reached the max_tokens that the {role} agent's own code asks for."
    advice = f"Raise it in the --config file, as in `{role}: {{max_tokens: {2 * limit}}}`"
    if model.thinks:
        advice += ", or set a lower reasoning_effort there"
    return f"{model.name} reached its max_tokens of {limit:,}. {advice}."
