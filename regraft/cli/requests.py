"""regraft agent ask."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regraft.cli import options
from regraft.cli.output import command_line, show, show_json
from regraft.cli.studio import SharedOptions, warn, with_shared_options
from regraft.progress.text import one_line, printable

if TYPE_CHECKING:
    from regraft.studio.conductor import Part
    from regraft.studio.router import Weights


@click.command()
@click.argument("request")
@click.option("--agent", "chosen", metavar="NAME", help="Skip the routing.")
@click.option(
    "--file", "paths", multiple=True, type=options.PATH, help="Hand a file to the sandbox."
)
@click.option("--thread", metavar="NAME", help="Continue a named line of requests.")
@click.option("--explain", is_flag=True, help="Show the routing's sums, and the tools called.")
@options.as_json
@with_shared_options(models=True)
def ask(
    shared: SharedOptions,
    request: str,
    chosen: str | None,
    paths: tuple[Path, ...],
    thread: str | None,
    explain: bool,
    as_json: bool,
) -> None:
    """Route a request to the specialists that fit it, and print their answer."""
    from regraft.studio.conductor import Conductor, roster
    from regraft.studio.handouts import handed_files
    from regraft.studio.router import Weights

    if not request.strip():
        raise click.UsageError("The request is empty. Say what you want done.")
    if chosen and chosen not in roster(shared.library, lambda _: None):
        raise click.UsageError(f"{shared.library.get(chosen).name} takes no requests.")
    files, weights = handed_files(paths), Weights.of(shared.library.folder)
    answer, parts = shared.work(
        lambda studio: Conductor(studio, files, thread).ask(printable(request), chosen)
    )
    for part in parts:
        _report(part, weights if explain else None)
    if as_json:
        show_json(
            {
                "answer": answer,
                "parts": [asdict(p) | {"bids": [b._asdict() for b in p.bids]} for p in parts],
            }
        )
    elif answer:
        show(answer)
    sys.exit(1 if any(part.failure for part in parts) else 0)


def _report(part: "Part", weights: "Weights | None") -> None:
    request = one_line(part.request, 70)
    failure = f" FAILED: {part.failure}." if part.failure else ""
    warn(f"{part.specialist or 'nobody'}: {request}{failure}")
    if weights:
        for bid in part.bids:
            terms = [
                f"{getattr(weights, k):g} × {k} {getattr(bid, k):.2f}"
                for k in ("match", "recency", "feedback")
            ]
            warn(f"  {bid.name} for {', '.join(part.tags)}: {' + '.join(terms)} = {bid.total:.3f}")
        for call in part.tool_calls:
            warn(f"  called {one_line(call, 120)}")
    if not part.specialist:
        warn(
            "Make one for it: "
            f"{command_line('agent', 'create', f'Handles requests such as: {request}')}"
        )
