"""Run an agent's build step, once for each tree. What it makes is in no patch."""

import asyncio
import json
from collections import OrderedDict, defaultdict
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from regraft.domains.base import EvaluationSettings
from regraft.evaluation.command_files import compiled_in
from regraft.evaluation.jobs import as_step
from regraft.evaluation.setup import Setup
from regraft.files.changes import changed_paths
from regraft.files.tree import File, Tree, beneath
from regraft.gateway.gateway import Gateway
from regraft.gateway.step import Step
from regraft.guest.file_list import LINK
from regraft.guest.workspace import Ages
from regraft.progress.figures import some_of
from regraft.sandbox.pool import FATAL, SandboxLauncher
from regraft.sandbox.session import Job
from regraft.workspace.edits import collect_edit
from regraft.workspace.patterns import matches
from regraft.workspace.project import build_command
from regraft.workspace.rules import KeepEverything

ALLOWANCE = 50  # times the model calls and tokens that one task may use
FOLDS = 5
KEPT = 8  # built trees

_Key = frozenset[tuple[str, File]]


class Built(NamedTuple):
    tree: Tree
    error: str | None = None
    # What an edit changed is newer than the rest, and what each build step made is newer still.
    # A compiled file that came with the tree is older: nothing shows that it fits the sources.
    ages: Ages = Ages()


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
        return built._replace(tree=beneath(own, installed))

    async def _once(self, tree: Tree, installed: Tree, generation: int) -> Built:
        edited = self.setup.edited_in(tree)
        built = Built(tree, None, Ages(compiled_in(tree), (edited,)))
        command = build_command(tree, self.settings.build)
        inputs = [path for path in edited if path in self.setup.inputs]
        if not command and not inputs:
            return built
        key = frozenset(tree.items())
        async with self._building[hash(key)]:
            if key not in self._built:
                if inputs:
                    built = await self._set_up_again(built, inputs, installed, generation)
                if command and not built.error:
                    built = await self._run(command, built, installed, generation)
                    if built.error:
                        built = built._replace(
                            error=f"its build, `{command}`, fails: {built.error}"
                        )
                self._built[key] = built
                if len(self._built) > KEPT:
                    self._built.popitem(last=False)
            self._built.move_to_end(key)
            return self._built[key]

    async def _set_up_again(
        self, edit: Built, inputs: list[str], installed: Tree, generation: int
    ) -> Built:
        """What `setup` made of generation 0's files would otherwise be measured as this child's."""
        command = str(self.setup.command)
        ages = edit.ages._replace(older=[*edit.ages.older, *compiled_in(installed)])
        built = await self._run(command, edit._replace(ages=ages), installed, generation)
        if not built.error:
            return built
        if self.settings.build:  # The user has said what a child needs, and it is not this.
            return edit._replace(ages=ages)
        return edit._replace(
            error=f"it changes {some_of(inputs)}, which `setup` reads, and `{command}` fails when "
            "it is run again with no network. In regraft.yaml, keep downloads under `setup`, and "
            f"compile under `build`. The error: {built.error}"
        )

    async def _run(self, command: str, before: Built, installed: Tree, generation: int) -> Built:
        settings, tree = self.settings, beneath(before.tree, installed)
        links = {path for path, file in installed.items() if file.mode == LINK}
        own = {path: file for path, file in tree.items() if path not in links}

        async def attempt() -> Built:
            tool_calls = settings.task_tool_calls
            step = Step(
                self.gateway,
                "task",
                generation,
                "build",
                tool_calls,
                shared=True,
                allowance=ALLOWANCE,
            )
            job = Job("command", {"line": command, "ages": before.ages}, settings.build_timeout)
            async with self.launcher.session(tree, writable=True) as session:
                if error := (await session.run(as_step(step, job))).error:
                    return before._replace(error=error)
                files = partial(session.list_files, everything=True), session.read_files
                left = await collect_edit(*files, own, KeepEverything(own), settings.limits, links)
            made = changed_paths(own, left.tree)
            return Built(left.tree, left.problem, Ages(newer=(*before.ages.newer, made)))

        return await self.launcher.unless_fatal(attempt) or before._replace(error=f"it {FATAL}")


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
