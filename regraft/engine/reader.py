"""Whoever reads a diff for a run: a fresh session of the coding tool, or the reviewer's model."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from regraft.editors import transcripts
from regraft.editors.programs import Job
from regraft.editors.tool import CodingTool
from regraft.files.tree import Tree
from regraft.gateway.gateway import Gateway
from regraft.gateway.record import Exchange
from regraft.gateway.request import Refusal
from regraft.gateway.roles import REVIEWER
from regraft.gateway.step import Step
from regraft.records import Json
from regraft.records.review import REVIEW
from regraft.review.reviewer import LONGEST_REPLY, without_orders


@dataclass
class Reader:
    gateway: Gateway
    tool: CodingTool | None
    secret: Sequence[str]  # the paths of a suite's held-out cases

    @property
    def name(self) -> str | None:
        """Return None if the run has no reader."""
        if self.tool:
            return f"a fresh session of {self.tool.program.title}"
        return model.name if (model := self.gateway.models.get(REVIEWER)) else None

    async def ask(
        self, generation: int, step: str, job: Job, messages: list[Json], tree: Tree
    ) -> list[Exchange]:
        """Return what was recorded, a refusal included. Only a tool is given the `tree`."""
        record = self.gateway.record
        if self.tool:
            prompt = "\n\n".join(message["content"] for message in messages)
            files = without_orders(tree, self.secret)
            return await transcripts.ask(self.tool, record, generation, step, job, prompt, files)
        asking = Step(self.gateway, REVIEW, generation, step, tool_calls_left=0)
        request = {"model": self.name, "messages": messages, "max_tokens": LONGEST_REPLY}
        with contextlib.suppress(Refusal):
            await asking.complete(request, may_be_cut=True)
        return asking.exchanges()
