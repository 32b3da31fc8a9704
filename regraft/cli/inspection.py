"""regraft status, show, diff, export and traces."""

from pathlib import Path

import click

from regraft.cli import options, summaries
from regraft.cli.output import command_line, show, show_json
from regraft.progress.figures import outcome, some_of
from regraft.progress.text import one_line


@click.command()
@options.run_argument
@options.as_json
def status(path: Path, as_json: bool) -> None:
    """Draw a run's family tree, with its scores and spend."""
    from regraft.archive.directory import read_run
    from regraft.results.status import run_status

    with read_run(path) as run:
        state = run_status(run)
    if as_json:
        return show_json(state.as_json())
    reason = f" ({state.stop_reason.replace('_', ' ')})" if state.stop_reason else ""
    title = f"{path}: {state.state}{reason}. {state.spent_in_words()}."
    lines = [title, *summaries.spending(state), "", *summaries.tree(state), ""]
    if records := state.about_the_improvers():
        lines += [*records, ""]
    notices = [notice.line() for notice in state.notices]
    show("\n".join([*lines, *summaries.headline(state), *notices]))


@click.command("show")
@options.run_argument
@click.argument("name", metavar="GEN")
@click.option("--chat", is_flag=True, help="Also print the meta agent's conversation.")
@click.option(
    "--follow",
    is_flag=True,
    help="First print the conversation as it happens, until the edit is made.",
)
@options.as_json
def show_generation(path: Path, name: str, chat: bool, follow: bool, as_json: bool) -> None:
    """Print one generation's result and patch. GEN is a number, or best."""
    from regraft.archive.directory import read_run
    from regraft.engine.generation_files import GenerationFiles
    from regraft.results.follower import follow_edit
    from regraft.search.lookup import find_generation
    from regraft.workspace.patches import readable

    if follow:
        for turns in follow_edit(path, name):
            show(turns, err=as_json)
    with read_run(path) as run:
        generation, folders = find_generation(run, name), GenerationFiles(run)
        files = {
            name: file.data.decode(errors="replace")
            for name, file in folders.files(generation).items()
        }
    if as_json:
        return click.echo(files["metadata.json"], nl=False)
    origin = "the seed" if generation.parent is None else f"child of {generation.parent}"
    show(f"Generation {generation.id}, {origin}: {generation.status}")
    show(f"{outcome(generation)}\nFiles: {path / f'gen_{generation.id}'}\n")
    if generation.hypothesis and not chat:
        show(f"Its editor said: {generation.hypothesis}\n")
    if generation.self_edit:
        changed = some_of(generation.self_edit, 20)
        show(f"It holds a new improver: {generation.given_improver} with {changed} changed.\n")
    elif set(generation.changed) - set(generation.edited):
        show(f"Its patch also puts improver {generation.given_improver} in its parent's place.\n")
    if review := generation.review:
        finding = "fair" if review.is_fair else "unfair" if review.is_fair is False else "no answer"
        show(f"Its review by {review.model}: {finding}. {review.reason}\n")
    if chat and not follow:
        show(files.get("chat_history.md", ""))
    show(readable(files["model_patch.diff"].encode()).rstrip("\n") or "No patch.")


@click.command()
@options.run_argument
@click.argument("names", metavar="A B", nargs=2)
@options.as_json
def diff(path: Path, names: tuple[str, str], as_json: bool) -> None:
    """Compare two generations: their scores, the tasks that differ, and the patch from A to B."""
    from regraft.archive.directory import read_run
    from regraft.results.comparison import compare
    from regraft.search.lookup import find_generation
    from regraft.workspace.patches import readable

    with read_run(path) as run:
        compared = compare(run, find_generation(run, names[0]), find_generation(run, names[1]))
    if as_json:
        return show_json(compared.as_json())
    for generation in (compared.before, compared.after):
        show(f"Generation {generation.id}: {outcome(generation)}")
    if compared.shared:
        show(f"Of the {compared.shared} validation tasks that both were scored on:")
        for verb, ids in (("fixed", compared.fixed), ("broke", compared.broken)):
            rows = f" (rows {one_line(', '.join(ids), 200)})" if ids else ""
            show(f"  generation {compared.after.id} {verb} {len(ids)}{rows}")
    if not compared.improver_patch:
        return show(f"\n{readable(compared.patch).rstrip() or 'Their files are the same.'}")
    show(f"\nTask edits:\n{readable(compared.task_patch).rstrip() or 'None.'}\n")
    show(
        "\n".join(["Self-edits:", *compared.improvers, readable(compared.improver_patch).rstrip()])
    )


@click.command()
@options.run_argument
@click.argument("name", metavar="GEN|best")
@click.argument("destination", metavar="DIR|FILE|BRANCH")
@click.option(
    "--as",
    "form",
    type=click.Choice(["folder", "patch", "branch", "improver", "artifacts"]),
    default="folder",
    show_default=True,
    help="improver is the meta agent alone, for `regraft run --improver`. artifacts are the "
    "files that --keep stored of its best attempt.",
)
@click.option(
    "--repo", type=options.PATH, help="For a branch. Default: where the run started from."
)
def export(path: Path, name: str, destination: str, form: str, repo: Path | None) -> None:
    """Take a generation out of a run, and print a summary for a pull request."""
    from regraft.archive.directory import read_run
    from regraft.results.export import Export, export_artifacts, export_improver
    from regraft.results.pull_request import summary
    from regraft.results.status import run_status

    with read_run(path) as run:
        if form == "artifacts":
            show("\n".join(export_artifacts(run, name, Path(destination))))
            return show(f"Wrote them to {destination}.", err=True)
        if form == "improver":
            number = export_improver(run, name, Path(destination)).id
            show("\n".join(run_status(run).about_the_improvers() or ["It was never edited."]))
            use = command_line("run", "--improver", destination)
            return show(f"Wrote improver {number} to {destination}. Use it: {use}", err=True)
        chosen = Export(run, name)
        if form == "branch":
            show(summary(chosen, chosen.as_branch(destination, repo)))
        else:
            (chosen.as_patch if form == "patch" else chosen.as_folder)(destination)
            show(summary(chosen))
    caution = " Read the changes before you run it." if chosen.changed else " It has no changes."
    show(f"Wrote the {form} {destination}.{caution}", err=True)


@click.command()
@options.run_argument
@click.argument("name", metavar="GEN|best")
@click.argument("destination", metavar="DIR", type=options.PATH)
def traces(path: Path, name: str, destination: Path) -> None:
    """Write a generation's conversations as ATIF, Harbor's trajectory format."""
    from regraft.archive.directory import read_run
    from regraft.results.export import export_traces
    from regraft.search.lookup import find_generation

    with read_run(path) as run:
        count = export_traces(run, find_generation(run, name), destination)
    show(f"Wrote {count} trajectories to {destination}.")
