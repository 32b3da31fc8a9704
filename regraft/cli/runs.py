"""regraft run, resume, steer and replay."""

from pathlib import Path
from typing import Any

import click

from regraft.cli import options
from regraft.cli.output import show


@click.command()
@options.tasks
@options.commands
@options.review_model
@options.totals
@options.endings
@options.editor
@options.pruning
@click.option("--out", metavar="RUN", help="The run directory. Default: a new one in outputs/.")
@click.option(
    "--repo",
    metavar="DIR",
    help="The agent to start from. Default: this folder if it is one, else the seed.",
)
@click.option(
    "--agent",
    metavar="NAME",
    help="Start from this specialist, on its own cases unless --domain is given.",
)
@options.agents_dir
@click.option("--from", "from_", metavar="RUN:GEN", help="Start from a generation of another run.")
@click.option("--meta-only", is_flag=True, help="With --from, carry over its meta agent alone.")
@click.option(
    "--meta-command",
    metavar="CMD",
    help="A command-line coding agent to make the edits. "
    "It gets the instruction on stdin and in $REGRAFT_INSTRUCTION.",
)
@click.option(
    "--meta-requirement", multiple=True, metavar="PACKAGE", help="A package that the command needs."
)
@click.option(
    "--manual",
    is_flag=True,
    help="Score generation 0, and stop. You or your coding agent make the edits: see checkout.",
)
@options.requirement
@options.config
@options.model
@options.role_models
@options.sandbox
@options.ray
@options.search
@options.parallel_tasks
@options.editing
@options.task_timeout
@options.task_tool_calls
@click.option("--branch", metavar="NAME", help="Make this branch at the end, if there is a gain.")
@click.option("--dry-run", is_flag=True, help="Estimate calls, tokens and cost, and stop.")
@options.as_json
def run(config: Path | None, as_json: bool, **flags: Any) -> None:
    """Evolve an agent or any repository, then test the best one against the first."""
    from regraft.cli.results import show_estimate, show_result
    from regraft.engine.start import start_run
    from regraft.planning.plan import plan_run
    from regraft.progress.terminal import terminal_progress
    from regraft.settings import load_settings
    from regraft.studio.evolution import for_a_run

    settings, overlay = for_a_run(load_settings(config, flags))
    with terminal_progress() as progress:
        if settings.dry_run:
            return show_estimate(plan_run(settings, progress), as_json, progress)
        path = start_run(settings, progress, overlay)
    show_result(path, as_json)


@click.command()
@options.run_argument
@options.totals
@options.endings
@options.editor
@options.pruning
@click.option(
    "--scorer", metavar="NAME", help="A mended or another scorer. Stored answers are scored again."
)
@click.option("--judge-model", metavar="M", help="Another judge. Stored answers are judged again.")
@options.review_model
@click.option(
    "--test-size", type=int, metavar="N", help="Give a metric's unclear verdict this many pairs."
)
@options.mount
@options.sandbox
@options.ray
@options.parallel_tasks
@options.as_json
def resume(path: Path, as_json: bool, **changes: Any) -> None:
    """Continue a stopped run, or extend a finished one. Totals count from the run's start."""
    from regraft.cli.results import show_result
    from regraft.engine.start import resume_run
    from regraft.progress.terminal import terminal_progress

    with terminal_progress() as progress:
        resume_run(path, changes, progress)
    show_result(path, as_json)


@click.command()
@options.run_argument
@click.argument("text")
def steer(path: Path, text: str) -> None:
    """Give the meta agent new directions, in a live or a stopped run.

    They are added to program.md, and replace those of an earlier steer. "" takes them away.
    """
    from regraft.engine.directions import add_directions

    directions = add_directions(path, text)
    change = "These directions hold" if directions.text else "Only program.md holds"
    show(f"{change} from generation {directions.first_generation}, the next to begin.")


@click.command()
@options.run_argument
@click.option(
    "--rerun", is_flag=True, help="Also run the task agents again, on their recorded replies."
)
@options.sandbox
def replay(path: Path, rerun: bool, sandbox: str | None) -> None:
    """Check a run's patches, scores, choices and files. Needs no key and no network."""
    from regraft.progress.figures import counted
    from regraft.progress.terminal import terminal_progress
    from regraft.results.replay import replay_run

    with terminal_progress() as progress:
        checked = replay_run(path, rerun, sandbox or "auto", progress)
    again = "made and scored again" if rerun else "scored again"
    predictions = (
        f"{counted(checked.predictions, 'prediction')} {again}, " if checked.predictions else ""
    )
    show(
        f"All agree: {counted(checked.generations, 'generation')}, {predictions}"
        "the choice of parents and winner, and the files.\n"
        "This shows that the run is consistent, not that its replies came from the model named."
    )
    if checked.taken_on_trust:
        show(
            f"{checked.taken_on_trust:,} scores from commands or terminals were taken as recorded."
        )
    for remark in checked.remarks:
        show(remark)
