"""The routes by which a meta agent tries its edit on training rows, on an allowance of its own."""

import asyncio
from collections.abc import Awaitable, Callable

from regraft.errors import InputError
from regraft.gateway.request import Refusal, json_response, parse_json
from regraft.gateway.step import Step
from regraft.progress.formatting import counted
from regraft.proposers.trying import RowChoice, Trial
from regraft.records import Json
from regraft.sandbox.pool import SandboxPool
from regraft.settings.schema import validated
from regraft.workspace.edits import Edit

ALLOWANCE = 5  # times what one task may use, for an agent that is run in the editor's sandbox


class Trials:
    """POST /v1/try runs the edit as it stands, as an evaluation would.

    An editor may also run the agent in its own sandbox, as released meta agents do. For that
    there are the task model, and POST /v1/score. Neither route knows any but training rows.
    """

    def __init__(
        self, trial: Trial, pool: SandboxPool, edit: Step, collect: Callable[[], Awaitable[Edit]]
    ) -> None:
        evaluator = trial.evaluator
        self.step = Step(
            evaluator.gateway,
            "task",
            edit.generation,
            "trial",
            evaluator.settings.task_tool_calls,
            edit.clock,
            allowance=ALLOWANCE,
        )
        self._trial, self._collect, self._one_at_a_time = trial, collect, asyncio.Lock()
        self._domains, self._rows = evaluator.domains, {row.key: row for row in trial.rows}
        self._rows_left = evaluator.gateway.settings.trial_allowance
        self._scores_left = self.step.calls_left
        self._scoring = evaluator.scoring(pool, edit.generation, "trial", self._scores_left)

    async def handle(self, path: str, body: bytes) -> tuple[int, str, bytes]:
        if not (route := {"/v1/try": self._try, "/v1/score": self._score}.get(path)):
            return await self.step.handle(path, body)
        try:
            return json_response(await route(parse_json(body)))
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

    async def _score(self, asked: Json) -> Json:
        if not (row := self._rows.get(str(asked.get("id")))):
            raise Refusal("unknown_row", "There is no training row with that id.", 404)
        self._scores_left -= 1
        if self._scores_left < 0:
            raise Refusal("step_limit", "The allowance for trials is used up.", 403)
        with self.step.clock.paused():
            prediction = str(asked.get("prediction"))
            grade = await self._domains[row.domain].grade(row, prediction, self._scoring)
        if not grade:
            raise Refusal("not_scorable", "These tasks are scored in their own environment only.")
        if grade.score is None:
            raise Refusal("not_scorable", str(grade.feedback))
        return {"score": grade.score, "feedback": grade.feedback}
