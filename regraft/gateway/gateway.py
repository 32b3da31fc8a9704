"""Answer a call from the record if it is there. Otherwise reserve, send, retry and record it."""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from regraft.errors import InputError, Outage
from regraft.execution.clock import stopwatch
from regraft.execution.seeds import derive_seed
from regraft.gateway.budget import Amount, Budget, ReplyRoom
from regraft.gateway.embeddings import ADVICE, EmbeddingProvider
from regraft.gateway.failures import Failure
from regraft.gateway.local.server import LocalServer
from regraft.gateway.models import KEY_NAMES, LOCAL, Model
from regraft.gateway.notices import Notices
from regraft.gateway.probe import Health, plainest_request
from regraft.gateway.provider import ChatProvider, Provider
from regraft.gateway.record import Call, Record, Reply
from regraft.gateway.replies import Answer, was_cut
from regraft.gateway.request import FILTERED, INVALID, OVERFLOW, UNSERVED, Refusal
from regraft.gateway.roles import ModelRole
from regraft.gateway.services import Services
from regraft.gateway.sizes import CallSizes
from regraft.gateway.throttle import Throttle
from regraft.records import Usage
from regraft.settings.spec import RunSpec

LONGEST_WAIT = 900  # seconds
REFUSALS = {"request": INVALID, "overflow": OVERFLOW, "filtered": FILTERED}
# These name the request as their cause, and are believed unless a probe is refused too.
NEVER_SENT_AGAIN = ("overflow", "filtered")
# After this many failures of a task's call, the gateway asks whether that call alone is failing.
PATIENCE, PATIENCE_IF_STALLED = 5, 2
FINAL = {
    "key": "refused the key. Check {key}",
    "model": "does not know this model. Check its name, and the base URL if you set one",
    "credit": "says that the account is out of credit or quota. Top it up",
    **dict.fromkeys(
        REFUSALS,
        "refuses even the plainest request, so no agent is at fault. "
        "Check {key}, the account, and that your region is served",
    ),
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
        spec: RunSpec,
        models: dict[ModelRole, Model],
        services: Services,
        notices: Notices,
    ) -> None:
        """Until `connect` is called, only the record answers."""
        self.record, self.spec, self.models = record, spec, models
        self.services, self.notices = services, notices
        self.spent = record.spent()
        self.budget = Budget(spec.budget, spec.token_budget, record.unconfirmed())
        self.budget.spend(Amount(self.spent.cost or 0, self.spent.tokens))
        self.sizes = {role: CallSizes(model) for role, model in models.items()}
        self.waiting_because: str | None = None  # for the progress display
        self.recorded_for: set[int] = set()  # generations with new calls. Its reader clears it.
        self._providers: dict[ModelRole, Provider] = {}
        self._servers: dict[tuple[str, int], LocalServer] = {}
        self._throttles: dict[str, Throttle] = {}
        self._flights: dict[object, _Flight] = {}
        self._health = {model.name: Health() for model in models.values()}

    def connect(self, say: Callable[[str], None]) -> None:
        self.services.load_secrets()
        timeout = self.spec.call_timeout
        for role, model in self.models.items():
            assert model.price or not self.spec.budget, "a budget needs every model's price"
            server = self._local_server(model, say) if model.is_local else None
            self._throttles.setdefault(model.name, Throttle(server.slots if server else 4096))
            if model.embeds:
                self._providers[role] = EmbeddingProvider(model, timeout, server)
            else:
                self._providers[role] = ChatProvider(model, timeout, server, self.notices)

    async def close(self, grace: float = 0) -> None:
        """Calls in flight are paid for already, so they get `grace` seconds to be recorded."""
        tasks = [flight.task for flight in self._flights.values()]
        if tasks and grace:
            await asyncio.wait(tasks, timeout=grace)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for server in self._servers.values():
            server.stop()

    async def answer(self, model: Model, call: Call, *, shared: bool) -> tuple[Reply, bool]:
        """Return the reply, and whether it came from the record.

        A `shared` call takes any generation's reply to the same request on the same task. So an
        edit that leaves the task agent's requests alone costs nothing, and cannot win by luck.
        """
        own = self.record.find(call)
        reply = own or (self.record.find(call, in_any_generation=True) if shared else None)
        recorded = reply is not None
        if not reply:
            if not self._providers:
                raise NotRecorded
            key = call.digest if shared else (call.digest, call.generation)
            if key not in self._flights:
                self._flights[key] = _Flight(asyncio.create_task(self._send(model, call, key)))
                self._flights[key].task.add_done_callback(lambda _: self._land(key, call))
            reply = await self._flights[key].wait()
        if "message" in (body := reply.body):
            self.sizes[model.role].learn(call, body["prompt_tokens"], body["reply_tokens"])
        # Each generation has its own conversations. Vectors are large, and kept just once.
        if shared and not own and not model.embeds and not self.record.find(call):
            self.record.settle(self.record.open(call, 0, 0, paid=False), reply)
            self.recorded_for.add(call.generation)
        return reply, recorded

    def is_cold(self, model: Model) -> bool:
        """Its first calls also wait for litellm to load a client, and for a connection."""
        return not self._health[model.name].has_answered

    def calls_at_once(self, role: ModelRole) -> int:
        return int(self._throttles[self.models[role].name].allowed)

    def _local_server(self, model: Model, say: Callable[[str], None]) -> LocalServer:
        if (place := (model.name, model.context)) not in self._servers:
            name = model.name.removeprefix(LOCAL)
            self._servers[place] = LocalServer(name, model.context, say, embeds=model.embeds)
        return self._servers[place]

    def _land(self, key: object, call: Call) -> None:
        self.recorded_for.add(call.generation)
        task = self._flights.pop(key).task
        if not task.cancelled():
            task.exception()  # Whoever was waiting for it has seen it.

    async def _send(self, model: Model, call: Call, key: object) -> Reply:
        try:
            return await self._send_until_answered(model, call, key)
        except Refusal as refusal:
            # Only now is it recorded, so a resumed run never meets an account's old fault.
            reply = Reply(0, 0.0, 0.0, refusal.status, refusal.body())
            self.record.settle(self.record.open(call, 0, 0, paid=False), reply)
            return reply
        finally:
            self.waiting_because = None

    async def _send_until_answered(self, model: Model, call: Call, key: object) -> Reply:
        """Raises Refusal once the fault is known to be this request's alone."""
        room = self.sizes[model.role].reply_room(call.request.get("max_tokens", 0))
        probe = partial(self._probe, model, call, key)
        attempt, suspected, began = 0, None, time.monotonic()
        while not isinstance(outcome := await self._attempt(model, call, key, room), Reply):
            if isinstance(outcome, ReplyRoom):
                room = outcome
                continue
            attempt += 1
            if outcome.is_certain or outcome.kind == suspected:
                raise _refusal_of_one_request(model, outcome)
            if self._may_concern_one_request(model, outcome, attempt, began):
                general = await self._health[model.name].check(probe)
                if outcome.kind in NEVER_SENT_AGAIN and not (general and general.kind in FINAL):
                    raise _refusal_of_one_request(model, outcome)
                if not general:  # The fault may have passed just before, so it has one more try.
                    suspected = outcome.kind
                    continue
                outcome = general
            suspected = None
            self._give_up_if_hopeless(model, outcome, attempt)
            wait = min(0.25 * 2**attempt, 60) * random.uniform(0.5, 1)
            self.waiting_because = f"retrying {model.name}: {outcome.message[:60]}"
            await asyncio.sleep(max(wait, outcome.retry_after or 0))
        return outcome

    def _may_concern_one_request(
        self, model: Model, failure: Failure, attempt: int, began: float
    ) -> bool:
        """A firewall can refuse one row's text, and a server can fail on it every time."""
        if failure.kind in (*REFUSALS, "key", "model"):
            return True
        patience = self.spec.retries + 1
        if model.role.name != "meta":  # A task is tried again later, but an edit would be lost.
            has_stalled = time.monotonic() - began > self.spec.call_timeout
            patience = min(patience, PATIENCE_IF_STALLED if has_stalled else PATIENCE)
        return failure.kind in ("down", "lost") and attempt >= patience

    async def _probe(self, model: Model, failing: Call, key: object) -> Failure | None:
        """It is paid for like any call, under a step of its own that no agent or replay reads."""
        probe = Call(failing.generation, f"{failing.step}/probe", plainest_request(model))
        length = probe.request.get("max_tokens", 0)
        outcome = await self._attempt(model, probe, key, ReplyRoom(*[length] * 3))
        return outcome if isinstance(outcome, Failure) else None

    async def _attempt(
        self, model: Model, call: Call, key: object, room: ReplyRoom
    ) -> Reply | Failure | ReplyRoom:
        """A ReplyRoom is returned if the budget cut the reply: it is what the next try needs."""
        throttle, sizes = self._throttles[model.name], self.sizes[model.role]
        async with throttle.slot():
            bound = await sizes.bound_prompt(call)
            worst = sizes.worst_case(bound.tokens, call.request)
            async with self.budget.reserve(worst, room, for_an_edit=call.serves_an_edit) as length:
                if not self._flights[key].waiters:  # Its task or its sandbox has ended.
                    raise asyncio.CancelledError
                most = worst.with_reply(length)
                cost = most.budget if model.price else None
                number = self.record.open(call, int(most.token_budget), cost)
                request = call.request | ({"max_tokens": length} if length < room.asked else {})
                seed, began = derive_seed(self.spec.seed, key), time.monotonic()
                with stopwatch() as watch:
                    outcome = await self._providers[model.role].complete(request, seed)
                seconds = watch.elapsed
                if isinstance(outcome, Failure):
                    if outcome.billed:
                        sizes.correct(bound, outcome.billed.tokens.prompt)
                    elif outcome.kind == "busy":
                        throttle.slow_down(began)
                    return self._settle_failure(number, outcome, most, seconds)
                throttle.speed_up()
                self._health[model.name].note_answer(began)
                sizes.correct(bound, outcome.tokens.prompt)
                reply = self._pay_for(outcome, seconds)
                if length < room.asked and was_cut(outcome.body):
                    # The budget must not change an answer, so no agent gets this one.
                    self.record.discard(number, reply, "The budget left too little room to reply.")
                    return ReplyRoom(room.asked, room.asked, least=min(room.asked, 2 * length))
                self.record.settle(number, reply)
                return reply

    def _settle_failure(
        self, number: int, failure: Failure, most: Amount, seconds: float
    ) -> Failure:
        if failure.billed:
            reason = f"The reply could not be used: {failure.message}"
            self.record.discard(number, self._pay_for(failure.billed, seconds), reason)
        elif failure.kind == "lost":
            self.budget.spend(most)
        else:
            self.record.cancel(number)
        return failure

    def _pay_for(self, answer: Answer, seconds: float) -> Reply:
        tokens = answer.tokens.prompt + answer.tokens.reply
        self.budget.spend(Amount(answer.cost or 0, tokens))
        self.spent = self.spent.plus(Usage(1, tokens, answer.cost))
        return Reply(tokens, answer.cost, seconds, 200, answer.body)

    def _give_up_if_hopeless(self, model: Model, failure: Failure, attempt: int) -> None:
        """A model that has never answered is set up wrongly. One that has is having an outage."""
        worked = self._health[model.name].has_answered
        if model.embeds and not worked and failure.kind in REFUSALS:
            # Many servers make no embeddings, and a child that tries them must not stop the run.
            raise _unserved(f"{model.name} refuses every request: {failure.message} {ADVICE}")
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
        if attempt > self.spec.retries or (failure.retry_after or 0) > LONGEST_WAIT:
            raise Outage(f"{model.name} is down, after {attempt} attempts: {failure.message}")


def _refusal_of_one_request(model: Model, failure: Failure) -> Refusal:
    if failure.kind in REFUSALS:
        return Refusal(REFUSALS[failure.kind], failure.message)
    return _unserved(f"{model.name} fails on this request, and answers others: {failure.message}")


def _unserved(message: str) -> Refusal:
    return Refusal(UNSERVED, message, 424)  # No SDK tries again after this status.
