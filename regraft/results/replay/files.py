"""Check a run's trees, patches, tags and gen_N/ folders."""

import json

from regraft.archive.directory import RunDirectory
from regraft.domains.base import DomainSpec
from regraft.domains.loader import TaskSet
from regraft.engine.generation_files import GenerationFiles
from regraft.engine.rescorer import rescorings
from regraft.files.changes import changed_paths
from regraft.files.tree import Tree
from regraft.records import Generation
from regraft.results.replay.mismatch import Mismatch, same
from regraft.runtime.parts import stored_domains
from regraft.workspace.git import GitError, Objects
from regraft.workspace.project import rules_for


class FileCheck:
    def __init__(self, run: RunDirectory, objects: Objects) -> None:
        self.run, self.objects, self.folders = run, objects, GenerationFiles(run)
        self.generations = run.store.generations()
        self.archived = [generation for generation in self.generations if generation.commit_id]

    def tree_of(self, generation: int) -> Tree:
        return self.objects.read(str(self.generations[generation].commit_id))

    def check_archive(self) -> None:
        rules = rules_for(self.tree_of(0), self.run.spec.project)
        recorded = self.run.header.get("base_commit")
        same("run.yaml", "the base commit", recorded, self.generations[0].commit_id)
        tasks = TaskSet(stored_domains(self.run.store), self.run.rows)
        if made := rescorings(self.run.store):  # The tree names the scorer that the run began with.
            tasks.specs = [DomainSpec(**spec) for spec in made[0].domains_before]
        for path, file in tasks.workspace_files().items():
            if rules.base.get(path) != file:
                raise Mismatch("Generation 0", f"{path} does not match the stored rows")
        for child in self.archived:
            where, tree = f"Generation {child.id}", self.tree_of(child.id)
            above = None if child.parent is None else self.generations[child.parent].commit_id
            same(where, "the tree", child.tree_id, self.objects.write(tree))
            commit = self.objects.commit(str(child.tree_id), above, f"{where}\n")
            same(where, "the commit", child.commit_id, commit)
            if rules.restore(tree) != tree:
                raise Mismatch(where, "it changes a protected path")
            if child.parent is not None:
                changed = changed_paths(self.tree_of(child.parent), tree)
                same(where, "the list of changed files", child.changed, changed)
                self._check_patch(child, self.generations[child.parent])

    def check_views(self) -> None:
        expected = set()
        for generation in self.archived:
            self._check_tag(generation)
            for name, file in self.folders.files(generation).items():
                expected.add(path := f"gen_{generation.id}/{name}")
                # How git compresses a binary hunk varies. Such a patch has been applied instead.
                if not (name.endswith(".diff") and b"\nGIT binary patch\n" in file.data):
                    self._check_content(path, file.data)
        for found in sorted(self.run.path.glob("gen_*/**/*")):
            name = found.relative_to(self.run.path).as_posix()
            if not found.is_dir() and name not in expected and not found.name.startswith("."):
                raise Mismatch(name, "the run made no such file")

    def _check_patch(self, child: Generation, parent: Generation) -> None:
        name = f"gen_{child.id}/model_patch.diff"
        try:
            patched = self.objects.apply(str(parent.tree_id), self._read(name))
        except GitError as error:
            raise Mismatch(name, f"it does not apply to the parent ({error})") from None
        same(name, "the tree that it makes", child.tree_id, patched)

    def _check_tag(self, generation: Generation) -> None:
        ref = f"refs/tags/gen_{generation.id}"
        tag, packed = f"archive.git/{ref}", f"{generation.commit_id} {ref}\n".encode()
        if (self.run.path / tag).exists() or packed not in self._read("archive.git/packed-refs"):
            same(tag, "the commit", self._read(tag).decode().strip(), generation.commit_id)

    def _check_content(self, path: str, expected: bytes) -> None:
        found = self._read(path)
        if path.endswith(".json") and not self.run.is_of_todays_format:
            # Today's may have more fields.
            recorded, made = json.loads(found), json.loads(expected)
            same(path, "the content", recorded, {name: made.get(name) for name in recorded})
        elif found != expected:
            pairs = enumerate(zip(found.splitlines(), expected.splitlines(), strict=False), 1)
            line = next((f"line {n}" for n, (a, b) in pairs if a != b), "its end")
            raise Mismatch(path, f"{line} differs from what run.db records")

    def _read(self, name: str) -> bytes:
        path = self.run.path.resolve() / name
        if path.resolve() != path or not path.is_file():
            raise Mismatch(
                name, "it is missing, or is not a plain file. `regraft resume` rebuilds gen_N/"
            )
        return path.read_bytes()
