"""What every studio command works with: a model to ask, and the ordinary evaluator."""

import itertools
import json
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import fmean
from string import Template
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from regraft.errors import RegraftError
from regraft.evaluation.domain import DomainSpec
from regraft.evaluation.exam import Exam, open_exam
from regraft.evaluation.lab import Lab
from regraft.evaluation.loading import TaskSet
from regraft.gateway.models import LOCAL_TASK, with_models_chosen
from regraft.gateway.request import Refusal
from regraft.gateway.step import Step
from regraft.loop import equipment
from regraft.progress import Progress
from regraft.records import Result, Row
from regraft.sandbox.session import Job
from regraft.schema import read_yaml
from regraft.settings import Settings
from regraft.studio.library import Library
from regraft.studio.specialist import Check, Specialist
from regraft.tree import File, Tree
from regraft.workspace.seed import packaged_seed

T = TypeVar("T")
Form = TypeVar("Form", bound=BaseModel)
PROMPTS = read_yaml(Path(__file__).with_name("prompts.yaml"))
ATTEMPTS = 3
SMALL_CONTEXT, SMALL_TEXT, SMALL_LIST = 8192, 280, 3
CHECKS = DomainSpec(
    name="checks",
    scorer="judge",
    rubric="The reference says what a right answer must contain. "
    "Score the share of it that the answer gets right.",
)


class Scores(NamedTuple):
    checks: list[Check]
    results: list[Result]

    @property
    def mean(self) -> float:
        return fmean(result.score for result in self.results)

    def of(self, capability: str) -> float | None:
        own = [
            r.score
            for c, r in zip(self.checks, self.results, strict=True)
            if c.capability == capability
        ]
        return fmean(own) if own else None

    def failures(self) -> str:
        """The worst few, for a critic or a reviser to read."""
        worst = sorted(zip(self.checks, self.results, strict=True), key=lambda pair: pair[1].score)
        return "\n".join(
            (
                f"- Asked: {check.input[:300]}\n  Wanted: {check.target[:200]}\n  Got: "
                f"{(result.error or result.prediction)[:300]}"
            )
            for check, result in worst[:3]
            if result.score < 1
        )


class Workbench:
    def __init__(self, lab: Lab, library: Library) -> None:
        self.lab, self.library, self.progress = lab, library, lab.progress
        self.has_small_model = lab.gateway.models["meta"].context <= SMALL_CONTEXT
        self._numbers = itertools.count()
        self._seed = {p: f for p, f in packaged_seed().items() if not p.startswith("domains/")}

    async def ask(
        self,
        form: type[Form],
        prompt: str,
        text: str,
        persona: str = "",
        temperature: float = 0,
        **fields: Any,
    ) -> Form:
        """The model's reply to one of prompts.yaml, as `form`."""
        system = f"{persona}\n\n{Template(PROMPTS[prompt]).substitute(fields)}".strip()
        schema = form.model_json_schema()
        if self.has_small_model:
            _bound(schema)
        else:
            system += f"\nReply with JSON only, to this schema: {json.dumps(schema)}"
        shape = {"type": "json_schema", "json_schema": {"name": form.__name__, "schema": schema}}
        for attempt in range(ATTEMPTS):
            reply = await self.chat(
                system, text, response_format=shape, temperature=max(temperature, 0.4 * attempt)
            )
            try:
                return form.model_validate_json(re.sub(r"^[^{]*|[^}]*$", "", reply))
            except ValidationError as error:
                fault = error.errors()[0]["msg"]
        raise RegraftError(
            f"The model gave no usable reply to the {prompt} step ({fault}). "
            "Try a stronger --model."
        )

    async def chat(self, system: str, text: str, **options: Any) -> str:
        step = Step(self.lab.gateway, "meta", next(self._numbers), "studio", 0)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        try:
            reply = await step.complete({"model": step.model.name, "messages": messages, **options})
        except Refusal as refusal:
            raise RegraftError(f"The model refused a request: {refusal}") from None
        return str(reply["message"]["content"] or "")

    async def score(self, specialist: Specialist, checks: list[Check]) -> Scores:
        """Run it on the checks in a sandbox, and have the judge mark each answer."""
        self.lab.rows["val"] = [
            Row(CHECKS.name, str(n), c.input, c.target, {}) for n, c in enumerate(checks)
        ]
        async with open_exam(self.lab, next(self._numbers), self._tree(specialist), "val") as exam:
            return Scores(checks, await exam.measure())

    async def answer(
        self, specialist: Specialist, request: str, files: Tree
    ) -> tuple[str, list[str]]:
        """Its answer, and the tools that it called on the way."""
        number = next(self._numbers)
        async with self.lab.rooms() as rooms:
            exam = Exam(rooms, number, self._tree(specialist) | files, "val")
            outcome, _ = await exam.solve("ask", {"id": "request", "input": request}, None, None)
        if outcome.error or not outcome.value:
            raise RegraftError(outcome.error or "it gave no answer")
        replies = [
            e.reply.body.get("message", {})
            for e in self.lab.gateway.record.exchanges(number, "ask")
        ]
        calls = [call["function"] for reply in replies for call in reply.get("tool_calls", [])]
        return outcome.value, [f"{call['name']} {call['arguments']}" for call in calls]

    async def use_tool(self, tool: str, argument: str, files: Tree) -> str:
        """One of the seed agent's tools, in a sandbox."""
        order = {
            "module": f"agent.tools.{tool}",
            "function": "tool_function",
            "arguments": [argument],
        }
        async with self.lab.rooms() as rooms:
            outcome = await rooms.run("tool", self._seed | files, lambda: Job("call", order, 120))
        return f"Error: {outcome.error}" if outcome.error else str(outcome.value)

    def _tree(self, specialist: Specialist) -> Tree:
        return self._seed | {"agent/config.yaml": File(specialist.as_yaml())}


def at_workbench(
    settings: Settings,
    library: Library,
    progress: Progress,
    work: Callable[[Workbench], Awaitable[T]],
) -> T:
    chosen = with_models_chosen(settings)
    if not (settings.model or settings.task_model) and chosen.task_model == LOCAL_TASK:
        chosen.task_model = chosen.meta_model  # The smaller default cannot use tools.
    with equipment.passing_lab(
        chosen, TaskSet([CHECKS]), ("meta", "task"), library.folder, progress
    ) as lab:
        return equipment.work_in(lab, lambda: work(Workbench(lab, library)))


def _bound(schema: Any) -> None:
    """A small model rambles until its reply is cut off, unless the grammar ends each part."""
    if isinstance(schema, dict):
        if schema.get("type") == "string" and "enum" not in schema:
            schema.setdefault("maxLength", SMALL_TEXT)
        if schema.get("type") == "array":
            schema.setdefault("maxItems", max(SMALL_LIST, schema.get("minItems", 0)))
        for part in schema.values():
            _bound(part)
