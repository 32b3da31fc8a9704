"""Run an evolved agent under Harbor, which needs Python 3.12 and the `harbor` package.

    harbor run -p TASKS -m MODEL --agent regraft.harbor:EvolvedAgent --ak folder=EXPORTED

The agent's code stays in regraft's sandbox, behind its gateway. Only its shell commands reach
Harbor's environment.
"""

import json
import math
import shlex
from pathlib import Path
from typing import Any

from harbor.agents.base import BaseAgent

from regraft import __version__
from regraft.domains.harbor.terminal import shell_handler, snapshot
from regraft.domains.loader import TaskSet
from regraft.errors import InputError
from regraft.gateway.roles import TASK
from regraft.progress import Progress
from regraft.results.traces import trajectory
from regraft.runtime.parts import temporary_runtime
from regraft.sandbox.shell import Ran, wrapped
from regraft.settings import load_settings
from regraft.settings.spec import RunSpec
from regraft.workspace.seed import read_repository


class EvolvedAgent(BaseAgent):  # type: ignore[misc]
    def __init__(self, *args: Any, folder: str, config: str | None = None, **kwargs: Any) -> None:
        """`folder` is an export, and `config` a file as for `regraft run --config`."""
        super().__init__(*args, **kwargs)
        settings = load_settings(Path(config) if config else None, {"model": self.model_name})
        self.spec = RunSpec.of(settings)
        self.tree = read_repository(Path(folder), self.logger.info)
        if "task_agent.py" not in self.tree:
            raise InputError(f"{folder} has no task_agent.py, which is what this adapter runs.")

    @staticmethod
    def name() -> str:
        return "regraft"

    def version(self) -> str:
        return __version__

    async def setup(self, environment: Any) -> None:
        """Nothing is installed in the environment."""

    async def run(self, instruction: str, environment: Any, context: Any) -> None:
        async def run_there(command: str, timeout: float) -> Ran:
            done = await environment.exec(shlex.join(wrapped(command, timeout)))
            return Ran(done.return_code, done.stdout or "")

        inputs = {
            "id": "task",
            "input": instruction,
            "environment": await snapshot(run_there, None),
        }
        shell = shell_handler(run_there, self.spec.task_tool_calls)
        with temporary_runtime(self.spec, TaskSet(), [TASK], self.logs_dir, Progress()) as runtime:
            try:
                async with runtime.evaluator.open(self.tree, [], "test") as evaluation:
                    no_limit = math.inf  # Harbor keeps the time.
                    outcome, _ = await evaluation.solve("task", inputs, shell, no_limit)
                context.metadata = {"answer": outcome.value, "error": outcome.error}
            finally:
                await runtime.close()
                self._report(runtime.gateway.record.exchanges(0, "task"), context)

    def _report(self, exchanges: list[Any], context: Any) -> None:
        if exchanges:
            recorded = trajectory(self.logs_dir.parent.name, exchanges)
            self.logs_dir.mkdir(parents=True, exist_ok=True)
            (self.logs_dir / "trajectory.json").write_text(json.dumps(recorded, indent=2))
            totals = recorded["final_metrics"]
            context.n_input_tokens = totals["total_prompt_tokens"]
            context.n_output_tokens = totals["total_completion_tokens"]
            context.cost_usd = totals["total_cost_usd"]
