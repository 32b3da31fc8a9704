"""litellm's per-call log, less the work that nobody here reads, which is a quarter of its time."""

import uuid
from datetime import datetime
from functools import cache
from typing import Any


def quiet_log(request: dict[str, Any], *, with_cost: bool) -> Any:
    """For `litellm_logging_obj`. Its `sent` says whether the request may have left."""
    log = _quiet_class()(
        model=request["model"],
        messages=request["messages"],
        stream=False,
        call_type="acompletion",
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

        def pre_call(self, *args: Any, **kwargs: Any) -> None:
            self.sent = True
            super().pre_call(*args, **kwargs)

        async def async_success_handler(self, *args: Any, **kwargs: Any) -> None:
            pass

        def response_cost_calculator(self, *args: Any, **kwargs: Any) -> float | None:
            return super().response_cost_calculator(*args, **kwargs) if self.with_cost else None

    return QuietLog
