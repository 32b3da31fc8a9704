"""regraft domains."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regraft.cli import options
from regraft.cli.output import show, show_json
from regraft.progress.figures import counted, some_of
from regraft.progress.text import one_line
from regraft.records import Row

if TYPE_CHECKING:
    from regraft.diagnostics.domain_check import CheckedDomain

MOST_SHOWN = 50
LONGEST_EXAMPLE = 3000  # characters


@click.group(invoke_without_command=True)
@click.pass_context
def domains(context: click.Context) -> None:
    """List the domains that go by a name, or check one."""
    if context.invoked_subcommand:
        return
    from regraft.datasets.sources import WITH_VARIANTS
    from regraft.domains.base import DOMAINS
    from regraft.domains.catalogue import brings_its_tasks, known_domains, locate
    from regraft.settings import Settings

    for name in sorted({*known_domains(Settings()), *filter(brings_its_tasks, DOMAINS)}):
        goal = locate(name, Settings()).file.goal or ""
        show(f"{name + WITH_VARIANTS.get(name, ''):<20}{one_line(goal, 100)}")


@domains.command()
@click.argument("names", metavar="[NAME|PATH]...", nargs=-1)
@options.tasks
@options.sandbox
@options.parallel_tasks
@options.config
@options.as_json
def check(names: tuple[str, ...], config: Path | None, as_json: bool, **flags: Any) -> None:
    """Show how domains are read and scored, and try right and wrong answers on their scorers."""
    from regraft.diagnostics.domain_check import check_domains
    from regraft.progress.terminal import terminal_progress
    from regraft.settings import load_settings

    settings = load_settings(config, flags | {"domain": names + flags["domain"]})
    with terminal_progress() as progress:
        checked = check_domains(settings, progress)
    if as_json:
        show_json({"domains": [domain.as_json() for domain in checked]})
    else:
        show("\n".join(line for domain in checked for line in _in_words(domain)))
    sys.exit(1 if any(domain.failed for domain in checked) else 0)


def _in_words(domain: "CheckedDomain") -> Iterator[str]:
    sizes = ", ".join(f"{size:,} {split}" for split, size in domain.sizes.items())
    yield f"{domain.name}: {sizes}, scored by {domain.scorer}, since {domain.why}"
    for name, use in domain.dataset.used.items():
        yield f"  Column {one_line(name, 60)!r}: {use}"
    if ignored := [repr(one_line(name, 60)) for name in domain.dataset.ignored]:
        yield f"  Not shown to the agent: {some_of(ignored, 20)}"
    yield from _example(domain.example)
    total = len(domain.grades)
    for title, counts in (("Labels", domain.labels), ("Slices", domain.slices)):
        if shares := [f"{one_line(name, 40)} {n / total:.0%}" for name, n in counts.items()]:
            yield f"  {title}: {some_of(shares, 10)}"
    untried = f" {total - domain.tried:,} were not tried." if domain.tried < total else ""
    if domain.scorer == "judge":
        yield "  The judge was not tried, since this command calls no model."
    else:
        passed = domain.tried - len(domain.failed)
        yield f"  {passed:,} of {domain.tried:,} right answers pass.{untried}"
    if domain.scorer == "tests" and not domain.warnings:
        yield "  No task passes untouched."
    for row, grade in domain.failed[:MOST_SHOWN]:
        scored = "has no score" if grade.score is None else f"scores {grade.score:g}"
        yield f"  FAIL {one_line(row.id, 60)} {scored}. {one_line(grade.feedback or '', 300)}"
    if warnings := domain.dataset.warnings + domain.warnings:
        yield f"  Read the {counted(len(warnings), 'warning')} above before you trust a score."


def _example(row: Row) -> Iterator[str]:
    yield f"  One task, as the agent gets it{' in messages' if row.messages else ''}:"
    text = row.as_text()
    yield from (f"    | {line}".rstrip() for line in text[:LONGEST_EXAMPLE].splitlines())
    if rest := text[LONGEST_EXAMPLE:]:
        yield f"    and {len(rest):,} more characters, which --json has"
    if row.target:
        yield f"  Its target: {' OR '.join(one_line(each, 200) for each in row.right_answers[:5])}"
