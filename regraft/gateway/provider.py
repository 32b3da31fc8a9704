"""One attempt at one call, through litellm."""

import json
from dataclasses import replace
from typing import Any, Protocol

from regraft.gateway.arguments import chat_arguments, constrains_tools
from regraft.gateway.endings import Aborted
from regraft.gateway.failures import MALFORMED_CALL, Failure, classify, secrets
from regraft.gateway.local.server import LocalServer
from regraft.gateway.models import Model
from regraft.gateway.notices import Notices
from regraft.gateway.prices import Tokens
from regraft.gateway.prompt_cache import asks_for_an_hour
from regraft.gateway.reasoning import ThinkingSeparator
from regraft.gateway.repairs import Repair, needed_parameter_in, repairs_for
from regraft.gateway.replies import (
    Answer,
    completion_body,
    read_choice,
    refusal_in,
    reported_tokens,
)
from regraft.gateway.sizes import BYTES_PER_TOKEN, guess_tokens
from regraft.gateway.streams import awaiting_reply
from regraft.gateway.trace import TracedCall
from regraft.records import Json

MOST_REPAIRS = 256  # that are remembered for one model
EMPTY_CHOICE = {"message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}


class Provider(Protocol):
    async def complete(self, request: Json, seed: int) -> Answer | Failure: ...


def cost_of(model: Model, request: Json, tokens: Tokens, response: Any = None) -> float | None:
    """litellm's figure is preferred, since it knows of regions and of OpenRouter's own bill."""
    if not model.price:
        return None
    listed = (
        response and model.is_priced_by_litellm and response._hidden_params.get("response_cost")
    )
    if listed and response.usage.completion_tokens == tokens.reply:
        return float(listed)
    return model.price.cost(tokens, hour_long_cache=asks_for_an_hour(request))


def failure_of(error: Exception, trace: TracedCall, model: Model, request: Json) -> Failure:
    """A reply that cannot be read has been paid for all the same."""
    failure, received = classify(error, sent=trace.sent), trace.received()
    if tokens := reported_tokens(received):
        cost = cost_of(model, request, tokens)
        return replace(failure, kind="down", billed=Answer({}, tokens, cost))
    if received and "error" not in received and failure.kind == "down":
        return replace(failure, kind="lost")
    return failure


async def local_arguments(server: LocalServer) -> Json:
    await server.ensure_running()
    return {"model": "openai/local", "api_key": server.key, "api_base": f"{server.address}/v1"}


class ChatProvider:
    def __init__(
        self, model: Model, timeout: float, server: LocalServer | None, notices: Notices
    ) -> None:
        self.model, self.timeout, self.server, self.notices = model, timeout, server, notices
        self._secrets = secrets(shortest=16)
        self._thinking = ThinkingSeparator()
        self._repairs: dict[tuple[str, str], Repair] = {}  # those that have worked

    async def complete(self, request: Json, seed: int) -> Answer | Failure:
        """A refused request is not billed, so mending it and asking again is the same attempt."""
        model = self.model
        if model.is_ollama and guess_tokens(request) + request["max_tokens"] > model.context:
            # Ollama would drop the start of the prompt, and say nothing.
            return Failure(
                "overflow", f"The context holds {model.context} tokens.", is_certain=True
            )
        repairs, on_trial, last_error = dict(self._repairs), list[Repair](), ""
        tried = set(repairs)
        while True:
            arguments = await self._arguments(request, seed, list(repairs.values()))
            outcome = await self._send(request, arguments)
            if not isinstance(outcome, Failure):
                self._keep(on_trial)
                return outcome
            if outcome.kind != "request":
                return outcome
            if outcome.message == last_error:  # The last repair was not what it needed.
                del repairs[on_trial.pop().key]
            arguments = await self._arguments(request, seed, list(repairs.values()))
            found = repairs_for(arguments, outcome.message, model)
            if not (repair := next((r for r in found if r.key not in tried), None)):
                return self._explained(outcome, arguments)
            tried.add(repair.key)
            on_trial.append(repair)
            repairs[repair.key], last_error = repair, outcome.message

    def _keep(self, repairs: list[Repair]) -> None:
        for repair in repairs:
            if repair.notice:
                self.notices.add("left_out", repair.notice)
            if len(self._repairs) < MOST_REPAIRS:
                self._repairs[repair.key] = repair

    def _explained(self, failure: Failure, arguments: Json) -> Failure:
        """litellm's own refusal gives advice that only the author of a litellm call could use."""
        name = needed_parameter_in(failure.message, arguments)
        if name and "drop_params" in failure.message:
            advice = f"{self.model.name} does not support {name}. Leave it out."
            return Failure("request", advice, is_certain=True)
        return failure

    async def _arguments(self, request: Json, seed: int, repairs: list[Repair]) -> Json:
        arguments = chat_arguments(request, self.model, self.notices)
        arguments["timeout"] = self.timeout + 5
        if self.server:
            arguments = {"seed": seed} | arguments | await local_arguments(self.server)
        for repair in repairs:
            repair.apply(arguments)
        return arguments

    async def _send(self, request: Json, arguments: Json) -> Answer | Failure:
        trace, is_priced = TracedCall(), self.model.is_priced_by_litellm
        try:
            async with awaiting_reply(request["max_tokens"], self.timeout):
                response = await trace.make("acompletion", arguments, is_priced=is_priced)
            return self._answer(request, response, trace)
        except Aborted as error:
            failure = Failure("down", str(error), billed=self._bill(request, response))
        except TimeoutError:
            return Failure("lost", f"No reply within {self.timeout:g} s.")
        except Exception as error:
            failure = failure_of(error, trace, self.model, request)
        if not MALFORMED_CALL.search(failure.message):
            return failure
        # The model wrote a tool call that its own provider could not read. The provider is up,
        # so the agent gets an empty reply, and can ask the model to try again.
        tokens = failure.billed.tokens if failure.billed else Tokens(guess_tokens(request), 0)
        cost = cost_of(self.model, request, tokens)
        return Answer(completion_body([EMPTY_CHOICE], tokens), tokens, cost)

    def _answer(self, request: Json, response: Any, trace: TracedCall) -> Answer:
        constrained_by = request if constrains_tools(self.model) else None
        received = trace.received()
        choices = [
            read_choice(each, received, self._secrets, self._thinking, constrained_by)
            for each in response.choices
        ]
        if not choices:
            raise ValueError("The reply has no choices in it.")
        message = choices[0]["message"]
        if not message["content"] and (refusal := refusal_in(received)):
            message["refusal"] = refusal
        self._note_what_is_missing(request, choices)
        bill = self._bill(request, response)
        return bill._replace(body=completion_body(choices, bill.tokens))

    def _bill(self, request: Json, response: Any) -> Answer:
        """Return what a reply cost, with no body. If it does not tell, that is estimated."""
        usage = getattr(response, "usage", None)
        if tokens := reported_tokens(usage.model_dump(warnings=False) if usage else {}):
            return Answer({}, tokens, cost_of(self.model, request, tokens, response))
        written = [each.model_dump(exclude_none=True, warnings=False) for each in response.choices]
        said = min(len(json.dumps(written)) // BYTES_PER_TOKEN, request["max_tokens"])
        tokens = Tokens(guess_tokens(request), said)
        return Answer({}, tokens, cost_of(self.model, request, tokens))

    def _note_what_is_missing(self, request: Json, choices: list[Json]) -> None:
        name = self.model.name
        if len(choices) < request.get("n", 1):
            self.notices.add("left_out", f"{name} gave fewer choices than n asked for.")
        first = choices[0]
        if "logprobs" in request and first["message"]["content"] and "logprobs" not in first:
            self.notices.add("left_out", f"{name} was asked for logprobs, and gave none.")
