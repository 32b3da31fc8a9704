"""`regraft checkout`, `try`, `submit`, `prune` and `finish`: drive a run by way of a folder."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from regraft.engine.run import Assignment, Run
from regraft.errors import InputError, OutOfBudget, RegraftError, Stopped
from regraft.files.tree import require_empty
from regraft.proposers.base import Proposal
from regraft.proposers.folder import FolderProposer, Ticket, check_out
from regraft.proposers.trial import RowChoice
from regraft.records import Generation
from regraft.records.pruning import Pruning
from regraft.search.lookup import find_generation, unpruned
from regraft.workspace.git import Objects

T = TypeVar("T")
LONGEST_MESSAGE = 4000  # characters


def checkout(run: Run, folder: Path, parent_name: str | None) -> Generation:
    """Return the parent, which the run's policy picks if none is named."""
    require_empty(folder)
    if folder.resolve().is_relative_to(run.directory.path.resolve()):
        raise InputError(
            f"{folder} is inside the run, which holds the held-out answers. Choose a folder "
            "outside it."
        )

    async def work() -> Generation:
        await run.catch_up(with_submitted=False)
        named = None if parent_name is None else find_generation(run.directory, parent_name).id
        child, request = await run.ask(await run.child_for_an_editor(named))
        parent = run.search.generations[child.parent or 0]
        ticket = Ticket(parent=parent.id, commit=parent.commit_id, shown_rows=child.shown_rows)
        check_out(request, folder)
        ticket.write(folder)
        return parent

    return _as_one_command(run, work)


def try_edit(run: Run, folder: Path, choice: RowChoice) -> str:
    """Return the report. It changes nothing in the run but the record of calls."""
    ticket = _ticket_in(run, folder)

    async def work() -> str:
        await run.catch_up(with_submitted=False)
        assignment, proposal = await _take_the_edit(run, folder, ticket, None)
        trial = run.trial(assignment.request, ticket.trials)
        positions = trial.choose(choice)
        run.progress.stage(assignment.child.id, "try")
        if problem := proposal.edit.problem or await trial.why_invalid(proposal.edit.tree):
            raise RegraftError(f"This edit would be invalid: {problem}")
        report = await trial.run(proposal.edit.tree, positions)
        ticket.write(folder)
        return report

    return _as_one_command(run, work)


def submit(run: Run, folder: Path, message: str) -> Generation:
    """Archive the folder as the next generation, and validate it."""
    if not 0 < len(message.strip()) <= LONGEST_MESSAGE:
        raise InputError(f"-m must give your hypothesis, in up to {LONGEST_MESSAGE:,} characters.")
    ticket, hypothesis = _ticket_in(run, folder), message.encode(errors="replace").decode().strip()

    async def work() -> Generation:
        taken_up = await run.catch_up(with_submitted=True)
        assignment, proposal = await _take_the_edit(run, folder, ticket, hypothesis)
        twin = run.store.first_with_tree(Objects(run.directory.objects).write(proposal.edit.tree))
        if twin in taken_up and run.search.generations[twin].is_submitted:
            return run.search.generations[twin]  # The same command was interrupted before.
        if twin is not None and not proposal.edit.problem:
            raise InputError(f"{folder} is the same as generation {twin}. Change it first.")
        return await run.tell(assignment, proposal)

    return _as_one_command(run, work)


def finish(run: Run) -> None:
    async def work() -> None:
        await run.in_time(lambda: run.catch_up(with_submitted=True))
        await run.finish()

    with run.lifecycle.recording_stops():
        run.do(work)


def prune(run: Run) -> Pruning | None:
    """A finished run's verdict is of the unpruned winner, so what remains is tested anew."""
    was_finished = run.store.note("state") == "finished"

    async def work() -> Pruning | None:
        await run.in_time(lambda: run.catch_up(with_submitted=True))
        if not was_finished:
            with run.lifecycle.working_for_an_editor():
                return await run.prune()
        await run.finish()
        return run.store.pruning(
            unpruned(run.search.generations, run.store.holdout_tests()[-1].best)
        )

    with run.lifecycle.recording_stops():
        return run.do(work)


async def _take_the_edit(
    run: Run, folder: Path, ticket: Ticket, hypothesis: str | None
) -> tuple[Assignment, Proposal]:
    assignment = await run.ask(await run.child_for_an_editor(ticket.parent, ticket.shown_rows))
    proposer = FolderProposer(folder, hypothesis, run.directory.spec.limits, run.progress.say)
    return assignment, await proposer.propose(assignment.request)


def _as_one_command(run: Run, work: Callable[[], Awaitable[T]]) -> T:
    try:
        return run.do(lambda: run.in_time(work))
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Nothing is lost. Repeat this command to go on.") from None
    except OutOfBudget as error:
        raise Stopped(
            f"{error} Nothing is lost. Repeat this command with a higher {error.flag}, or end "
            "the run with `regraft finish`."
        ) from None


def _ticket_in(run: Run, folder: Path) -> Ticket:
    ticket, generations = Ticket.read(folder), run.search.generations
    log, count = ticket.trials, len(run.directory.rows["train"])
    is_ours = ticket.parent < len(generations)
    is_ours = is_ours and generations[ticket.parent].commit_id == ticket.commit
    rows = ticket.shown_rows + log.tried + log.last + log.failing
    if not is_ours or any(position not in range(count) for position in rows):
        raise InputError(f"{folder} was checked out of another run than {run.directory.path}.")
    return ticket
