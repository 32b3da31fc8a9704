"""The command line. Commands import what they need when they run, so `--help` stays quick."""

import click

from regraft import __version__
from regraft.cli import (
    agents,
    audit,
    domains,
    improve,
    inspection,
    manual,
    problems,
    runs,
    setup,
    skill,
    views,
)
from regraft.cli.output import Group


@click.group(cls=Group)
@click.version_option(__version__, prog_name="regraft")
def main() -> None:
    """Run a repository that improves itself, and find out whether the gain is real."""


for command in (
    *(improve.improve, runs.run, runs.resume, runs.steer, runs.replay),
    *(manual.checkout, manual.try_edit, manual.submit, manual.prune, manual.finish),
    *(manual.accept, skill.skill),
    *(inspection.status, inspection.show_generation, inspection.diff),
    *(inspection.export, inspection.traces),
    *(views.view, views.report, audit.audit),
    *(setup.init, setup.check, setup.doctor, domains.domains, problems.problems, agents.agent),
):
    main.add_command(command)
