"""regraft view and report."""

import contextlib
from pathlib import Path

import click

from regraft.cli import options
from regraft.cli.output import show, show_json

runs_argument = click.argument(
    "paths", metavar="RUN...", nargs=-1, required=True, type=options.PATH
)


@click.command()
@runs_argument
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8642, or any that is free.")
def view(paths: tuple[Path, ...], port: int | None) -> None:
    """Serve a page, on this machine only, that follows runs as they go."""
    from regraft.viewer.server import Viewer

    with Viewer(paths, port) as viewer, contextlib.suppress(KeyboardInterrupt):
        show(f"Open {viewer.address} (Ctrl-C stops it)")
        viewer.serve_forever()


@click.command()
@runs_argument
@click.option(
    "--out",
    type=options.PATH,
    metavar="DIR|FILE.html",
    help="Default: the run's own folder, or this one for several runs.",
)
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print the arms and their differences. A page is then written only with --out.",
)
def report(paths: tuple[Path, ...], out: Path | None, as_json: bool) -> None:
    """Write that page as one offline file, with the plot as SVG and the table as CSV."""
    from regraft.experiments.arms import experiment_of, in_words

    if as_json:
        show_json(experiment_of(paths))
    if as_json and not out:
        return
    from regraft.viewer.page import page_in, write_report  # matplotlib is slow to load.

    place = out or (paths[0] if len(paths) == 1 else Path())
    written, content = write_report(paths, place if place.suffix == ".html" else page_in(place))
    if paths[1:] and not as_json:
        for line in in_words(content):
            show(line)
    show(
        f"Wrote {', '.join(map(str, written))}. The page holds your rows and their answers.",
        err=as_json,
    )
