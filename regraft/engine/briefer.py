"""Gather all that an editor is told about a parent."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from regraft.archive.directory import RunDirectory
from regraft.datasets.quotations import RowFinder
from regraft.engine.own_record import DIRECTIONS, own_record
from regraft.engine.workbench import Workbench
from regraft.files.tree import File, Tree, under
from regraft.gateway.gateway import Gateway
from regraft.progress.figures import some_of
from regraft.proposers import facts
from regraft.proposers.evidence import Evidence, cases_of
from regraft.proposers.history import History
from regraft.proposers.notebook import GUIDE, NOTES, Notebook
from regraft.proposers.secrets import Secrets
from regraft.records import Generation, Page, Result
from regraft.runtime.parts import stored_domains
from regraft.sampling.base import Sampling
from regraft.search.improvers import Improvers
from regraft.search.training_rows import TrainingRows
from regraft.workspace.project import users_own_files
from regraft.workspace.rules import Rules

ROOM_FOR_FILES = 20 << 20  # bytes
AFRESH = (
    "The leading line has stalled, so this is a fresh start. Read what the earlier attempts tried, "
    "and take another approach. It need not beat the leader at once: later edits will develop it."
)
COMBINE = (
    "Two lines have each stalled. This folder holds the leading one. The best of the other is "
    "generation {}, whose changed files are with the evidence, in `other_line/`. Combine their "
    "strengths."
)


class Briefer:
    def __init__(
        self, run: RunDirectory, gateway: Gateway, sampling: Sampling, rules: Rules
    ) -> None:
        self.run, self.gateway, self.sampling, self.rules = run, gateway, sampling, rules
        self.domains, self.history = stored_domains(run.store), History(run, sampling)

    async def evidence(
        self, bench: Workbench, known: Sequence[Generation], training: TrainingRows, profile: str
    ) -> Evidence:
        """`known` are the generations that the child may depend on."""
        run, history, child = self.run, self.history, bench.child
        parent = known[child.parent or 0]
        results = await training.run_on(parent.id, child.shown_rows)
        before = await training.before_its_change(parent, child.shown_rows)
        sections = {
            "source": facts.source(bench.tree, self.rules),
            "grader": facts.grader(bench.tree, self.rules, run.spec.project),
            "profile": profile,
            "scores": history.scores(parent, results),
            "attempts": history.attempts(parent, known),
            "output": history.outputs(parent, known),
        }
        common = self._for_any_edit(bench, known, sections)
        return replace(
            common,
            files=common.files
            | self._files_of([r for r in results if r.failed])
            | self._other_line(child, known),
            cases=cases_of(history.record, run.rows["train"], parent.id, results, before),
            training_rows=run.rows["train"],
            least_seen_first=training.least_seen_first(parent.id, known),
            parent_results={result.position: result for result in results},
        )

    def for_an_own_turn(
        self, bench: Workbench, known: Sequence[Generation], improvers: Improvers
    ) -> Evidence:
        record = own_record(bench.child.given_improver, improvers, self.history, known)
        return self._for_any_edit(bench, known, record)

    def directions(self, child: Generation, known: Sequence[Generation]) -> str:
        """Return what is added to program.md for this child."""
        parts = [
            self.sampling.objective.directions(known[0]),
            self.run.store.directions_for(child.id),
        ]
        parts += [DIRECTIONS] if child.is_own_turn else []
        parts += [AFRESH] if child.starts_a_line else []
        parts += [COMBINE.format(child.partner)] if child.partner is not None else []
        return "\n\n".join(filter(None, parts))

    def without_held_out_text(
        self, page: Page, child: Generation, say: Callable[[str], None]
    ) -> Page:
        """Only an outside editor can have read a held-out row.

        To check another's notes would tell it which of its guesses are held out.
        """
        rows, redact = self.run.rows, self._secrets.redact
        page = Page(redact(page.notes), {n: t and redact(t) for n, t in page.scripts.items()})
        if page == Page() or not child.edited_outside or self.run.spec.no_holdout:
            return page
        finder = RowFinder([*rows["val"], *rows["test"]], rows["train"])
        texts = {NOTES: page.notes} | {name: text or "" for name, text in page.scripts.items()}
        if quoting := [n for n, t in texts.items() if finder.quoted_in("a.txt", t.encode()).inputs]:
            say(f"Left out of the notebook, for quoting held-out rows: {some_of(quoting)}")
        scripts = {name: text for name, text in page.scripts.items() if name not in quoting}
        return Page("" if NOTES in quoting else page.notes, scripts)

    def _for_any_edit(
        self, bench: Workbench, known: Sequence[Generation], sections: dict[str, str]
    ) -> Evidence:
        run, notebook = self.run, Notebook(self.run.store.pages(), known)
        scope = facts.scope(bench.tree, bench.rules, run.spec, runs_apart=bool(bench.improver))
        scope += [] if run.spec.edits_are_samples else [GUIDE, facts.GIVING_UP]
        sections |= {
            "facts": facts.facts(self.gateway, self.domains, run.spec, run.rows, self.rules, scope),
            "notebook": notebook.summary(),
        }
        files = self.history.archive(known)
        return Evidence(sections, files, secrets=self._secrets, notebook=notebook.files())

    @cached_property
    def _secrets(self) -> Secrets:
        suite = next(filter(None, (spec.suite for spec in self.domains)), None)
        if not suite or self.run.spec.no_holdout:
            return Secrets()
        first = self.rules.base
        files = {path: first[path] for path in suite.suite_files} | self.run.store.hidden_files()
        return Secrets.of_suite(files, first, self.run.rows)

    def _other_line(self, child: Generation, known: Sequence[Generation]) -> Tree:
        if child.partner is None:
            return {}
        tree = users_own_files(self.history.objects.read(str(known[child.partner].tree_id)))
        return under("other_line", {p: f for p, f in tree.items() if self.rules.base.get(p) != f})

    def _files_of(self, failures: Sequence[Result]) -> Tree:
        """Return the files of these training rows, as many as there is room for."""
        files: Tree = {}
        for result in failures:
            if sum(len(file.data) for file in files.values()) < ROOM_FOR_FILES:
                own = self.run.rows["train"][result.position].files
                files |= {file.name: File(self.run.store.attachment(file.digest)) for file in own}
        return under("files", files)
