"""What litellm's callbacks tell of a call: whether it left, and the provider's own reply."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from regraft.gateway.catalogue import load_litellm
from regraft.records import Json


@dataclass
class CallTrace:
    call_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    sent: bool = False  # whether the request may have left
    original: object = None

    def received(self) -> Json:
        """Return the provider's JSON, which has the usage even if litellm cannot read the reply."""
        try:
            reply = json.loads(text) if isinstance(text := self.original, str) else text
        except (ValueError, RecursionError):
            return {}
        return reply if isinstance(reply, dict) else {}


@contextmanager
def tracing() -> Iterator[CallTrace]:
    """Pass the trace's `call_id` to litellm as `litellm_call_id`."""
    trace, traces = CallTrace(), _open_traces()
    traces[trace.call_id] = trace
    try:
        yield trace
    finally:
        del traces[trace.call_id]


@cache
def _open_traces() -> dict[str, CallTrace]:
    """The first use registers the callback that fills them in."""
    litellm = load_litellm()
    from litellm.integrations.custom_logger import CustomLogger

    traces: dict[str, CallTrace] = {}

    class Tracer(CustomLogger):
        def log_pre_api_call(self, model: Any, messages: Any, kwargs: Any) -> None:
            if trace := traces.get(kwargs.get("litellm_call_id")):
                trace.sent = True

        def log_post_api_call(
            self, kwargs: Any, response_obj: Any, start_time: Any, end_time: Any
        ) -> None:
            original = kwargs.get("original_response")
            trace = traces.get(kwargs.get("litellm_call_id"))
            if trace and isinstance(original, str | dict):
                trace.original = original

    litellm.input_callback.append(Tracer())
    return traces
