"""regraft init, check and doctor."""

import sys
from pathlib import Path
from typing import Any

import click

from regraft.cli import options
from regraft.cli.output import command_line, show
from regraft.progress.text import one_line


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=options.PATH)
def init(folder: Path) -> None:
    """Write the seed agent out as a git repository, or draft regraft.yaml for your own."""
    from regraft.workspace.initialise import initialise

    if not (draft := initialise(folder)):
        start = command_line("run", "--repo", folder, "--domain", "YOUR_DATA")
        return show(f"Made {folder}. Put your directions in its program.md, then: {start}")
    show(f"Drafted {folder / 'regraft.yaml'}.")
    for sentence in draft.unknown:
        show(f"Could not guess {sentence}")
    rows = ("--domain", "YOUR_DATA") if draft.needs_rows else ()
    show(f"Read it, then: {command_line('check', folder, *rows)}")


@click.command()
@click.argument("repo", metavar="[DIR]", default=".")
@options.tasks
@options.commands
@options.model
@options.role_models
@options.spending
@options.requirement
@options.sandbox
@options.task_timeout
@options.config
def check(config: Path | None, **flags: Any) -> None:
    """List all that would stop a run of the agent in DIR, for the price of three tasks."""
    from regraft.diagnostics.readiness import check_run
    from regraft.planning.blockers import Blocked
    from regraft.planning.commands import has_commands
    from regraft.progress.figures import figure, spend
    from regraft.progress.terminal import terminal_progress
    from regraft.settings import load_settings

    settings = load_settings(config, flags)
    with terminal_progress() as progress:
        if "domain" not in settings.model_fields_set and not has_commands(settings):
            progress.say("There is no --domain, so the agent is tried on built-in tasks.")
        found = check_run(settings, progress)
    for row, result in found.tried:
        if row.domain == "metric" and not row.target and result.score is not None:
            numbers = [f"{name} {figure(value)}" for name, value in result.metrics.items()]
            show(f"One attempt took {result.seconds:.1f} s, and gave {', '.join(numbers)}.")
        elif not (found.blockers and result.error):
            answer = f"crashed: {result.error}" if result.error else result.prediction
            score = "no score" if result.score is None else f"score {result.score:g}"
            show(f"{one_line(row.input)}\n  expected: {one_line(row.target)}")
            show(f"  answered: {one_line(answer)} ({score})")
    show(f"Spent: {spend(found.spent.cost, found.spent.tokens)}.")
    if found.blockers:
        if not found.tried:
            show("The agent itself has not been tried yet.")
        raise Blocked(found.blockers)
    show("Nothing stops a run.")


@click.command()
@options.sandbox
@options.model
@options.config
def doctor(config: Path | None, sandbox: str | None, model: str | None) -> None:
    """Check git, the sandbox and the models, and say which limits hold here."""
    from regraft.diagnostics.doctor import examine
    from regraft.settings import load_settings
    from regraft.settings.spec import RunSpec

    findings = list(
        examine(RunSpec.of(load_settings(config, {"sandbox": sandbox, "model": model})))
    )
    for finding in findings:
        text = finding.text.replace("\n", "\n" + " " * 18)
        mark = "warn" if finding.is_warning else "ok"
        show(f"{mark if finding.ok else 'FAIL':<6}{finding.subject:<12}{text}")
    sys.exit(0 if all(finding.ok for finding in findings) else 1)
