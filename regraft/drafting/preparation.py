"""`regraft improve`, up to its question: draft a benchmark until one passes its tests."""

import hashlib
import math
import re
from dataclasses import dataclass
from pathlib import Path

from regraft.domains.loader import TaskSet
from regraft.drafting.drafter import Draft, Drafter
from regraft.drafting.examination import Examination, examine
from regraft.editors.programs import installed
from regraft.errors import InputError, OutOfBudget, Stopped
from regraft.execution.clock import from_now
from regraft.files.atomic import write_atomically
from regraft.files.changes import remove
from regraft.files.tree import Tree, write_new_folder
from regraft.gateway.defaults import has_any_key, with_models_chosen
from regraft.gateway.models import NO_MODEL, require_key
from regraft.gateway.roles import META
from regraft.gateway.transcript import markdown
from regraft.planning.blockers import Blockers
from regraft.planning.commands import project_of
from regraft.planning.editors import check_editor, problems_with_the_editor
from regraft.planning.origin import read_files
from regraft.planning.plan import check_branch
from regraft.progress import Progress
from regraft.progress.text import one_line
from regraft.proposers.history import hypothesis_in
from regraft.records import Usage
from regraft.runtime.coding_tool import coding_tool, drafts_folder
from regraft.runtime.parts import temporary_runtime
from regraft.runtime.sandboxes import find_sandbox
from regraft.settings import Settings
from regraft.settings.spec import RunSpec
from regraft.workspace.benchmark import HOME, read_benchmark
from regraft.workspace.checkout import Checkout
from regraft.workspace.project import FILE

ROUNDS = 4
LONGEST_SENTENCE = 2000  # characters


@dataclass
class Preparation:
    settings: Settings  # with the sentence as its goal
    progress: Progress

    def __post_init__(self) -> None:
        """Find all that would stop it, before the editor is started."""
        self._elapsed, self.spent = from_now(), Usage()
        goal = self.settings.goal or ""
        self._repository = Path(self.settings.repo or ".").expanduser()
        if not 0 < len(goal.strip()) <= LONGEST_SENTENCE:
            raise InputError(f"Say what to improve, in up to {LONGEST_SENTENCE:,} characters.")
        head = Checkout(self._repository).resolve("HEAD")
        named = repr((goal, self._repository.resolve(), head)).encode()
        name = f"{self._repository.resolve().name}-{hashlib.sha256(named).hexdigest()[:8]}"
        self.folder, self._seal = drafts_folder() / name, drafts_folder() / f"{name}.sha256"
        branch = self.settings.branch or "-".join(re.findall(r"[^\W_]+", goal.lower())[:6])[:60]
        ours = {"benchmark": str(self.folder), "branch": branch or "improvement"}
        self.settings = self.settings.model_copy(update=ours)
        self._spec = self._checked_spec()

    def _checked_spec(self) -> RunSpec:
        settings, blockers = self.settings, Blockers()
        if not (
            settings.has_a_coding_tool or settings.model or settings.meta_model or has_any_key()
        ):
            flags = " or ".join(f"--editor {name}" for name in installed() or ("claude", "codex"))
            raise InputError(
                f"Drafting a benchmark takes a capable editor. Add {flags}, or set an API key."
            )
        spec = RunSpec.of(settings, task_model=settings.task_model or NO_MODEL)
        for problem in problems_with_the_editor(settings):
            blockers.add(problem)
        with blockers.noting():
            check_editor(spec)
        with blockers.noting():
            check_branch(spec)
        with blockers.noting():
            if not spec.has_a_coding_tool:
                require_key(str(with_models_chosen(spec, lambda _: None).meta_model))
        with blockers.noting():
            find_sandbox(spec, self.progress)
        blockers.raise_any()
        return spec

    def tested_draft(self) -> Examination:
        """A draft is kept, so the same command takes it up again, with the user's own changes."""
        try:
            return self._draft_until_it_passes()
        except KeyboardInterrupt:
            raise KeyboardInterrupt("Nothing is lost. Repeat this command to go on.") from None
        except OutOfBudget as error:
            raise Stopped(
                f"{error} No search has begun. Repeat this with a higher {error.flag}."
            ) from None

    def _draft_until_it_passes(self) -> Examination:
        problems: list[str] = []
        for rounds in range(ROUNDS + 1):
            files = self._stored()
            if files or rounds:
                self.progress.say(f"Testing the draft in {self.folder}")
                try:
                    passed = examine(self.what_is_left(), files, self.progress)
                    self.spent = self.spent.plus(passed.spent)
                    return passed
                except InputError as error:
                    self._refuse_if_the_users(files, error)
                    problems.append(str(error))
                    self.progress.say(f"  It fails: {one_line(str(error), 300)}")
            if rounds < ROUNDS:
                self.progress.say(f"The editor {'mends it' if problems else 'drafts a benchmark'}.")
                problems = list(filter(None, [self._draft(files, problems).problem]))
        raise InputError(
            f"No draft passed its tests in {ROUNDS} rounds. The last, in {self.folder}, fails so:\n"
            f"{' '.join(problems)}\n"
            "Mend it there and repeat this command, or say more in the sentence."
        )

    def _draft(self, earlier: Tree, problems: list[str]) -> Draft:
        left, progress = self.what_is_left(), self.progress
        spec = self._spec.changed(budget=left.budget, token_budget=left.token_budget)
        tree = read_files(self.settings, Progress(), project_of(self.settings).hidden)
        roles = [] if spec.has_a_coding_tool else [META]
        with temporary_runtime(spec, TaskSet(), roles, self.folder, progress) as runtime:
            if spec.has_a_coding_tool:
                owner = runtime.launcher.owner
                runtime.tool = coding_tool(spec, owner, self._repository, [], [], progress.say)
                if not problems:
                    progress.say(runtime.tool.notice())
            drafter = Drafter(spec, runtime, tree, self.settings.goal or "")
            draft = runtime.run(
                lambda: drafter.draft(earlier, problems, left.time_budget or math.inf)
            )
            self.spent = self.spent.plus(runtime.gateway.spent)
        self._keep(draft)
        if said := hypothesis_in(draft.exchanges):
            progress.say(f"  It says: {one_line(said, 1000)}")
        return draft

    def _keep(self, draft: Draft) -> None:
        log = Path(f"{self.folder}.md")
        earlier = log.read_bytes() if log.exists() else b""
        write_atomically(log, earlier + markdown(draft.exchanges).encode(errors="replace"))
        if not draft.files:
            return
        if self.folder.exists():
            remove(self.folder)
        files = {path.removeprefix(f"{HOME}/"): file for path, file in draft.files.items()}
        write_new_folder(files, self.folder)
        write_atomically(self._seal, _digest(self._stored()))

    def _stored(self) -> Tree:
        return read_benchmark(str(self.folder)) if (self.folder / FILE).is_file() else {}

    def _refuse_if_the_users(self, files: Tree, error: InputError) -> None:
        """No editor gets to write over a draft that the user has worked on."""
        if files and not (self._seal.exists() and self._seal.read_bytes() == _digest(files)):
            raise InputError(
                f"The draft in {self.folder}, as you changed it, fails:\n{error}\n"
                "Mend it, or delete that folder to have a new one drafted."
            ) from None

    def what_is_left(self) -> Settings:
        """Return the settings for the run. The drafting counts against each budget."""
        used = {"budget": self.spent.cost or 0, "token_budget": self.spent.tokens}
        used["time_budget"] = round(self._elapsed())
        left = {cap: given - used[cap] for cap in used if (given := getattr(self.settings, cap))}
        if spent := [cap for cap in left if left[cap] <= 0]:
            raise OutOfBudget(spent[0])
        return self.settings.model_copy(update=left)


def _digest(files: Tree) -> bytes:
    listed = sorted((path, file.id) for path, file in files.items())
    return hashlib.sha256(repr(listed).encode()).hexdigest().encode()
