"""Tell a fault of one request from a fault of the account or the service, whatever its wording.

If a provider answers the plainest of requests, then what it failed on was the request.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

from regraft.gateway.failures import Failure
from regraft.gateway.models import Model
from regraft.records import Json

HELLO: Json = {"messages": [{"role": "user", "content": "Say OK."}], "max_tokens": 16}
ROOM_TO_THINK = 1024  # tokens. Some providers refuse a limit that ends within the thinking.


def plainest_request(model: Model) -> Json:
    if model.embeds:
        return {"model": model.name, "input": ["OK"]}
    room = {"max_tokens": min(ROOM_TO_THINK, model.max_tokens)} if model.thinks else {}
    return {"model": model.name, **HELLO, **room}


def is_greeting(request: Json) -> bool:
    """It gets none of the user's settings for reasoning, which its small limit would not fit."""
    return bool(request["messages"] == HELLO["messages"])


class Health:
    """What is known of whether one model is being served."""

    def __init__(self) -> None:
        self.has_answered = False
        self._as_of = -math.inf  # when the latest call that tells was sent
        self._failure: Failure | None = None
        self._one_probe = asyncio.Lock()

    def note_answer(self, sent_at: float) -> None:
        self.has_answered = True
        self._note(sent_at, None)

    async def check(self, probe: Callable[[], Awaitable[Failure | None]]) -> Failure | None:
        """Return what is wrong for every request, if anything is.

        An account can close at any moment, so only a call that is sent from now on tells. Calls
        that fail together share one probe.
        """
        asked_at = time.monotonic()
        async with self._one_probe:
            if self._as_of <= asked_at:
                sent_at = time.monotonic()
                self._note(sent_at, await probe())
            return self._failure

    def _note(self, sent_at: float, failure: Failure | None) -> None:
        if sent_at >= self._as_of:
            self._as_of, self._failure = sent_at, failure
