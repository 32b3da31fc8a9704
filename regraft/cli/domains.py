"""regraft domains."""

import sys
from pathlib import Path
from typing import Any

import click

from regraft.cli import options
from regraft.cli.output import show
from regraft.progress.text import one_line

MOST_SHOWN = 50


@click.group(invoke_without_command=True)
@click.pass_context
def domains(context: click.Context) -> None:
    """List the domains that go by a name, or check one."""
    if context.invoked_subcommand:
        return
    from regraft.datasets.sources import WITH_VARIANTS
    from regraft.evaluation.catalogue import known_domains, locate
    from regraft.settings import Settings

    for name in sorted(known_domains(Settings())):
        goal = locate(name, Settings()).file.goal or ""
        form = f"{name}/TASK" if name in WITH_VARIANTS else name
        show(f"{form:<20}{one_line(goal, 100)}")


@domains.command()
@click.argument("names", metavar="[NAME|PATH]...", nargs=-1)
@options.tasks
@options.sandbox
@options.parallel_tasks
@options.config
def check(names: tuple[str, ...], config: Path | None, **flags: Any) -> None:
    """Load domains, and name the tasks whose own right answer or solution does not pass."""
    from regraft.diagnostics.domain_check import check_domains
    from regraft.progress.terminal import terminal_progress
    from regraft.settings import load_settings

    settings = load_settings(config, flags | {"domain": names + flags["domain"]})
    with terminal_progress() as progress:
        domains = list(check_domains(settings, progress))
    failures = 0
    for domain in domains:
        tried = [(row, grade) for row, grade in domain.grades if grade]
        failed = [(row, grade) for row, grade in tried if grade.score != 1]
        sizes = ", ".join(f"{size:,} {split}" for split, size in domain.sizes.items())
        show(f"{domain.name}: {sizes}, scored by {domain.scorer}")
        show(
            f"  For example: {one_line(domain.example.input, 70)} → "
            f"{one_line(domain.example.target, 40)}"
        )
        untried = len(domain.grades) - len(tried)
        left_out = f" {untried:,} were not tried." if untried else ""
        show(f"  {len(tried) - len(failed):,} of {len(tried):,} right answers pass.{left_out}")
        for row, grade in failed[:MOST_SHOWN]:
            scored = "has no score" if grade.score is None else f"scores {grade.score:g}"
            show(f"  FAIL {one_line(row.id, 60)} {scored}. {one_line(grade.feedback or '', 300)}")
        failures += len(failed)
    sys.exit(1 if failures else 0)
