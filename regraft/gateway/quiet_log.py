"""litellm's per-call log, less the work that nobody here reads, which is a quarter of its time."""

import json
import uuid
from datetime import datetime
from functools import cache
from typing import Any

from regraft.records import Json


def quiet_log(request: Json, call_type: str, *, with_cost: bool) -> Any:
    """For `litellm_logging_obj`.

    Its `sent` says whether the request may have left, and `received()` gives the provider's own
    JSON, which is the only place to find the usage of a reply that litellm cannot read.
    """
    log = _quiet_class()(
        model=request["model"],
        messages=request.get("messages", []),
        stream=False,
        call_type=call_type,
        start_time=datetime.now(),
        litellm_call_id=str(uuid.uuid4()),
        function_id="",
    )
    log.with_cost = with_cost
    return log


@cache
def _quiet_class() -> Any:
    from litellm.litellm_core_utils.litellm_logging import Logging

    class QuietLog(Logging):
        sent, with_cost = False, True
        original: object = None

        def pre_call(self, *args: Any, **kwargs: Any) -> None:
            self.sent = True
            super().pre_call(*args, **kwargs)

        def post_call(self, original_response: Any, *args: Any, **kwargs: Any) -> None:
            if isinstance(original_response, str | dict):
                self.original = original_response
            super().post_call(original_response, *args, **kwargs)  # type: ignore[no-untyped-call]

        def received(self) -> Json:
            try:
                reply = json.loads(text) if isinstance(text := self.original, str) else text
            except (ValueError, RecursionError):
                return {}
            return reply if isinstance(reply, dict) else {}

        async def async_success_handler(self, *args: Any, **kwargs: Any) -> None:
            pass

        def response_cost_calculator(self, *args: Any, **kwargs: Any) -> float | None:
            return super().response_cost_calculator(*args, **kwargs) if self.with_cost else None

    return QuietLog
