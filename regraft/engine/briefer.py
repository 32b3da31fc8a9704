"""Gather all that an editor is told about a parent."""

from collections.abc import Sequence
from functools import cached_property

from regraft.archive.directory import RunDirectory
from regraft.files.tree import File, Tree, under
from regraft.gateway.gateway import Gateway
from regraft.proposers import facts
from regraft.proposers.evidence import Evidence, cases_of
from regraft.proposers.history import History
from regraft.proposers.secrets import Secrets
from regraft.records import Generation, Result
from regraft.runtime.parts import stored_domains
from regraft.sampling.base import Sampling
from regraft.search.training_rows import TrainingRows
from regraft.workspace.rules import Rules

ROOM_FOR_FILES = 20 << 20  # bytes


class Briefer:
    def __init__(
        self, run: RunDirectory, gateway: Gateway, sampling: Sampling, rules: Rules
    ) -> None:
        self.run, self.gateway, self.sampling, self.rules = run, gateway, sampling, rules
        self.domains, self.history = stored_domains(run.store), History(run, sampling)

    async def evidence(
        self, child: Generation, tree: Tree, known: Sequence[Generation], training: TrainingRows
    ) -> Evidence:
        """`tree` is the parent's. `known` are the generations that the child may depend on."""
        run, history, parent = self.run, self.history, known[child.parent or 0]
        results = await training.run_on(parent.id, child.shown_rows)
        before = await training.before_its_change(parent, child.shown_rows)
        sections = {
            "facts": facts.facts(self.gateway, self.domains, run.spec, run.rows, self.rules),
            "source": facts.source(tree, self.rules),
            "scores": history.scores(parent, results),
            "attempts": history.attempts(parent, known),
            "output": history.outputs(parent, known),
        }
        return Evidence(
            sections=sections,
            files=history.archive(known) | self._files_of([r for r in results if r.failed]),
            cases=cases_of(history.record, run.rows["train"], parent.id, results, before),
            training_rows=run.rows["train"],
            least_seen_first=training.least_seen_first(parent.id, known),
            parent_results={result.position: result for result in results},
            secrets=self._secrets,
        )

    def directions(self, child: int, first: Generation) -> str:
        """Return what is added to program.md for this child."""
        parts = [self.sampling.objective.directions(first), self.run.store.directions_for(child)]
        return "\n\n".join(filter(None, parts))

    @cached_property
    def _secrets(self) -> Secrets:
        suite = next(filter(None, (spec.suite for spec in self.domains)), None)
        if not suite or self.run.spec.no_holdout:
            return Secrets()
        first = self.rules.base
        files = {path: first[path] for path in suite.suite_files} | self.run.store.hidden_files()
        return Secrets.of_suite(files, first, self.run.rows)

    def _files_of(self, failures: Sequence[Result]) -> Tree:
        """Return the files of these training rows, as many as there is room for."""
        files: Tree = {}
        for result in failures:
            if sum(len(file.data) for file in files.values()) < ROOM_FOR_FILES:
                own = self.run.rows["train"][result.position].files
                files |= {file.name: File(self.run.store.attachment(file.digest)) for file in own}
        return under("files", files)
