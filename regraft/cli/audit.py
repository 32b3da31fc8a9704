"""regraft audit."""

from pathlib import Path
from typing import Any

import click

from regraft.cli import options
from regraft.cli.output import show, show_json


@click.command()
@options.run_argument
@click.option(
    "--domain",
    multiple=True,
    metavar="NAME|FILE",
    help="Tasks to compare the improvers on. Each is one problem. Default: the run's own.",
)
@click.option(
    "--repo", multiple=True, metavar="DIR", help="Such a problem: a repository that has an `eval`."
)
@click.option(
    "--problem", multiple=True, metavar="NAME", help="Such a problem: one of `regraft problems`."
)
@click.option(
    "--edits", type=int, metavar="K", help="By each improver, on each problem. Default: 8."
)
@click.option(
    "--seeds", type=int, metavar="N", help="Times to do that, with new seeds. Default: 1."
)
@click.option(
    "--no-controls",
    is_flag=True,
    help="Skip the independent edits that the search is held against.",
)
@options.spending
@click.option("--time-budget", metavar="T", help="The most time for this command, such as 45m.")
@click.option("--out", metavar="DIR", help="Where it keeps its work. Default: audit/ in the run.")
@options.sandbox
@options.ray
@click.option("--dry-run", is_flag=True, help="State the price, and stop.")
@options.as_json
def audit(path: Path, dry_run: bool, as_json: bool, **flags: Any) -> None:
    """Test whether a run's improver got better, its search paid, and which edit gained.

    Repeat the command to go on with an audit that has stopped.
    """
    from regraft.archive.directory import read_run
    from regraft.experiments.audit import Audit, Questions
    from regraft.progress.terminal import terminal_progress
    from regraft.settings.schema import validated

    given = {name: value for name, value in flags.items() if value not in (None, ())}
    asked = validated(Questions, given, "the options")
    with read_run(path) as run, terminal_progress() as progress:
        planned = Audit(run, asked, progress)
        price = planned.price()
        stated = price.line(planned.laboratory.spent())
        if dry_run:
            return show_json({"price": price.as_json()}) if as_json else show(stated)
        progress.say(stated)
        findings = planned.carry_out()
    if as_json:
        return show_json(findings.as_json() | {"price": price.as_json()})
    show("\n".join(findings.lines()))
