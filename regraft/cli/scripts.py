"""The commands behind run_meta_agent.py and run_eval.py."""

from pathlib import Path
from typing import Any

import click

from regraft.cli import options
from regraft.cli.output import Command, show


@click.command(cls=Command)
@click.option(
    "--git_dir", required=True, type=options.PATH, help="The repository that holds the base commit."
)
@click.option("--base_commit", required=True, metavar="COMMIT", help="What the patch is against.")
@click.option(
    "--repo_path",
    "repo",
    default="./",
    metavar="PATH",
    show_default=True,
    help="The agent to edit.",
)
@click.option(
    "--evals_folder",
    default="./outputs/",
    type=options.PATH,
    show_default=True,
    help="Results of run_eval.py.",
)
@click.option(
    "--iterations_left", type=click.IntRange(min=0), metavar="N", help="Told to the meta agent."
)
@click.option(
    "--outdir", default=".", type=options.PATH, help="For model_patch.diff. Default: this folder."
)
@click.option(
    "--chat_history_file",
    type=options.PATH,
    help="Default: chat_history.md in --outdir, else in outputs/.",
)
@options.tasks
@options.model
@click.option("--task-model", metavar="M", help="For the task agent, when the edit is tried.")
@options.sandbox
@options.requirement
@options.editing
@options.spending
@options.config
def run_meta_agent(
    git_dir: Path,
    base_commit: str,
    evals_folder: Path,
    iterations_left: int | None,
    outdir: Path,
    chat_history_file: Path | None,
    config: Path | None,
    **flags: Any,
) -> None:
    """Let the meta agent edit a copy of the repository, write the patch, and apply the edit.

    It can try its edit on the training rows of --domain, or else of the last run_eval.py.
    """
    from regraft.progress.terminal import terminal_progress
    from regraft.settings import load_settings
    from regraft.standalone.edit import Paths, edit_once

    history = (
        chat_history_file or (Path("outputs") if outdir == Path() else outdir) / "chat_history.md"
    )
    patch, settings = outdir / "model_patch.diff", load_settings(config, flags)
    top = git_dir.resolve().parent if git_dir.name == ".git" else git_dir.resolve()
    paths = Paths(Path(flags["repo"]).resolve(), top, evals_folder, patch, history)
    with terminal_progress() as progress:
        changed = edit_once(settings, paths, base_commit, iterations_left, progress)
    show(f"Changed: {', '.join(changed) or 'nothing'}\nPatch: {patch}\nConversation: {history}")


@click.command(cls=Command)
@options.tasks
@click.option(
    "--repo_path",
    "repo",
    metavar="PATH",
    help="The agent. Default: this folder if it is one, else the seed.",
)
@click.option(
    "--patch",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Applied to a copy, in order.",
)
@click.option(
    "--split", default="val", type=click.Choice(["train", "val", "test"]), show_default=True
)
@click.option(
    "--outdir",
    type=options.PATH,
    help="For predictions.csv and report.json. Default: outputs/eval/SPLIT.",
)
@options.model
@options.sandbox
@options.requirement
@options.parallel_tasks
@options.task_timeout
@options.task_tool_calls
@options.spending
@options.config
def run_eval(
    patch: tuple[Path, ...], split: Any, outdir: Path | None, config: Path | None, **flags: Any
) -> None:
    """Score the task agent on one split of a domain."""
    from regraft.progress.terminal import terminal_progress
    from regraft.settings import load_settings
    from regraft.standalone.evaluation import evaluate_once

    outdir = outdir or Path("outputs", "eval", split)
    with terminal_progress() as progress:
        report = evaluate_once(load_settings(config, flags), list(patch), split, outdir, progress)
    show(f"Score {report['score']:.3f} on {report['n']} {split} tasks. Details: {outdir}")
