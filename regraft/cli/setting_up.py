"""regraft init and doctor."""

import sys
from pathlib import Path

import click

from regraft.cli import options
from regraft.cli.output import command_line, show


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=options.PATH)
def init(folder: Path) -> None:
    """Write the seed agent out as a git repository, or draft regraft.yaml for your own."""
    from regraft.workspace.initialise import initialise

    drafted = initialise(folder)
    done = (
        f"Drafted {drafted}. Check it"
        if drafted
        else f"Made {folder}. Put your directions in its program.md"
    )
    show(f"{done}, then: {command_line('run', '--repo', folder, '--domain', 'YOUR_DATA')}")


@click.command()
@options.sandbox
@options.model
@options.config
def doctor(config: Path | None, sandbox: str | None, model: str | None) -> None:
    """Check git, the sandbox and the models, and say which limits hold here."""
    from regraft.diagnostics.doctor import examine
    from regraft.settings import load_settings

    findings = list(examine(load_settings(config, {"sandbox": sandbox, "model": model})))
    for finding in findings:
        text = finding.text.replace("\n", "\n" + " " * 18)
        mark = "warn" if finding.is_warning else "ok"
        show(f"{mark if finding.ok else 'FAIL':<6}{finding.subject:<12}{text}")
    sys.exit(0 if all(finding.ok for finding in findings) else 1)
