"""Check that a run agrees with itself, with no key, no network and no data file.

This shows consistency. It cannot show that the recorded replies came from the model named.
"""

import json
import math
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from regraft.archive.directory import RunDirectory, read_run
from regraft.archive.store import Store
from regraft.errors import InputError, RegraftError
from regraft.evaluation import scores
from regraft.evaluation.exam import Exam, step_name
from regraft.evaluation.lab import Lab, ScoringBench
from regraft.evaluation.loading import TaskSet
from regraft.gateway.gateway import NotRecorded
from regraft.gateway.models import Model
from regraft.loop import equipment
from regraft.loop.lineage import Lineage
from regraft.loop.selection import policy_for
from regraft.loop.views import Views
from regraft.progress import Progress
from regraft.records import SPLITS, Generation, Result, Split
from regraft.sandbox import OnDemand
from regraft.seeds import rng_for
from regraft.together import together
from regraft.workspace.edits import changed_paths
from regraft.workspace.git import GitError, Objects, scratch_objects
from regraft.workspace.project import rules_for


class Mismatch(RegraftError):
    def __init__(self, where: str, what: str) -> None:
        super().__init__(f"The run does not replay. {where}: {what}.")


def replay_run(path: Path, rerun: bool, sandbox: str, progress: Progress) -> dict[str, int]:
    """Raises Mismatch at the first difference. Returns how much was checked."""
    with (
        read_run(path) as run,
        closing(sqlite3.connect(":memory:")) as copy,
        scratch_objects(run.objects) as objects,
    ):
        if not run.store.note("views_current"):
            raise InputError(
                f"{path} is running, or was killed. Resume it, or wait, and then replay it."
            )
        run.store.db.backup(copy)
        run.store = store = Store(copy)
        offline = run.settings.project.model_copy(update={"allow_hosts": {}})
        # Where and how agent code runs is the reader's choice, never the run's.
        settings = run.settings.model_copy(
            update={"sandbox": sandbox, "docker_image": None, "ray": None, "project": offline}
        )
        try:
            models = {
                role: Model(**facts | {"role": getattr(settings, role.split()[0])})
                for role, facts in store.note("models").items()
            }
            chosen = OnDemand(lambda: equipment.find_sandbox(settings, progress))
            lab = equipment.open_lab(settings, store, models, chosen, progress, path)
            return equipment.work_in(lab, _Replay(run, lab, objects, rerun).check)
        except (
            GitError,
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            ArithmeticError,
        ) as error:
            raise Mismatch("Its records", f"they are damaged ({error})") from error


class _Replay:
    def __init__(self, run: RunDirectory, lab: Lab, objects: Objects, rerun: bool) -> None:
        self.run, self.lab, self.store, self.objects, self.rerun = (
            run,
            lab,
            run.store,
            objects,
            rerun,
        )
        self.generations = self.store.generations()
        self.views, self.lineage = Views(run), Lineage(lab.settings, lab.rows["val"])
        self.policy = policy_for(lab, self._tree)
        self.rules = rules_for(self._tree(0), lab.settings.project)
        self.predictions = self.taken_on_trust = 0

    async def check(self) -> dict[str, int]:
        self._check_the_start()
        for generation in self.generations:
            self.lab.progress.stage(generation.id, "replay")
            await self._check_parent(generation)
            if generation.commit_id:
                self._check_tree(generation)
                for split in SPLITS:
                    await self._check_scores(generation, split)
            await self._check_verdict(generation)
            self.lab.progress.leave(generation.id)
        await self._check_headlines()
        self._check_files()
        return {
            "generations": len(self.generations),
            "predictions": self.predictions,
            "taken_on_trust": self.taken_on_trust,
        }

    def _check_the_start(self) -> None:
        _same(
            "run.yaml",
            "the base commit",
            self.run.header.get("base_commit"),
            self.generations[0].commit_id,
        )
        tasks = TaskSet(equipment.stored_domains(self.store), self.lab.rows)
        for path, file in tasks.workspace_files().items():
            if self.rules.base.get(path) != file:
                raise Mismatch("Generation 0", f"{path} does not match the stored rows")

    async def _check_parent(self, child: Generation) -> None:
        if child.id:
            rng = rng_for(self.lab.settings.seed, child.id, "parent")
            chosen = await self.policy.choose(self.lineage.history(child.id), rng)
            _same(f"Generation {child.id}", "the parent", child.parent, chosen)
        self.lineage.generations.append(child)

    def _check_tree(self, child: Generation) -> None:
        where, tree = f"Generation {child.id}", self._tree(child.id)
        parent = None if child.parent is None else self.generations[child.parent]
        _same(where, "the tree", child.tree_id, self.objects.write(tree))
        commit = self.objects.commit(
            str(child.tree_id), parent.commit_id if parent else None, f"{where}\n"
        )
        _same(where, "the commit", child.commit_id, commit)
        if self.rules.restore(tree) != tree:
            raise Mismatch(where, "it changes a protected path")
        if parent:
            _same(
                where,
                "the list of changed files",
                child.changed,
                changed_paths(self._tree(parent.id), tree),
            )
            name = f"gen_{child.id}/model_patch.diff"
            try:
                patched = self.objects.apply(str(parent.tree_id), self._read(name))
            except GitError as error:
                raise Mismatch(name, f"it does not apply to the parent ({error})") from None
            _same(name, "the tree that it makes", child.tree_id, patched)

    async def _check_scores(self, generation: Generation, split: Split) -> None:
        if not (results := self.store.results(generation.id, split)):
            return
        async with self.lab.rooms() as rooms:
            exam = Exam(
                rooms, generation.id, self._tree(generation.id) if self.rerun else {}, split
            )

            async def check(result: Result) -> None:
                row = exam.rows[result.position]
                where = f"Generation {generation.id}, {split} row {row.id}"
                bench = ScoringBench(
                    rooms, generation.id, step_name(split, result.position, result.repeat)
                )
                domain = self.lab.domains[row.domain]
                try:
                    grade = (
                        await domain.grade(row, result.prediction, bench)
                        if not result.error
                        else None
                    )
                    if (
                        domain.spec.kind != "text"
                    ):  # Its score came from an environment that is gone.
                        self.taken_on_trust += 1
                        return
                    _same(where, "the score", result.score, grade.score if grade else 0.0)
                    if self.rerun:
                        again = await exam.attempt(result.position, result.repeat)
                        _same(where, "the prediction", result.prediction, again.prediction)
                except NotRecorded:
                    if not result.error:  # A task that ran out of time has calls with no reply.
                        raise Mismatch(where, "it makes a call that is not in the record") from None
                self.predictions += 1

            size = self.lab.settings.parallel_tasks
            for start in range(0, len(results), size):
                await together(map(check, results[start : start + size]))

    async def _check_verdict(self, child: Generation) -> None:
        where, results = f"Generation {child.id}", self.store.results(child.id, "val")
        if child.status in ("evaluated", "raced_out"):
            blank = replace(child, facts={k: v for k, v in child.facts.items() if k == "approved"})
            judged = await self.lineage.validate(blank, self._stored(child.id))
            _same(where, "the record", asdict(child), asdict(judged))
        elif child.status != "pending" and (results or child.val is not None):
            raise Mismatch(where, f"it is {child.status}, and yet it has scores")
        if child.status == "unchanged" and self.store.first_with_tree(child.tree_id) == child.id:
            raise Mismatch(where, "it is marked unchanged, but its tree is new")
        if child.status != "pending":
            self.lineage.finish(child, results)

    async def _check_headlines(self) -> None:
        looks, rows = self.store.looks(), self.lab.rows["test"]
        for look in looks:
            again = (
                (lambda n: self._stored(n, again=True)(len(self.lab.rows["val"])))
                if look.confirmed
                else None
            )
            _same(
                "The winner",
                "the generation",
                look.best,
                await self.lineage.winner(again, look.searched),
            )
            if look.test:
                pair = [await self._stored(n, "test")(len(rows)) for n in (0, look.best)]
                _same("The headline", "the test result", look.test, scores.headline(rows, *pair))
        tested = {g.id for g in self.generations if self.store.results(g.id, "test")}
        if unreported := tested - {0, *(look.best for look in looks)}:
            raise Mismatch(f"Generation {min(unreported)}", "it has test scores, but never won")
        if self.store.note("state") == "finished" and not (
            looks and looks[-1].test and looks[-1].searched == sorted(self.lineage.nodes)
        ):
            raise Mismatch("The headline", "it does not cover all the generations")

    def _check_files(self) -> None:
        expected = set()
        for generation in (g for g in self.generations if g.commit_id):
            tag = f"archive.git/refs/tags/gen_{generation.id}"
            if (
                (self.run.path / tag).exists()
                or f"{generation.commit_id} refs/tags/gen_{generation.id}\n".encode()
                not in self._read("archive.git/packed-refs")
            ):
                _same(tag, "the commit", self._read(tag).decode().strip(), generation.commit_id)
            for name, file in self.views.files(generation).items():
                expected.add(path := f"gen_{generation.id}/{name}")
                # How git compresses a binary hunk varies. Such a patch has been applied instead.
                if self._read(path) != file.data and not (
                    name.endswith(".diff") and b"\nGIT binary patch\n" in file.data
                ):
                    pairs = zip(self._read(path).splitlines(), file.data.splitlines(), strict=False)
                    line = next(
                        (f"line {n}" for n, (a, b) in enumerate(pairs, 1) if a != b), "its end"
                    )
                    raise Mismatch(path, f"{line} differs from what run.db records")
        for found in sorted(self.run.path.glob("gen_*/**/*")):
            name = found.relative_to(self.run.path).as_posix()
            if not found.is_dir() and name not in expected and not found.name.startswith("."):
                raise Mismatch(name, "the run made no such file")

    def _stored(
        self, generation: int, split: Split = "val", again: bool = False
    ) -> Callable[[int], Any]:
        repeats = self.lab.settings.repeats
        results = [
            r for r in self.store.results(generation, split) if (r.repeat >= repeats) == again
        ]

        async def measure(count: int) -> list[Result]:
            prefix = [result for result in results if result.position < count]
            if len(prefix) != count * repeats:
                raise Mismatch(
                    f"Generation {generation}",
                    f"it lacks some of its first {count} {split} results",
                )
            return prefix

        return measure

    def _tree(self, generation: int) -> Any:
        return self.objects.read(str(self.generations[generation].commit_id))

    def _read(self, name: str) -> bytes:
        path = self.run.path.resolve() / name
        if path.resolve() != path or not path.is_file():
            raise Mismatch(name, "it is missing, or is not a plain file")
        return path.read_bytes()


def _same(where: str, what: str, recorded: object, recomputed: object) -> None:
    if isinstance(recorded, dict) and isinstance(recomputed, dict):
        for key in {**recomputed, **recorded}:
            _same(where, str(key), recorded.get(key), recomputed.get(key))
    elif (
        isinstance(recorded, list)
        and isinstance(recomputed, list)
        and len(recorded) == len(recomputed)
    ):
        for pair in zip(recorded, recomputed, strict=True):
            _same(where, what, *pair)
    elif (
        isinstance(recorded, float)
        and isinstance(recomputed, float)
        and math.isclose(recorded, recomputed, abs_tol=1e-9)
    ):
        return
    elif recorded != recomputed:
        shown = [json.dumps(value)[:100] for value in (recorded, recomputed)]
        raise Mismatch(where, f"{what} is recorded as {shown[0]}, but comes out as {shown[1]}")
