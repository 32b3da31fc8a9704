"""`regraft checkout`, `try`, `submit` and `finish`: a run whose editor is not in a sandbox."""

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from regraft.archive.directory import RunDirectory, hold_run
from regraft.errors import InputError, OutOfBudget, RegraftError, Stopped
from regraft.execution.seeds import rng_for
from regraft.files.tree import require_empty
from regraft.gateway.roles import TASK
from regraft.loop.endings import WAITING, recording_how_it_ends
from regraft.loop.runner import Runner
from regraft.loop.runtime import Runtime
from regraft.loop.sandboxes import sandbox_of_run
from regraft.loop.start import prepare, rebuild_folders, settings_to_go_on, with_files_kept
from regraft.progress import Progress
from regraft.proposers.base import ProposalRequest
from regraft.proposers.folder import FolderProposer, Ticket, check_out
from regraft.proposers.trying import RowChoice, trial_for
from regraft.records import Generation, Json
from regraft.search.lookup import find_generation

T = TypeVar("T")
LONGEST_MESSAGE = 4000  # characters


@contextmanager
def open_for_editor(path: Path, changes: Json, progress: Progress) -> Iterator["OutsideEditing"]:
    """`changes` are as for a resume. No meta model is needed, whichever the run has."""
    began = time.monotonic()
    with hold_run(path) as run:
        if run.store.generations()[0].status == "pending":
            raise InputError(f"Generation 0 has no score yet. First: regraft resume {path}")
        if not run.store.note("views_current"):
            rebuild_folders(run)
        run.settings = settings_to_go_on(run, changes)
        sandbox = sandbox_of_run(run, run.settings, progress)
        yield OutsideEditing(run, *prepare(run, sandbox, progress, began, [TASK]))


@dataclass
class OutsideEditing:
    """Each of the four public methods is one command, and closes the runtime."""

    run: RunDirectory
    runtime: Runtime
    runner: Runner

    def __post_init__(self) -> None:
        self.search, self.builder = self.runner.search, self.runner.builder
        self.evaluator, self.progress = self.runtime.evaluator, self.runner.progress

    def checkout(self, folder: Path, parent_name: str | None) -> Generation:
        """Return the parent, which the run's policy picks if none is named."""
        require_empty(folder)
        if folder.resolve().is_relative_to(self.run.path.resolve()):
            raise InputError(
                f"{folder} is inside the run, which holds the held-out answers. Choose a folder "
                "outside it."
            )

        async def work() -> Generation:
            if parent_name is None:
                rng = rng_for(self.run.settings.seed, len(self.search.generations), "parent")
                number = await self.builder.policy.choose(self.search.whole_history(), rng)
            else:
                number = find_generation(self.run, parent_name).id
            child, request = await self._request(self._child_of(number))
            parent = self.search.generations[number]
            rows = child.shown_rows or []
            check_out(
                request, Ticket(parent=number, commit=parent.commit_id, shown_rows=rows), folder
            )
            return parent

        return self._do(work)

    def try_edit(self, folder: Path, choice: RowChoice) -> str:
        """Return the report. It changes nothing in the run but the record of calls."""
        ticket = self._ticket(folder)

        async def work() -> str:
            child, request = await self._request(self._child_of(ticket.parent, ticket))
            trial = trial_for(self.evaluator, request, ticket.trials)
            positions = trial.choose(choice)
            edit = (await self._proposer(folder, None).propose(request)).edit
            self.progress.stage(child.id, "try")
            async with self.evaluator.open(edit.tree, [], "train", child.id) as evaluation:
                if problem := edit.problem or await evaluation.why_invalid():
                    raise RegraftError(f"This edit would be invalid: {problem}")
            report = await trial.run(edit.tree, positions)
            ticket.write(folder)
            return report

        return self._do(work)

    def submit(self, folder: Path, message: str) -> Generation:
        """Archive the folder as the next generation, and validate it."""
        if not 0 < len(message.strip()) <= LONGEST_MESSAGE:
            raise InputError(
                f"-m must give your hypothesis, in up to {LONGEST_MESSAGE:,} characters."
            )
        ticket, store = self._ticket(folder), self.run.store
        proposer = self._proposer(folder, message.encode(errors="replace").decode().strip())
        self.evaluator.quotes_held_out_rows = False

        async def work() -> Generation:
            taken_up = await self._finish_submitted()
            child, request = await self._request(self._child_of(ticket.parent, ticket))
            proposal = await proposer.propose(request)
            twin = store.first_with_tree(self.builder.objects.write(proposal.edit.tree))
            if twin in taken_up:  # The same command was interrupted before.
                return self.search.generations[twin]
            if twin is not None and not proposal.edit.problem:
                raise InputError(f"{folder} is the same as generation {twin}. Change it first.")
            with self._as_under_way():
                self.search.generations.append(child)
                await self.builder.archive(child, proposal)
                self._set_total(max(child.id, self.run.settings.generations or 0))
                await self.builder.make_generation(child.id)
            return self.search.generations[child.id]

        return self._do(work)

    def finish(self) -> None:
        """End the search here, and test its winner."""
        store = self.run.store

        async def work() -> None:
            await self.runner.in_time(self._finish_submitted)
            store.set_notes(state="running", stop_reason=None, no_verdict=None)
            if not store.note("search_ended_by"):
                self._set_total(len(self.search.generations) - 1)
                store.set_notes(search_ended_by="finish")
            await self.runner.run()

        with recording_how_it_ends(self.run), with_files_kept(self.run, self.runner):
            self.runtime.run(work)
        store.set_notes(state="finished", stop_reason=store.note("search_ended_by"))

    def _do(self, work: Callable[[], Awaitable[T]]) -> T:
        try:
            with with_files_kept(self.run, self.runner):
                return self.runtime.run(lambda: self.runner.in_time(work))
        except KeyboardInterrupt:
            raise KeyboardInterrupt("Nothing is lost. Repeat this command to go on.") from None
        except OutOfBudget as error:
            raise Stopped(
                f"{error} Nothing is lost. Repeat this command with a higher {error.flag}, or end "
                "the run with `regraft finish`."
            ) from None

    async def _finish_submitted(self) -> list[int]:
        """Validate the submitted children that were interrupted, and return their numbers."""
        finished = []
        for child in self.search.generations:
            if (
                child.edited_outside
                and child.status == "pending"
                and self.builder.may_begin(child.id)
            ):
                with self._as_under_way():
                    await self.builder.make_generation(child.id)
                finished.append(child.id)
        return finished

    @contextmanager
    def _as_under_way(self) -> Iterator[None]:
        self.run.store.set_notes(state="running", search_ended_by=None, no_verdict=None)
        try:
            yield
        finally:
            self.run.store.set_notes(state="stopped", stop_reason=WAITING)

    def _set_total(self, generations: int) -> None:
        self.run.settings.generations = generations
        self.run.save_settings(self.run.settings)

    def _child_of(self, parent: int, ticket: Ticket | None = None) -> Generation:
        """The child is not stored, so a checkout takes no number until it is submitted."""
        generations = self.search.generations
        if parent not in self.search.nodes or not generations[parent].summary:
            raise InputError(
                f"Generation {parent} is {generations[parent].status.replace('_', ' ')}, so it "
                "cannot be a parent. Choose one with a score."
            )
        finished = next(n for n in range(len(generations) + 1) if n not in self.search.nodes)
        child = Generation(len(generations), parent, submitted_after=finished)
        return replace(child, shown_rows=ticket.shown_rows) if ticket else child

    async def _request(self, child: Generation) -> tuple[Generation, ProposalRequest]:
        return await self.builder.request_for(child, list(self.search.generations))

    def _ticket(self, folder: Path) -> Ticket:
        ticket, generations = Ticket.read(folder), self.search.generations
        log, count = ticket.trials, len(self.run.rows["train"])
        is_ours = ticket.parent < len(generations)
        is_ours = is_ours and generations[ticket.parent].commit_id == ticket.commit
        rows = ticket.shown_rows + log.tried + log.last + log.failing
        if not is_ours or any(position not in range(count) for position in rows):
            raise InputError(f"{folder} was checked out of another run than {self.run.path}.")
        return ticket

    def _proposer(self, folder: Path, message: str | None) -> FolderProposer:
        return FolderProposer(folder, message, self.run.settings.limits, self.progress.say)
