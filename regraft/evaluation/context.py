"""What a domain may use to score one attempt: the judge, and sandboxes that no agent is in."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from regraft.domains.base import CommandAgent, EvaluationSettings, RunsCommands
from regraft.files.tree import Tree
from regraft.gateway.gateway import Gateway
from regraft.gateway.step import Step
from regraft.gateway.transcript import conversation
from regraft.records import Json
from regraft.sandbox.image_shell import Guest
from regraft.sandbox.pool import SandboxPool
from regraft.sandbox.session import Handler, Job, Outcome, Session
from regraft.settings.spec import Limits


class AttemptScoring:
    """The `ScoringContext` of one attempt, whose judge's calls are recorded under its step."""

    def __init__(
        self,
        gateway: Gateway,
        pool: SandboxPool,
        settings: EvaluationSettings,
        generation: int,
        step: str,
        allowance: int,
        say: Callable[[str], None],
    ) -> None:
        self.settings, self.owner = settings, pool.launcher.owner
        self._gateway, self._pool, self._allowance = gateway, pool, allowance
        self._generation, self._step = generation, f"judge/{step}"
        self.command_agent: CommandAgent | None = None
        self.commands: RunsCommands | None = None
        self._say = say
        self._judge: Step | None = None

    async def ask_judge(self, request: Json) -> str:
        self._judge = self._judge or Step(
            self._gateway,
            "judge",
            self._generation,
            self._step,
            tool_calls_left=0,
            shared=True,
            allowance=self._allowance,
        )
        reply = await self._judge.complete({**request, "model": self._judge.model.name})
        said = str(reply["message"]["content"] or "").rpartition("</think>")[2]
        # In a reply that was cut, what looks like a score may be the start of another.
        return "" if self._judge.last_cut and not said.rstrip().endswith("}") else said

    async def run_apart(
        self,
        sandbox_name: str,
        source: str,
        function: str,
        arguments: list[Any],
        timeout: float,
        handler: Handler | None = None,
        files: Tree | None = None,
    ) -> Outcome:
        script = {"source": source, "function": function, "arguments": arguments}
        handlers = {"OPENAI_API_KEY": handler} if handler else {}
        return await self._pool.run(
            sandbox_name, files or {}, lambda: Job("script", script, timeout, handlers=handlers)
        )

    def trace(self) -> list[Json]:
        step = self._step.removeprefix("judge/")
        return conversation(self._gateway.record.exchanges(self._generation, step))

    def task_sandbox(
        self, folders: tuple[str, ...], limits: Limits, given: Tree
    ) -> AbstractAsyncContextManager[Session]:
        return self._pool.launcher.empty_session(folders, limits, given)

    def guest_with(self, given: Tree) -> Guest:
        launcher = self._pool.launcher
        return Guest(given | launcher.given, launcher.sandbox.installed(), self._say)
