"""What to tell the people who review an exported agent, in Markdown."""

import json
from collections.abc import Iterator

from regraft.datasets.quotations import DISTINCTIVE
from regraft.files.tree import Tree
from regraft.gateway.transcript import fenced
from regraft.progress.figures import outcome, per_task
from regraft.records import Generation
from regraft.results.comparison import patches_apart
from regraft.results.export import Export
from regraft.results.status import RunStatus, run_status
from regraft.runtime.parts import stored_sampling
from regraft.workspace.patches import changed_lines
from regraft.workspace.project import build_command

MOST_LINES = 60


def summary(export: Export) -> str:
    status, generation = run_status(export.run), export.generation
    if status.verdict and status.best == generation.id:
        compared = status.objective.comparison(status.verdict, generation.id)
        result = f"{status.objective.title(in_full=True)}: {' '.join(compared.split())}"
        # These lines quote rows' ids and providers' errors, which must stay text.
        result += "\n\n" + fenced("\n".join(status.beside_the_headline()), "text")
    else:
        result = "This generation has no test score, so no gain is demonstrated."
        result += "\n\n" + fenced(f"In the search: {outcome(generation)}", "text")
    title = f"## Generation {generation.id} of a regraft run"
    if generation.parent is None:
        return f"{title}\n\n{result}\n\nThis is the agent that the run began with, unchanged."
    task_patch, improver_patch = patches_apart(export.first, export.last)
    is_outside = any(ancestor.edited_outside for ancestor in export.line)
    costs = f"For each task, before: {_cost(export.line[0])}. After: {_cost(generation)}."
    return "\n\n".join(
        [
            title,
            result,
            *([costs] if stored_sampling(export.run).tasks("val") else []),
            f"{'An outside editor' if is_outside else 'A model'} made these changes, "
            f"by way of generations {' → '.join(str(g.id) for g in export.line)}:",
            _quoted(task_patch),
            *_about_the_improver(status, export, improver_patch),
            *(f"**Warning:** {warning}" for warning in warnings(export)),
        ]
    )


def _quoted(patch: bytes) -> str:
    lines = changed_lines(patch)
    more = [f"and {len(lines) - MOST_LINES} more lines"] if lines[MOST_LINES:] else []
    return fenced("\n".join(lines[:MOST_LINES] + more) or "none", "diff")


def _about_the_improver(status: RunStatus, export: Export, patch: bytes) -> Iterator[str]:
    if not (records := status.about_the_improvers()) and not patch:
        return
    yield "### Self-edits"
    if "meta_agent.py" not in export.last or not export.improver:
        yield "The meta agent edited itself during the run. None of that is in these changes."
    else:
        best = f" Improver {status.best_improver} has the best record: export it `--as improver`."
        yield (
            f"The meta agent here is improver {export.improver}, and no score above says anything "
            f"about it.{best * (status.best_improver != export.improver)}"
        )
        yield from [_quoted(patch)] if patch else []
    yield from [fenced("\n".join(records), "text")] if records else []


def warnings(export: Export) -> Iterator[str]:
    if not export.run.spec.project.eval and (copied := _count_copied_rows(export)):
        yield f"{copied} training rows were copied into the code. Check that they may be shared."
    if packages := export.run.spec.requirement:
        yield f"the agent was given packages that none of its files list: {', '.join(packages)}."
    if command := build_command(export.last, export.run.spec.project.build):
        yield f"the agent has a build step. Run `{command}` before you use it."
    yield from export.warnings
    if export.needs_rows:
        yield "the agent reads the training rows, so they come with it, under `domains/`."


def _count_copied_rows(export: Export) -> int:
    """Count the training rows whose text is new in the code, also as JSON, YAML or Python."""

    def text(tree: Tree) -> str:
        contents = [tree[path].data for path in export.changed if path in tree]
        return " ".join(b" ".join(contents).decode(errors="replace").split())

    before, after = text(export.first), text(export.last)
    copied = 0
    for row in export.run.store.rows("train"):
        start = " ".join(row.input.split())[:200]
        quoted = [json.dumps(row.input)[1:-1][:200], repr(row.input)[1:-1][:200]]
        forms = [start, start.replace("'", "''"), *quoted]
        if len(start) >= DISTINCTIVE and any(f in after and f not in before for f in forms):
            copied += 1
    return copied


def _cost(generation: Generation) -> str:
    return per_task(generation.summary) if generation.summary else "not measured"
