"""What to tell the people who review an exported agent, in Markdown."""

import json
from collections.abc import Iterator

from regraft.datasets.quotations import DISTINCTIVE
from regraft.files.tree import Tree
from regraft.gateway.transcript import fenced
from regraft.progress.figures import counted
from regraft.progress.markdown import as_text
from regraft.results.comparison import patches_apart
from regraft.results.export import Branch, Export
from regraft.results.measurements import Measurements
from regraft.results.remeasurement import how_to_measure_again
from regraft.results.status import RunStatus, run_status
from regraft.workspace.messages import without_prefix
from regraft.workspace.patches import changed_lines
from regraft.workspace.project import build_command

MOST_LINES, LONGEST_TITLE = 60, 100


def summary(export: Export, branch: Branch | None = None) -> str:
    status, generation = run_status(export.run), export.generation
    measurements = Measurements(export.run, status, generation)
    if generation.parent is None:
        said = "This is the agent that the run began with, unchanged."
        return "\n\n".join(["# Generation 0", *measurements.result(), said])
    task_patch, improver_patch = patches_apart(export.first, export.last)
    is_outside = any(each.has_an_outside_editor for each in export.line)
    told = export.story.description
    who = "A person or their coding agent" if is_outside else "A language model"
    return "\n\n".join(
        [
            *_title_and_reasons(export),
            "## Measurements",
            *([as_text(told.workload)] if told and told.workload else []),
            *measurements.result(),
            *measurements.worth_of_each_change(),
            "How it was measured:",
            measurements.conditions(),
            *how_to_measure_again(export, branch),
            *([] if branch else [_quoted(task_patch)]),  # A branch shows its own diff.
            *_about_the_improver(status, export, improver_patch),
            *(f"**Warning:** {warning}" for warning in warnings(export)),
            f"{who} wrote these changes. The tool regraft measured them.",
        ]
    )


def _title_and_reasons(export: Export) -> Iterator[str]:
    if description := export.story.description:
        yield f"# {as_text(description.title)}"
        yield as_text(description.summary)
        return
    messages = [message.strip().partition("\n\n")[::2] for message, _ in export.story.steps()]
    subjects = [subject for subject, _ in messages] or ["Update the meta agent"]
    title = "; ".join([subjects[0], *map(without_prefix, subjects[1:])])
    if len(title) > LONGEST_TITLE and subjects[1:]:
        title = f"{subjects[0]}, and {counted(len(subjects) - 1, 'more change')}"
    yield f"# {as_text(title)}"
    if messages[1:]:
        told = [f"{subject.removesuffix('.')}. {body}" for subject, body in messages]
        yield "\n".join(f"- {as_text(' '.join(each.split()))}" for each in told)
    else:
        yield from (as_text(" ".join(body.split())) for _, body in messages if body)


def _quoted(patch: bytes) -> str:
    lines = changed_lines(patch)
    more = [f"and {len(lines) - MOST_LINES} more lines"] if lines[MOST_LINES:] else []
    return fenced("\n".join(lines[:MOST_LINES] + more) or "none", "diff")


def _about_the_improver(status: RunStatus, export: Export, patch: bytes) -> Iterator[str]:
    if not (records := status.about_the_improvers()) and not patch:
        return
    yield "<details><summary>Self-edits</summary>"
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
    yield "</details>"


def warnings(export: Export) -> Iterator[str]:
    if not export.run.spec.project.eval and (copied := _count_copied_rows(export)):
        yield f"{copied} training rows were copied into the code. Check that they may be shared."
    if packages := export.run.spec.requirement:
        yield f"the agent was given packages that none of its files list: {', '.join(packages)}."
    if command := build_command(export.last, export.run.spec.project.build):
        yield f"this code has a build step. Run `{command}` before you use it."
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
