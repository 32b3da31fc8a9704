"""Answer a call from the record if it is there. Otherwise reserve, send, retry and record it."""

import asyncio
import json
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from regraft.errors import InputError, Outage
from regraft.gateway.budget import Amount, Budget
from regraft.gateway.failures import Failure
from regraft.gateway.local.server import LocalServer
from regraft.gateway.models import KEY_NAMES, LOCAL, Model
from regraft.gateway.provider import Completion, Provider
from regraft.gateway.record import Call, Record, Reply
from regraft.gateway.request import Refusal
from regraft.gateway.services import Services
from regraft.gateway.throttle import Throttle
from regraft.records import Usage
from regraft.seeds import derive_seed
from regraft.settings import Settings

PROMPT_OVERHEAD = 600  # tokens that a provider may add, to introduce tools for instance
IMAGE_TOKENS = 50_000  # the most that any provider charges for one
LONGEST_WAIT = 900  # seconds
REFUSALS = {"request": "invalid_request", "overflow": "context_length_exceeded"}
FINAL = {
    "key": "refused the key. Check {key}",
    "model": "does not know this model. Check its name, and the base URL if you set one",
    "credit": "says that the account is out of credit or quota. Top it up",
}


class NotRecorded(Exception):
    """A gateway that may only replay was asked something new."""


class Unreachable(Outage):
    """A provider that has never answered cannot be connected to."""


@dataclass
class _Flight:
    """A call on its way. It outlives those who wait for it, since it is paid for either way."""

    task: asyncio.Task[Reply]
    waiters: int = 0

    async def wait(self) -> Reply:
        self.waiters += 1
        try:
            return await asyncio.shield(self.task)
        finally:
            self.waiters -= 1


class Gateway:
    def __init__(
        self,
        record: Record,
        settings: Settings,
        models: dict[str, Model],
        services: Services | None = None,
    ) -> None:
        """`models` are by role. Until `connect` is called, only the record answers."""
        self.record, self.settings, self.models = record, settings, models
        self.services = services or Services(settings.project, lambda _: None)
        self.spent = record.spent()
        self.budget = Budget(settings.budget, settings.token_budget, record.unconfirmed())
        self.budget.spend(Amount(self.spent.cost or 0, self.spent.tokens))
        self.waiting_because: str | None = None  # for the progress display
        self._providers: dict[str, Provider] = {}
        self._throttles: dict[str, Throttle] = {}
        self._flights: dict[object, _Flight] = {}
        self._working: set[str] = set()  # models that have answered
        self._underestimate = 0  # the most by which a prompt has exceeded its worst case

    def connect(self, say: Callable[[str], None]) -> None:
        self.services.load_secrets()
        servers: dict[tuple[str, int], LocalServer] = {}
        for role, model in self.models.items():
            if self.settings.budget and model.price is None:
                raise InputError(
                    f"--budget cannot hold, since the price of {model.name} is unknown. Use "
                    "--token-budget, or give dollars per million tokens in the --config file:\n"
                    f"  prices: {{{model.name}: {{input: 3.0, output: 15.0}}}}"
                )
            server, place = None, (model.name, model.context)
            if model.is_local:
                server = servers[place] = servers.get(place) or LocalServer(
                    model.name.removeprefix(LOCAL), model.context, say
                )
            self._throttles.setdefault(model.name, Throttle(server.slots if server else 4096))
            self._providers[role] = Provider(model, self.settings.call_timeout, server)

    async def close(self, grace: float = 0) -> None:
        """Calls in flight are paid for already, so they get `grace` seconds to be recorded."""
        tasks = [flight.task for flight in self._flights.values()]
        if tasks and grace:
            await asyncio.wait(tasks, timeout=grace)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for provider in self._providers.values():
            provider.close()

    async def answer(self, model: Model, call: Call, *, shared: bool) -> tuple[Reply, bool]:
        """The reply, and whether it came from the record.

        A `shared` call takes any generation's reply to the same request on the same task. So an
        edit that leaves the task agent's requests alone costs nothing, and cannot win by luck.
        """
        if own := self.record.find(call):
            return own, True
        reply = self.record.find(call, in_any_generation=True) if shared else None
        recorded = reply is not None
        if not reply:
            if not self._providers:
                raise NotRecorded
            key = call.digest if shared else (call.digest, call.generation)
            if key not in self._flights:
                self._flights[key] = _Flight(asyncio.create_task(self._send(model, call, key)))
                self._flights[key].task.add_done_callback(lambda _: self._land(key))
            reply = await self._flights[key].wait()
        if shared and not self.record.find(call):
            self.record.settle(self.record.open(call, 0, 0, paid=False), reply)
        return reply, recorded

    def calls_at_once(self, role: str) -> int:
        return int(self._throttles[self.models[role].name].allowed)

    def worst_case(self, model: Model, request: dict[str, Any]) -> tuple[int, float | None]:
        """Tokens and dollars. No tokenizer makes more than one token of a byte."""
        text = json.dumps(request, ensure_ascii=False).encode()
        prompt = len(text) + PROMPT_OVERHEAD + IMAGE_TOKENS * text.count(b'"type": "image_url"')
        prompt += self._underestimate
        return prompt + request["max_tokens"], model.cost(prompt, request["max_tokens"])

    def _land(self, key: object) -> None:
        task = self._flights.pop(key).task
        if not task.cancelled():
            task.exception()  # Whoever was waiting for it has seen it.

    async def _send(self, model: Model, call: Call, key: object) -> Reply:
        attempt = 0
        while isinstance(outcome := await self._attempt(model, call, key), Failure):
            attempt += 1
            self._give_up_if_hopeless(model, outcome, attempt)
            wait = min(0.25 * 2**attempt, 60) * random.uniform(0.5, 1)
            self.waiting_because = f"retrying {model.name}: {outcome.message[:60]}"
            await asyncio.sleep(max(wait, outcome.retry_after or 0))
        self.waiting_because = None
        return outcome

    async def _attempt(self, model: Model, call: Call, key: object) -> Reply | Failure:
        throttle = self._throttles[model.name]
        async with throttle.slot():
            tokens, cost = self.worst_case(model, call.request)
            async with self.budget.reserve(Amount(cost or 0, tokens)):
                if not self._flights[key].waiters:  # Its task or its sandbox has ended.
                    raise asyncio.CancelledError
                number, began = self.record.open(call, tokens, cost), time.monotonic()
                seed = derive_seed(self.settings.seed, key)
                outcome = await self._providers[model.role_name].complete(call.request, seed)
                if isinstance(outcome, Completion):
                    throttle.speed_up()
                    self._working.add(model.name)
                    reply = self._settle(number, outcome, time.monotonic() - began)
                    self._underestimate += max(0, reply.tokens - tokens)
                    return reply
                if outcome.kind in REFUSALS:
                    refusal = Refusal(REFUSALS[outcome.kind], outcome.message)
                    reply = Reply(0, 0.0, 0.0, refusal.status, refusal.body())
                    self.record.settle(number, reply)
                    return reply
                if outcome.kind == "lost":
                    self.budget.spend(Amount(cost or 0, tokens))
                else:
                    self.record.cancel(number)
                if outcome.kind == "busy":
                    throttle.slow_down(began)
                return outcome

    def _settle(self, number: int, completion: Completion, seconds: float) -> Reply:
        body = completion._asdict()
        tokens, cost = completion.prompt_tokens + completion.reply_tokens, body.pop("cost")
        self.budget.spend(Amount(cost or 0, tokens))
        self.spent = self.spent.plus(Usage(1, tokens, cost))
        reply = Reply(tokens, cost, seconds, 200, body)
        self.record.settle(number, reply)
        return reply

    def _give_up_if_hopeless(self, model: Model, failure: Failure, attempt: int) -> None:
        """A model that has never answered is set up wrongly. One that has is having an outage."""
        worked = model.name in self._working
        if failure.kind in FINAL:
            key = KEY_NAMES.get(model.provider, ["the provider's key"])[0]
            problem = FINAL[failure.kind].format(key=key)
            kind = Outage if worked or failure.kind == "credit" else InputError
            raise kind(f"The provider of {model.name} {problem}. It said: {failure.message}")
        if failure.kind == "unreachable" and not worked and attempt >= 3:
            raise Unreachable(
                f"Cannot reach the provider of {model.name}: {failure.message}\n"
                "Check the connection, and the base URL if you set one."
            )
        if attempt > self.settings.retries or (failure.retry_after or 0) > LONGEST_WAIT:
            raise Outage(f"{model.name} is down, after {attempt} attempts: {failure.message}")
