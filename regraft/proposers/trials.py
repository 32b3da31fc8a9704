"""Let a meta agent try the task agent on training rows, on an allowance of its own."""

from collections.abc import Sequence

from regraft.evaluation.evaluator import Evaluator
from regraft.gateway.request import Refusal, json_response, parse_json
from regraft.gateway.step import Step
from regraft.records import Row
from regraft.sandbox.pool import SandboxPool

ALLOWANCE = 5  # times what one task may use


class Trials:
    """Serves the task model, and POST /v1/score, which knows the training rows and no others."""

    def __init__(
        self, evaluator: Evaluator, pool: SandboxPool, rows: Sequence[Row], edit: Step
    ) -> None:
        self.step = Step(
            evaluator.gateway,
            "task",
            edit.generation,
            "trial",
            evaluator.settings.task_tool_calls,
            edit.clock,
            allowance=ALLOWANCE,
        )
        self._domains, self._rows = evaluator.domains, {row.key: row for row in rows}
        self._scores_left = self.step.calls_left
        self._scoring = evaluator.scoring(pool, edit.generation, "trial", self._scores_left)

    async def handle(self, path: str, body: bytes) -> tuple[int, str, bytes]:
        if path != "/v1/score":
            return await self.step.handle(path, body)
        try:
            return json_response(await self._score(body))
        except Refusal as refusal:
            return refusal.response()

    async def _score(self, body: bytes) -> dict[str, object]:
        asked = parse_json(body)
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
