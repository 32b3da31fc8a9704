"""One call through litellm, with what its log tells: whether it left, and the provider's reply."""

import json
import uuid
from datetime import datetime
from typing import Any, Literal

from regraft.gateway.catalogue import load_litellm
from regraft.records import Json


class TracedCall:
    def __init__(self) -> None:
        self.sent = False  # whether the request may have left
        self._original: object = None

    async def make(
        self, function: Literal["acompletion", "aembedding"], arguments: Json, *, is_priced: bool
    ) -> Any:
        """A third of litellm's time goes to reports that nobody reads, and to seeking a price."""
        litellm = load_litellm()
        log, arguments = litellm.utils.function_setup(
            function,
            litellm.utils.Rules(),
            datetime.now(),
            **arguments,
            litellm_call_id=str(uuid.uuid4()),
        )
        before, after = log.pre_call, log.post_call

        def pre_call(*args: Any, **kwargs: Any) -> None:
            self.sent = True
            before(*args, **kwargs)

        def post_call(original_response: object, *args: Any, **kwargs: Any) -> None:
            if isinstance(original_response, str | dict):
                self._original = original_response
            after(original_response, *args, **kwargs)

        log.pre_call, log.post_call, log.async_success_handler = pre_call, post_call, _no_report
        if not is_priced:
            log.response_cost_calculator = lambda *_, **__: None
        return await getattr(litellm, function)(**arguments, litellm_logging_obj=log)

    def received(self) -> Json:
        """Return the provider's JSON, which has the usage even if litellm cannot read the reply."""
        try:
            reply = json.loads(text) if isinstance(text := self._original, str) else text
        except (ValueError, RecursionError):
            return {}
        return reply if isinstance(reply, dict) else {}


async def _no_report(*_: object, **__: object) -> None:
    pass
