"""Run an agent's build step, once for each tree. What it makes is in no patch."""

import asyncio
import json
from collections import OrderedDict, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from regraft.evaluation.domain import EvaluationSettings
from regraft.evaluation.setup import Setup
from regraft.files.tree import File, Tree, beneath
from regraft.gateway.gateway import Gateway
from regraft.gateway.step import Step
from regraft.sandbox.pool import FATAL, SandboxLauncher
from regraft.sandbox.session import Job
from regraft.workspace.edits import collect_edit
from regraft.workspace.project import build_command
from regraft.workspace.rules import KeepEverything, matches

ALLOWANCE = 50  # times the model calls and tokens that one task may use
FOLDS = 5
KEPT = 8  # built trees

_Key = frozenset[tuple[str, File]]


class Built(NamedTuple):
    tree: Tree
    error: str | None = None


class Builder:
    def __init__(
        self,
        gateway: Gateway,
        launcher: SandboxLauncher,
        settings: EvaluationSettings,
        setup: Setup,
    ) -> None:
        self.setup = setup
        self.gateway, self.launcher, self.settings = gateway, launcher, settings
        self._built: OrderedDict[_Key, Built] = OrderedDict()
        self._building: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def build(self, tree: Tree, generation: int) -> Built:
        """Return the tree as its tasks find it: set up, built, and with `writable` emptied."""
        installed = await self.setup.files()
        built = await self._once(tree, installed, generation)
        own = {p: f for p, f in built.tree.items() if not matches(p, self.settings.writable)}
        return Built(beneath(own, installed), built.error)

    async def _once(self, tree: Tree, installed: Tree, generation: int) -> Built:
        if not (command := build_command(tree, self.settings.build)):
            return Built(tree)
        key = frozenset(tree.items())
        async with self._building[hash(key)]:
            if key not in self._built:
                built = await self.launcher.unless_fatal(
                    lambda: self._run(command, tree, installed, generation)
                )
                self._built[key] = built or Built(tree, f"`{command}` {FATAL}")
                if len(self._built) > KEPT:
                    self._built.popitem(last=False)
            self._built.move_to_end(key)
            return self._built[key]

    async def _run(self, command: str, tree: Tree, installed: Tree, generation: int) -> Built:
        settings = self.settings
        tool_calls = settings.task_tool_calls
        step = Step(
            self.gateway, "task", generation, "build", tool_calls, shared=True, allowance=ALLOWANCE
        )
        job = Job(
            "command",
            {"line": command},
            settings.build_timeout,
            env=step.environment(),
            handlers={"OPENAI_API_KEY": step.handle},
            clock=step.clock,
        )
        async with self.launcher.session(beneath(tree, installed), writable=True) as session:
            if not (error := (await session.run(job)).error):
                files, rules = (session.list_files, session.read_files), KeepEverything(tree)
                made, error, _ = await collect_edit(*files, tree, rules, settings.limits, installed)
                # An included node_modules is never listed, and must not be lost for that.
                tree = beneath(made, {p: f for p, f in tree.items() if "node_modules/" in p})
        return Built(tree, error and f"its build, `{command}`, fails: {error}")


def fold_of(position: int, rows: int) -> range:
    """Return the training rows that a build must not see, for this one to test it fairly."""
    size = -(-rows // FOLDS)
    start = position - position % size
    return range(start, min(start + size, rows))


def without_training_rows(tree: Tree, keys: Collection[str]) -> Tree:
    kept = dict(tree)
    for path, file in tree.items():
        if matches(path, ["domains/*/train.jsonl"]):
            lines = file.data.splitlines(keepends=True)
            kept[path] = File(b"".join(row for row in lines if json.loads(row)["id"] not in keys))
    return kept
