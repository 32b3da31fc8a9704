"""regraft status, show and export."""

from pathlib import Path

import click

from regraft.cli import options, summaries
from regraft.cli.output import show, show_json


@click.command()
@click.argument("path", metavar="RUN", type=options.PATH)
@options.as_json
def status(path: Path, as_json: bool) -> None:
    """Draw a run's family tree, with its scores and spend."""
    from regraft.archive.directory import read_run
    from regraft.loop.status import run_status

    with read_run(path) as run:
        state = run_status(run)
    if as_json:
        return show_json(state)
    reason = f" ({state['stop_reason'].replace('_', ' ')})" if state["stop_reason"] else ""
    spent = summaries.spend(state["cost_usd"], state["tokens"])
    title = f"{path}: {state['state']}{reason}. {spent}, {summaries.duration(state['seconds'])}."
    show("\n".join([title, "", *summaries.tree(state), "", *summaries.headline(state)]))


@click.command("show")
@click.argument("path", metavar="RUN", type=options.PATH)
@click.argument("name", metavar="GEN")
@click.option("--chat", is_flag=True, help="Also print the meta agent's conversation.")
@options.as_json
def show_generation(path: Path, name: str, chat: bool, as_json: bool) -> None:
    """Print one generation's result and patch. GEN is a number, or best."""
    from regraft.archive.directory import read_run
    from regraft.loop.status import find_generation
    from regraft.loop.views import Views

    with read_run(path) as run:
        generation, views = find_generation(run, name), Views(run)
        files = {
            name: file.data.decode(errors="replace")
            for name, file in views.files(generation).items()
        }
    if as_json:
        return click.echo(files["metadata.json"], nl=False)
    origin = "the seed" if generation.parent is None else f"child of {generation.parent}"
    show(f"Generation {generation.id}, {origin}: {generation.status}")
    show(f"{summaries.outcome(vars(generation))}\nFiles: {path / f'gen_{generation.id}'}\n")
    if chat:
        show(files.get("chat_history.md", ""))
    show(files["model_patch.diff"].rstrip("\n") or "No patch.")


@click.command()
@click.argument("path", metavar="RUN", type=options.PATH)
@click.argument("name", metavar="GEN|best")
@click.argument("destination", metavar="DIR", type=options.PATH)
def export(path: Path, name: str, destination: Path) -> None:
    """Write a generation out as a folder that runs without regraft."""
    from regraft.archive.directory import read_run
    from regraft.loop.export import export_folder
    from regraft.loop.status import find_generation

    with read_run(path) as run:
        generation = find_generation(run, name)
        export_folder(run, generation, destination)
    show(
        f"Wrote generation {generation.id} to {destination}. A model wrote this code: "
        "read it before you run it."
    )


@click.command()
@click.argument("path", metavar="RUN", type=options.PATH)
@click.argument("name", metavar="GEN|best")
@click.argument("destination", metavar="DIR", type=options.PATH)
def traces(path: Path, name: str, destination: Path) -> None:
    """Write a generation's conversations as ATIF, Harbor's trajectory format."""
    from regraft.archive.directory import read_run
    from regraft.loop.export import export_traces
    from regraft.loop.status import find_generation

    with read_run(path) as run:
        count = export_traces(run, find_generation(run, name), destination)
    show(f"Wrote {count} trajectories to {destination}.")
