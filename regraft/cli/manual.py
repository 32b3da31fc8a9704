"""regraft checkout, try, submit, prune, finish and accept: the commands of an outside editor."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regraft.cli import options, summaries
from regraft.cli.output import command_line, show, show_json
from regraft.errors import InputError
from regraft.progress.figures import outcome, validation_score

if TYPE_CHECKING:
    from regraft.engine.run import Run

folder_argument = click.argument("folder", metavar="DIR", type=options.PATH)
run_options = options.all_of(
    options.spending,
    options.time_budget,
    options.review_model,
    options.editor,
    options.sandbox,
    options.ray,
    options.parallel_tasks,
)


@contextmanager
def _editing(path: Path, changes: dict[str, Any], *, shows_results: bool = True) -> Iterator["Run"]:
    from regraft.engine.start import open_for_editor
    from regraft.progress.terminal import terminal_progress
    from regraft.proposers.folder import TICKET

    if (path / TICKET).is_file():
        raise InputError(f"{path} is a checkout. Name the run first, and then the checkout.")
    with (
        terminal_progress(shows_results=shows_results) as progress,
        open_for_editor(path, changes, progress) as run,
    ):
        yield run


@click.command()
@options.run_argument
@folder_argument
@click.option("--parent", metavar="GEN", help="A number, or best. Default: by the run's policy.")
@run_options
def checkout(path: Path, folder: Path, parent: str | None, **changes: Any) -> None:
    """Write a generation and its briefing to a new folder, for you or your coding agent to edit."""
    from regraft.engine import manual
    from regraft.proposers.folder import BRIEFING

    with _editing(path, changes) as run:
        chosen = manual.checkout(run, folder, parent)
    show(f"{folder} holds generation {chosen.id}: {outcome(chosen)}")
    show(f"Read {folder / BRIEFING}, edit the folder, and then:")
    show(f"  {command_line('try', path, folder)}")
    show(f"  {command_line('submit', path, folder, '-m', 'YOUR HYPOTHESIS')}")


@click.command("try")
@options.run_argument
@folder_argument
@click.option("--rows", type=click.IntRange(1), default=20, metavar="N", show_default=True)
@click.option(
    "--pick",
    type=click.Choice(["fresh", "failing", "again"]),
    default="fresh",
    show_default=True,
    help="Rows that you have not seen, rows known to fail, or those of the last try.",
)
@click.option("--id", "ids", multiple=True, metavar="ID", help="Or this row of train.jsonl.")
@run_options
def try_edit(
    path: Path, folder: Path, rows: int, pick: Any, ids: tuple[str, ...], **changes: Any
) -> None:
    """Run an edited checkout on training rows, or measure its metric once. Nothing is archived."""
    from regraft.engine import manual
    from regraft.proposers.trial import RowChoice

    with _editing(path, changes) as run:
        report = manual.try_edit(run, folder, RowChoice(rows=rows, pick=pick, ids=list(ids)))
    show(report)


@click.command()
@options.run_argument
@folder_argument
@click.option("--message", "-m", required=True, metavar="TEXT", help="The edit's hypothesis.")
@run_options
@options.as_json
def submit(path: Path, folder: Path, message: str, as_json: bool, **changes: Any) -> None:
    """Archive an edited checkout as the next generation, and score it on validation."""
    from regraft.engine import manual

    with _editing(path, changes, shows_results=as_json) as run:
        child = manual.submit(run, folder, message)
        leader = run.search.generations[run.search.leader().id]
        needs_a_reader = leader.id == child.id and run.challenger.needs_a_reader(child)
    if as_json:
        show_json(child.as_json() | {"leader": leader.id})
    else:
        show(f"Generation {child.id}, child of {child.parent}: {outcome(child)}")
        ahead = f"Generation {leader.id} leads, at {validation_score(leader)}."
        show("It leads." if leader.id == child.id else ahead)
        if needs_a_reader:
            show("It changes a file that gives the number, so --review-model or you must read it.")
        if child.status == "suspect" or needs_a_reader:
            show(summaries.how_to_accept(path, child.id))
        show(summaries.next_steps_of_an_editor(path))
    sys.exit(1 if child.status == "invalid" else 0)


@click.command()
@options.run_argument
@run_options
@options.pruning
@options.fail_unless_gain
@options.as_json
def finish(path: Path, as_json: bool, **changes: Any) -> None:
    """End a stopped run's search as it stands, and test its winner against generation 0."""
    from regraft.cli.results import show_result
    from regraft.engine import manual

    with _editing(path, changes) as run:
        manual.finish(run)
    show_result(path, as_json)


@click.command()
@options.run_argument
@options.prune_allowance
@run_options
@options.as_json
def prune(path: Path, as_json: bool, **changes: Any) -> None:
    """Drop the winner's changes that earn nothing, and say what each of the others is worth.

    What remains is a new generation. If the run has finished, it is tested.
    """
    from regraft.cli.results import show_result
    from regraft.engine import manual

    with _editing(path, changes | {"prune": True}) as run:
        pruning, is_finished = manual.prune(run), run.store.note("state") == "finished"
    if not pruning:
        show("Generation 0 is the best, so there is nothing to prune.", err=True)
    elif not (is_finished or as_json):
        show("\n".join(pruning.lines()))
    show_result(path, as_json)


@click.command()
@options.run_argument
@click.argument("generation", metavar="GEN")
@click.option("--message", "-m", required=True, metavar="REASON", help="Why its gain is fair.")
def accept(path: Path, generation: str, message: str) -> None:
    """Say that you have read a generation's diff, and overrule the objections to it."""
    from regraft.cli.results import show_result
    from regraft.engine import acceptance

    accepted = acceptance.accept(path, generation, message)
    show(f"Generation {accepted.generation} is accepted.")
    for objection in accepted.overruled:
        show(f"  Overruled: {objection.sentence}")
    if accepted.needs_a_test:
        show(f"It leads. Test it: {command_line('finish', path)}")
    elif accepted.has_a_verdict:
        show_result(path, as_json=False)
