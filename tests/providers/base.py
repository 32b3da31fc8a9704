"""What every provider does: check a request, ask the script, cut the reply and bill it."""

import abc
import base64
import json
import math
import random
import threading
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from tests.providers.prompt import (
    BYTES_PER_TOKEN,
    CacheUse,
    Model,
    Prompt,
    automatic_cache_use,
    count_tokens,
    digest,
    marked_cache_use,
)
from tests.providers.streams import events_of, on_the_wire
from tests.scripted import Json, Raw, ToolCall


@dataclass
class Turn:
    """A turn is what the scripted model wants to say. A refusal replaces its text and calls."""

    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    thinking: int = 0  # A model that is not thinking ignores these hidden tokens.
    refusal: str | None = None
    ending: str | None = None  # the finish reason, in the provider's words, if not the usual one
    is_dropped: bool = False  # whether its stream ends halfway


@dataclass
class Conversation:
    """A script receives the request in this form, whichever provider it was sent to."""

    model: str
    system: str
    turns: list[tuple[str, str]]
    tools: list[str]
    request: Json


Script = Callable[[Conversation], Turn | Raw]


@dataclass
class Charge:
    """A charge is one line of the bill. Its prompt tokens include the cached and the written."""

    model: str
    prompt_tokens: int
    cached_tokens: int
    written_tokens: int
    reply_tokens: int
    dollars: float
    cut: bool


@dataclass
class Call:
    """A tool call's arguments appear both as JSON text and as an object, each cut its own way."""

    name: str
    text: str
    arguments: Json


@dataclass
class Reply:
    """A reply is as much of a turn as fits in the request's limit."""

    thinking: int
    text: str
    calls: list[Call]
    refused: bool
    tokens: int
    cut: bool
    ending: str | None


class Rejection(Exception):
    """The request breaks one of the provider's rules."""

    def __init__(
        self, message: str, status: int = 400, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(message)
        self.message, self.status, self.code, self.param = message, status, code, param


class Provider(abc.ABC):
    """A provider keeps the records that tests read. Subclasses supply the protocol."""

    key = "sk-test-KEYMARKER-provider-0123456789"

    def __init__(self, script: Script) -> None:
        self.script = script
        self.url = ""
        self.requests: list[Json] = []
        self.rejections: list[str] = []
        self.charges: list[Charge] = []
        self.closed_because: str | None = None  # With this, every request gets a 400.
        self.reasoning_lost = 0
        self.strict_tools: set[str] = set()
        self._cache: set[str] = set()
        self._reasoned_calls: set[str] = set()
        self._lock = threading.RLock()  # It is held for everything except the script.

    @property
    def mistakes(self) -> list[str]:
        """These rejections could be avoided. Behind a proxy, OpenAI has to name its route once."""
        rejections = list(self.rejections)
        named = [each for each in rejections if "use /v1/responses" in each]
        return [each for each in rejections if each not in named] + named[1:]

    @property
    def bill(self) -> float:
        with self._lock:
            return math.fsum(charge.dollars for charge in self.charges)

    @property
    @abc.abstractmethod
    def environment(self) -> dict[str, str]:
        """These environment variables point litellm at the server."""

    @abc.abstractmethod
    def read(self, path: str, request: Json) -> Prompt | Raw:
        """Check a request and return its prompt, or the whole reply if it needs no script."""

    @abc.abstractmethod
    def write(self, prompt: Prompt, replies: list[Reply], charge: Charge, use: CacheUse) -> Json:
        """Return the body of a successful reply."""

    @abc.abstractmethod
    def error_body(self, rejection: Rejection) -> Json:
        """Return the body of an error."""

    def answer(self, request: Json) -> Raw:
        """Handle one HTTP request."""
        with self._lock:
            try:
                prompt = self._accept(request)
            except Rejection as rejection:
                self.rejections.append(rejection.message)
                return Raw(rejection.status, self.error_body(rejection))
            if isinstance(prompt, Raw):
                return prompt
            self.reasoning_lost += prompt.reasoning_lost
            # Requests in flight together cannot read each other's cache entries.
            cache_use = automatic_cache_use if prompt.automatic_cache else marked_cache_use
            use = cache_use(prompt, self._cache)
        conversation = Conversation(
            model=prompt.name,
            system="\n".join(prompt.system),
            turns=prompt.turns,
            tools=prompt.tools,
            request=request,
        )
        replies = []
        for _ in range(prompt.choices):
            turn = self.script(conversation)
            if isinstance(turn, Raw):
                return turn
            replies.append(_fit(turn, prompt))
        with self._lock:
            self._cache.update(use.entries)
            charge = self._charge(prompt, replies, use)
            body = self.write(prompt, replies, charge, use)
        if not self.is_streamed(request):
            return Raw(200, body)
        events = events_of(request, body)
        return on_the_wire(events[: len(events) // 2] if turn.is_dropped else events)

    def is_streamed(self, request: Json) -> bool:
        return bool(request.get("stream"))

    def _accept(self, request: Json) -> Prompt | Raw:
        if self.closed_because:
            raise Rejection(self.closed_because)
        try:
            return self.read(urlsplit(request["path"]).path, request)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise Rejection(f"The request is malformed: {error!r}") from error

    def _charge(self, prompt: Prompt, replies: list[Reply], use: CacheUse) -> Charge:
        price, tier = prompt.model.price, prompt.model.tier
        if tier and prompt.tokens > tier[0]:
            price = tier[1]
        reply_tokens = sum(reply.tokens for reply in replies)
        millionths = (
            (prompt.tokens - use.read - use.written) * price.input
            + use.read * price.read
            + (use.written - use.written_long) * price.write
            + use.written_long * price.long_write
            + reply_tokens * price.output
        )
        charge = Charge(
            model=prompt.name,
            prompt_tokens=prompt.tokens,
            cached_tokens=use.read,
            written_tokens=use.written,
            reply_tokens=reply_tokens,
            dollars=millionths / 1e6,
            cut=any(reply.cut for reply in replies),
        )
        self.charges.append(charge)
        return charge

    def _charge_embedding(self, name: str, model: Model, request: Json, texts: list[str]) -> int:
        """Bill the texts and return their number of tokens."""
        prompt = Prompt(name, model, request, limit=0, thinks=False)
        for text in texts:
            prompt.add_text("user", text)
        return self._charge(prompt, [], CacheUse()).prompt_tokens


def _fit(turn: Turn, prompt: Prompt) -> Reply:
    """Spend the limit on thinking, then on text, then on each tool call."""
    thinking = turn.thinking if prompt.thinks else 0
    refused = turn.refusal is not None
    text = turn.text if turn.refusal is None else turn.refusal
    left = prompt.limit - thinking
    text, left = _prefix(text, left), left - count_tokens(text)
    calls = []
    for name, arguments in [] if refused else turn.calls:
        whole = arguments if isinstance(arguments, str) else json.dumps(arguments)
        items = list(_as_object(whole).items())
        if count_tokens(whole) > left:
            items = items[:-1]
        if left > 0:
            calls.append(Call(name, _prefix(whole, left), dict(items)))
        left -= count_tokens(whole)
    return Reply(
        thinking=min(thinking, prompt.limit),
        text=text,
        calls=calls,
        refused=refused,
        tokens=prompt.limit - max(left, 0),
        cut=left < 0,
        ending=turn.ending,
    )


def _prefix(text: str, tokens: int) -> str:
    return text.encode(errors="replace")[: max(tokens, 0) * BYTES_PER_TOKEN].decode(errors="ignore")


def _as_object(text: str) -> Json:
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def unknown_field(request: Json, known: Collection[str]) -> str | None:
    """Return the first field of a request's body that is not known, if there is one."""
    return next((k for k in request if k not in known and k not in ("path", "headers")), None)


def as_parts(content: Any, kind: str = "text") -> list[Json]:
    """Return a message's content as a list of parts, even if it was sent as a string."""
    return [{"type": kind, "text": content}] if isinstance(content, str) else list(content or [])


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:24]


def sign(payload: str, context: str = "") -> str:
    """Return an opaque signature that holds the payload and is valid only in this context."""
    return base64.b64encode(f"{payload}.{digest(payload, context)}".encode()).decode()


def verify(signature: str, context: str = "") -> str | None:
    """Return the payload of a signature, or None if the signature is not valid."""
    try:
        payload = base64.b64decode(signature).decode().rpartition(".")[0]
    except ValueError:
        return None
    return payload if sign(payload, context) == signature else None


def embedding(text: str, dimensions: int) -> list[float]:
    """Return a unit vector that depends only on the text."""
    generator = random.Random(digest(text))
    vector = [generator.gauss(0, 1) for _ in range(dimensions)]
    length = math.hypot(*vector)
    return [value / length for value in vector]
