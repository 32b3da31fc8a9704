"""regraft improve."""

from pathlib import Path
from typing import Any

import click

from regraft.cli import options
from regraft.cli.output import show, show_json
from regraft.errors import Stopped


@click.command()
@click.argument("goal", metavar="SENTENCE")
@click.argument("repo", metavar="[DIR]", default=".")
@options.editor
@options.model
@options.review_model
@options.totals
@options.endings
@click.option("--no-prune", is_flag=True, help="Keep all of the winner's changes.")
@options.prune_allowance
@click.option("--branch", metavar="NAME", help="For a gain. Default: the sentence's first words.")
@click.option("--out", metavar="RUN", help="The run directory. Default: a new one in outputs/.")
@click.option("--yes", is_flag=True, help="Do not ask before the search begins.")
@click.option(
    "--dry-run", is_flag=True, help="Draft and test the benchmark, show the plan, and stop."
)
@options.mount
@options.requirement
@options.meta_timeout
@options.sandbox
@options.config
@options.as_json
def improve(config: Path | None, yes: bool, no_prune: bool, as_json: bool, **flags: Any) -> None:
    """Go from one sentence to a branch: draft a benchmark, search, prune and test."""
    from regraft.archive.directory import check_free
    from regraft.cli.results import show_result
    from regraft.drafting.offer import offer
    from regraft.drafting.preparation import Preparation
    from regraft.engine.start import start_run
    from regraft.progress.terminal import terminal_progress
    from regraft.settings import load_settings

    if (settings := load_settings(config, flags | {"prune": not no_prune})).out:
        check_free(Path(settings.out).expanduser())
    with terminal_progress() as progress:
        preparation = Preparation(settings, progress)
        plan = list(offer(preparation.tested_draft(), preparation.spent, progress))
        settings = preparation.what_is_left()
    show("\n".join(["", *plan, ""]), err=as_json)
    if settings.dry_run or not (yes or _is_confirmed()):
        show(
            f"Nothing was run. The same command takes up the draft in {preparation.folder}.",
            err=as_json,
        )
        return show_json({"benchmark": settings.benchmark, "plan": plan}) if as_json else None
    with terminal_progress() as progress:
        path = start_run(settings, progress)
    show_result(path, as_json)


def _is_confirmed() -> bool:
    try:
        return click.confirm("Begin?", default=None, err=True)
    except click.Abort:
        raise Stopped(
            "The plan got no answer. The draft is kept: repeat this, with --yes."
        ) from None
