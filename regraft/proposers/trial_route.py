"""The route by which a meta agent tries its edit on training rows, on an allowance of its own."""

import asyncio
from collections.abc import Awaitable, Callable

from regraft.errors import InputError
from regraft.execution.clock import Clock
from regraft.gateway.request import Refusal, json_response, parse_json
from regraft.progress.figures import counted
from regraft.proposers.trial import RowChoice, Trial
from regraft.records import Json
from regraft.settings.schema import validated
from regraft.workspace.edits import Edit


class TrialRoute:
    """POST /v1/try runs the edit as it stands, as an evaluation would, on training rows alone."""

    def __init__(
        self, trial: Trial, allowance: int, clock: Clock, collect: Callable[[], Awaitable[Edit]]
    ) -> None:
        """The `clock` is the editor's, which stops meanwhile."""
        self._trial, self._rows_left, self._clock, self._collect = trial, allowance, clock, collect
        self._one_at_a_time = asyncio.Lock()

    async def handle(self, path: str, body: bytes) -> tuple[int, str, bytes]:
        try:
            if path != "/v1/try":
                raise Refusal("unknown_route", "The key for trials serves only /v1/try.", 404)
            with self._clock.paused():
                return json_response(await self._try(parse_json(body)))
        except Refusal as refusal:
            return refusal.response()

    async def _try(self, asked: Json) -> Json:
        async with self._one_at_a_time:
            try:
                wanted = self._trial.choose(validated(RowChoice, asked, "the request"))
            except InputError as error:
                raise Refusal("invalid_request", str(error)) from None
            if not (positions := wanted[: self._rows_left]):
                raise Refusal("step_limit", "The allowance for trials is used up.", 403)
            if (edit := await self._collect()).problem:
                raise Refusal("invalid_request", f"This edit would be discarded: {edit.problem}.")
            self._rows_left -= len(positions)
            report = await self._trial.run(edit.tree, positions)
        return {"report": f"{report}\nYou can try {counted(self._rows_left, self._trial.unit)}."}
