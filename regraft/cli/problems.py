"""regraft problems."""

import click

from regraft.cli import options
from regraft.cli.output import show, show_json


@click.command()
@options.as_json
def problems(as_json: bool) -> None:
    """List the built-in problems, for `run --problem` and `audit --problem`."""
    from itertools import groupby

    from regraft.problems.catalogue import all_problems

    listed = all_problems().items()
    if as_json:
        return show_json({"problems": [{"name": name} | each.as_json() for name, each in listed]})
    for family, members in groupby(listed, lambda entry: entry[1].family):
        show(family.capitalize())
        for name, each in members:
            show(f"  {name}\n    {each.task}\n    {each.yardstick}")
