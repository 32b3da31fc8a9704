"""Run by test_harbor.py, with Harbor installed, in a folder that holds traces/ and winner/."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import harbor
from harbor.agents.factory import AgentFactory
from harbor.environments.base import ExecResult
from harbor.models.agent.context import AgentContext
from harbor.models.task.task import Task
from harbor.models.trajectories import Trajectory

from regraft.domains.harbor.task import HarborTask, read_task_folders

ours = [Task(folder) for folder in Path(sys.argv[1]).iterdir()]
assert [task.config.environment.network_mode.value for task in ours] == ["no-network"] * 12

shutil.copytree(Path(harbor.__file__).parent / "cli" / "template-task", "template")
Path("template/instruction.md").write_text("Do it.")
(read,) = read_task_folders(Path("template"), print)
config, theirs = HarborTask.unpack(read.id, read.hidden).config, Task("template").config
assert (config.agent.timeout_sec, config.verifier.timeout_sec) == (
    theirs.agent.timeout_sec,
    theirs.verifier.timeout_sec,
)

traces = [Trajectory.model_validate_json(path.read_text()) for path in Path("traces").iterdir()]
assert len(traces) == 4 and all(any(step.observation for step in trace.steps) for trace in traces)


class Folder:
    """In place of one of Harbor's environments, which need images from a registry."""

    async def exec(self, command):
        done = subprocess.run(command, shell=True, cwd="there", capture_output=True, text=True)
        return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.returncode)


Path("there").mkdir()
agent = AgentFactory.create_agent_from_import_path(
    "regraft.harbor:EvolvedAgent", logs_dir=Path("logs"), model_name="openai/x", folder="winner"
)
context = AgentContext()
asyncio.run(agent.setup(Folder()))
asyncio.run(agent.run("Do it.", Folder(), context))
assert context.metadata == {"answer": "Done.", "error": None} and context.n_output_tokens == 20
Trajectory.model_validate_json(Path("logs/trajectory.json").read_text())
