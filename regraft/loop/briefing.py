"""Gather all that an editor is told about a parent."""

from collections.abc import Sequence
from functools import cached_property

from regraft.archive.directory import RunDirectory
from regraft.evaluation.evaluator import Evaluator
from regraft.files.tree import Tree, under
from regraft.proposers import facts
from regraft.proposers.evidence import METRIC_GUIDE, Evidence, cases_of
from regraft.proposers.history import History
from regraft.proposers.metric_history import MetricHistory
from regraft.proposers.secrets import Secrets
from regraft.records import Generation, Result
from regraft.search.objective import slack
from regraft.search.training import TrainingRows, rows_shown_for
from regraft.workspace.rules import Rules

ROOM_FOR_FILES = 20 << 20  # bytes
SEEK_COST = (
    "The objective of this run is cost, whatever is said above. Make a task as cheap as you can, "
    "in dollars or else in tokens, with a validation score of at least {lowest:.3g}. A higher "
    "score earns nothing, so a failure matters only if your edit causes it."
)


class Briefer:
    def __init__(self, run: RunDirectory, evaluator: Evaluator, rules: Rules) -> None:
        self.run, self.evaluator, self.rules = run, evaluator, rules
        count = len(run.rows["train"])
        self.history = History(run, lambda child: rows_shown_for(child, run.settings, count))

    @cached_property
    def secrets(self) -> Secrets:
        specs = [domain.spec for domain in self.evaluator.domains.values()]
        suite = next((spec.commands for spec in specs if spec.kind == "suite"), None)
        if not suite or self.run.settings.no_holdout:
            return Secrets()
        first = self.rules.base
        files = {path: first[path] for path in suite.suite_files} | self.run.store.hidden_files()
        return Secrets.of_suite(files, first, self.run.rows)

    async def rows_to_show(
        self, parent: int, known: Sequence[Generation], training: TrainingRows
    ) -> list[int]:
        return await training.draw(parent, known)

    async def evidence(
        self, child: Generation, tree: Tree, known: Sequence[Generation], training: TrainingRows
    ) -> Evidence:
        """`tree` is the parent's. `known` are the generations that the child may depend on."""
        run, history, parent = self.run, self.history, known[child.parent or 0]
        shown = training.shown_for(child)
        results = await training.run_on(parent.id, shown)
        before = []
        if child.shown_rows is not None:  # An edit that format 1 began must meet the same files.
            before = await training.before_its_change(parent, shown)
        sections = {
            "facts": facts.facts(self.evaluator, run.settings, run.rows, self.rules),
            "source": facts.source(tree, self.rules),
            "scores": history.scores(parent, results),
            "attempts": history.attempts(parent, known),
        }
        attached = self._files_of([result for result in results if result.failed])
        return Evidence(
            sections=sections,
            files=history.archive(known) | history.released_files(parent, known) | attached,
            cases=cases_of(history.record, run.rows["train"], parent.id, results, before),
            training_rows=run.rows["train"],
            least_seen_first=training.least_seen_first(parent.id, known),
            parent_results={result.position: result for result in results},
            secrets=self.secrets,
        )

    def _files_of(self, failures: Sequence[Result]) -> Tree:
        """Return the files of these training rows, as many as there is room for."""
        files: Tree = {}
        for result in failures:
            if sum(len(file.data) for file in files.values()) < ROOM_FOR_FILES:
                files |= self.evaluator.contents_of(self.run.rows["train"][result.position].files)
        return under("files", files)

    def directions(self, child: int, first: Generation) -> str:
        """Return what is added to program.md for this child."""
        parts = [self.run.store.directions_for(child)]
        if self.run.settings.objective == "cost":
            lowest = max(0.0, (first.val or 0) - slack(self.run.settings))
            parts.insert(0, SEEK_COST.format(lowest=lowest))
        return "\n\n".join(filter(None, parts))


class MetricBriefer(Briefer):
    """A metric has no training rows to fail. Its evidence is what the attempts printed."""

    history: MetricHistory

    def __init__(self, run: RunDirectory, evaluator: Evaluator, rules: Rules) -> None:
        super().__init__(run, evaluator, rules)
        self.history = MetricHistory(run, lambda _: [])

    async def rows_to_show(
        self, parent: int, known: Sequence[Generation], training: TrainingRows
    ) -> list[int]:
        return []

    async def evidence(
        self, child: Generation, tree: Tree, known: Sequence[Generation], training: TrainingRows
    ) -> Evidence:
        run, history, parent = self.run, self.history, known[child.parent or 0]
        sections = {
            "facts": facts.facts(self.evaluator, run.settings, run.rows, self.rules),
            "source": facts.source(tree, self.rules),
            "scores": history.scores(parent),
            "attempts": history.attempts(parent, known),
            "output": history.outputs(parent, known),
        }
        return Evidence(
            sections, history.archive(known), training_rows=run.rows["train"], guide=METRIC_GUIDE
        )


def briefer_for(run: RunDirectory, evaluator: Evaluator, rules: Rules) -> Briefer:
    return (MetricBriefer if run.settings.optimized_metric else Briefer)(run, evaluator, rules)
