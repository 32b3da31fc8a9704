"""The command line. Commands import what they need when they run, so `--help` stays quick."""

import click

from regraft import __version__
from regraft.cli import agents, domains, editing, inspecting, running, setting_up, viewing
from regraft.cli.output import Group


@click.group(cls=Group)
@click.version_option(__version__, prog_name="regraft")
def main() -> None:
    """Run a repository that improves itself, and find out whether the gain is real."""


for command in (
    *(running.run, running.resume, running.steer, running.replay),
    *(editing.checkout, editing.try_edit, editing.submit, editing.finish, editing.skill),
    *(inspecting.status, inspecting.show_generation, inspecting.diff),
    *(inspecting.export, inspecting.traces),
    *(viewing.view, viewing.report),
    *(setting_up.init, setting_up.check, setting_up.doctor, domains.domains, agents.agent),
):
    main.add_command(command)
