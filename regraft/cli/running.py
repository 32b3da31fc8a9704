"""regraft run, resume and replay."""

from pathlib import Path
from typing import Any

import click

from regraft.cli import options, summaries
from regraft.cli.output import command_line, one_line, show, show_json
from regraft.wording import duration, spend

SHOWN_LINES = 24  # of the winner's patch


@click.command()
@options.tasks
@options.totals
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
@options.config
@options.model
@click.option("--meta-model", metavar="M", help="For the meta agent only.")
@click.option("--task-model", metavar="M", help="For the task agent only.")
@options.sandbox
@options.ray
@options.search
@options.parallel_tasks
@options.editing
@options.task_timeout
@options.task_tool_calls
@click.option("--dry-run", is_flag=True, help="Estimate calls, tokens and cost, and stop.")
@options.as_json
def run(config: Path | None, as_json: bool, **flags: Any) -> None:
    """Evolve an agent, then test the best one against the first."""
    from regraft.cli.terminal import terminal_progress
    from regraft.loop.start import start_run
    from regraft.settings import load_settings
    from regraft.studio.evolving import for_a_run

    settings, overlay = for_a_run(load_settings(config, flags))
    with terminal_progress() as progress:
        if settings.dry_run:
            return _show_estimate(settings, progress, as_json)
        path = start_run(settings, progress, overlay)
    _show_result(path, as_json)


@click.command()
@click.argument("path", metavar="RUN", type=options.PATH)
@options.totals
@options.sandbox
@options.ray
@options.parallel_tasks
@options.as_json
def resume(path: Path, as_json: bool, **changes: Any) -> None:
    """Continue a stopped run, or extend a finished one. Totals count from the run's start."""
    from regraft.cli.terminal import terminal_progress
    from regraft.loop.start import resume_run

    with terminal_progress() as progress:
        resume_run(path, changes, progress)
    _show_result(path, as_json)


@click.command()
@click.argument("path", metavar="RUN", type=options.PATH)
@click.option(
    "--rerun", is_flag=True, help="Also run the task agents again, on their recorded replies."
)
@options.sandbox
def replay(path: Path, rerun: bool, sandbox: str | None) -> None:
    """Check a run's patches, scores, choices and files. Needs no key and no network."""
    from regraft.cli.terminal import terminal_progress
    from regraft.loop.replay import replay_run

    with terminal_progress() as progress:
        checked = replay_run(path, rerun, sandbox or "auto", progress)
    show(
        f"All agree: {checked['generations']} generations, {checked['predictions']:,} predictions"
        f"{' made and' * rerun} scored again, the choice of parents and winner, and the files.\n"
        "This shows that the run is consistent, not that its replies came from the model named."
    )
    if checked["taken_on_trust"]:
        show(f"{checked['taken_on_trust']:,} rewards of terminal tasks were taken as recorded.")


def _show_result(path: Path, as_json: bool) -> None:
    from regraft.archive.directory import read_run
    from regraft.loop.status import ancestry, run_status
    from regraft.viewer.page import write_report
    from regraft.workspace.git import Objects
    from regraft.workspace.patches import changed_lines

    write_report([path], path / "report.html", with_extras=False)
    with read_run(path) as finished:
        status = run_status(finished)
        if as_json:
            return show_json(status)
        line = ancestry(finished.store.generations(), status["best"])
        patch = Objects(finished.objects).diff(str(line[0].commit_id), str(line[-1].commit_id))
    if status["best"]:
        show(
            f"\nBest: generation {status['best']} "
            f"({' → '.join(str(g.id) for g in line)}). It changed:"
        )
        lines = changed_lines(patch)
        for text in lines[:SHOWN_LINES]:
            show(f"  {one_line(text, 120)}")
        if len(lines) > SHOWN_LINES:
            show(f"  and {len(lines) - SHOWN_LINES} more lines")
    else:
        show("\nBest: generation 0. No child beat it.")
    show("\n".join(["", *summaries.headline(status)]))
    show(f"Spent: {spend(status['cost_usd'], status['tokens'])}, {duration(status['seconds'])}.")
    show(f"See why: {path / 'report.html'}")
    show(f"Export it: {command_line('export', path, 'best', f'{path.resolve().name}-best')}")


def _show_estimate(settings: Any, progress: Any, as_json: bool) -> None:
    from functools import reduce

    from regraft.evaluation.stats import detectable_gain
    from regraft.loop.estimate import ASSUMPTIONS, estimate
    from regraft.loop.start import describe_plan, plan_run
    from regraft.records import Usage

    plan = plan_run(settings, progress)
    usage = estimate(plan)
    usage["total"] = reduce(Usage.plus, usage.values())
    if as_json:
        gain = detectable_gain(len(plan.tasks.rows["test"]))
        return show_json(
            {role: each._asdict() for role, each in usage.items()} | {"detectable_gain": gain}
        )
    show("\n".join(describe_plan(plan)))
    show(f"Estimate for {plan.settings.generations} generations:")
    for role, each in usage.items():
        show(f"  {role:<6}{each.calls:>8,} calls, {spend(each.cost, each.tokens)}")
    show(ASSUMPTIONS)
