"""What to tell the people who review an exported agent, in Markdown."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import replace

from regraft.archive.directory import RunDirectory
from regraft.datasets.quotations import DISTINCTIVE
from regraft.files.tree import Tree
from regraft.gateway.transcript import fenced
from regraft.objectives.base import about_the_bounds
from regraft.progress.figures import counted, figure, per_task, some_of
from regraft.progress.markdown import as_code, as_text
from regraft.records import Generation
from regraft.records.metric import MEMORY, SECONDS
from regraft.records.verdict import Verdict
from regraft.results.comparison import patches_apart
from regraft.results.explanation import about_the_accepted, edited_outside, repeated_looks
from regraft.results.export import Export
from regraft.results.remeasurement import can_be_quoted, command_for
from regraft.results.status import RunStatus, run_status
from regraft.review.probes import CHECK
from regraft.runtime.parts import stored_sampling
from regraft.search.lookup import ancestry
from regraft.stats.intervals import relative_change
from regraft.stats.scores import in_set
from regraft.workspace.benchmark import HOME, without_benchmark
from regraft.workspace.git import Objects
from regraft.workspace.patches import changed_lines
from regraft.workspace.project import FILE, build_command

MOST_LINES, MOST_CHANGES, LONGEST_TITLE = 60, 20, 100


def summary(export: Export) -> str:
    status, generation = run_status(export.run), export.generation
    if generation.parent is None:
        said = "This is the agent that the run began with, unchanged."
        return "\n\n".join(["# Generation 0", *_result(status, export), said])
    task_patch, improver_patch = patches_apart(export.first, export.last)
    is_outside = any(each.is_submitted and not each.is_pruned for each in export.line)
    who = "A person or their coding agent" if is_outside else "A language model"
    return "\n\n".join(
        [
            *_title_and_reasons(export),
            "## Measurements",
            *_result(status, export),
            *_worth_of_each_change(status, export),
            _conditions(status, export),
            *_how_to_measure_again(export),
            *([] if export.ends else [_quoted(task_patch)]),  # A branch shows its own diff.
            *_about_the_improver(status, export, improver_patch),
            *(f"**Warning:** {warning}" for warning in warnings(export)),
            f"{who} wrote these changes, and regraft measured them.",
        ]
    )


def _title_and_reasons(export: Export) -> Iterator[str]:
    if description := export.story.description:
        yield f"# {as_text(description.title)}"
        yield as_text(description.summary)
        return
    messages = [message.strip().partition("\n\n")[::2] for message, _ in export.story.steps()]
    subjects = [subject for subject, _ in messages] or ["Update the meta agent"]
    title = "; ".join(subjects)
    if len(title) > LONGEST_TITLE and subjects[1:]:
        title = f"{subjects[0]}, and {counted(len(subjects) - 1, 'more change')}"
    yield f"# {as_text(title)}"
    for subject, body in messages:
        reason = as_text(" ".join(body.split()))
        yield from filter(None, [f"**{as_text(subject)}.** {reason}" if messages[1:] else reason])


def _result(status: RunStatus, export: Export) -> Iterator[str]:
    """The search's own numbers flatter its winner, so only a verdict's are given."""
    if not (verdict := _verdict_on(status, export)):
        yield "These changes were not put to the final test, so no gain is demonstrated."
        yield from (
            [fenced(" ".join(found))] if (found := export.generation.standing_objections) else []
        )
        return
    if verdict.measured and export.generation.id:
        yield _in_percent(export.run, verdict)
        yield from [fenced("\n".join(found))] if (found := _reservations(status, verdict)) else []
        return
    compared = status.objective.comparison(verdict, export.generation.id)
    yield f"{status.objective.title(in_full=True)}: {' '.join(compared.split())}"
    # These lines quote rows' ids and providers' errors, which must stay text.
    yield fenced("\n".join(replace(status, pruning=None).beside_the_headline()))
    if export.generation.id and stored_sampling(export.run).tasks("val"):
        yield f"For each task, before: {_cost(export.line[0])}. After: {_cost(export.generation)}."


def _verdict_on(status: RunStatus, export: Export) -> Verdict | None:
    return status.verdict if status.best == export.generation.id else None


def _in_percent(run: RunDirectory, verdict: Verdict) -> str:
    assert verdict.measured and verdict.details
    test, name = run.store.holdout_tests()[-1], verdict.measured.metric.name
    sides = (in_set(run.store.results(n, "test"), test.attempt_set, 1) for n in (0, test.best))
    pairs = [
        (a.score, b.score)
        for a, b in zip(*sides, strict=False)
        if a.score is not None and b.score is not None
    ]
    change = relative_change(
        [a for a, _ in pairs], [b for _, b in pairs], verdict.details.comparison
    )
    form = (run.store.printed_forms("test") or run.store.printed_forms("search")).get(name)
    unit = {SECONDS: " s", MEMORY: " MB"}.get(name) or (
        f" {form.unit}" if form and form.unit else ""
    )
    before, after = (as_text(figure(value, 4) + unit) for value in (verdict.baseline, verdict.best))
    if change:
        sign = -1 if change.delta < 0 else 1
        size, (low, high) = (
            f"{abs(change.delta):.1%}",
            (f"{x:.1%}" for x in sorted(sign * x for x in change[1:])),
        )
    else:
        sign = -1 if verdict.delta < 0 else 1
        size, (low, high) = (
            figure(abs(verdict.delta), 4),
            (figure(x, 4) for x in sorted(sign * x for x in verdict.ci95)),
        )
    spread = f"95% interval {low} to {high}" if verdict.measured.varied else "the same each time"
    inputs = (
        "on inputs that the author never saw"
        if verdict.measured.held_out
        else "made after the code was final"
    )
    return (
        f"{as_text(name)} {'falls' if sign < 0 else 'rises'} by **{size}** ({spread}), from "
        f"{before} to {after}: {verdict.in_words}. These are the means of "
        f"{counted(verdict.n, 'pair')} of runs, before and after in turn, {inputs}."
    )


def _reservations(status: RunStatus, verdict: Verdict) -> list[str]:
    assert verdict.details
    return [
        *(f"Objection: {each.sentence}" for each in verdict.objections),
        *about_the_bounds(verdict.details, status.best or 0),
        *(f"Pair {pair.id} is left out: {pair.reason}" for pair in verdict.details.left_out),
        *filter(None, [repeated_looks(verdict, status.tests_made)]),
        *about_the_accepted(ancestry(status.generations, status.best or 0)),
        *(status.commands.caveats if status.commands else []),
        *filter(None, [edited_outside(status.generations)]),
    ]


def _worth_of_each_change(status: RunStatus, export: Export) -> Iterator[str]:
    pruning = status.pruning
    if not pruning or (pruning.generation or pruning.winner) != export.generation.id:
        return
    weighed = [each for each in pruning.remaining if each.fate != "untried"][:MOST_CHANGES]
    if weighed and pruning.remaining[1:]:
        yield "What is lost when one change alone is taken out:"
        yield "\n".join(f"- {as_text(each.name)}: {each.in_words()}" for each in weighed)


def _conditions(status: RunStatus, export: Export) -> str:
    project, verdict = export.run.spec.project, _verdict_on(status, export)
    has_passed = export.generation.summary and all(
        each.challenge != CHECK
        for each in [*export.generation.objections, *(verdict.objections if verdict else [])]
    )
    check = (
        project.check
        and f"{as_code(project.check)} {'passes' if has_passed else 'does not always pass'}"
    )
    facts = {
        "Machine": verdict and as_text(export.run.store.note("machine", "not recorded")),
        "Checks": check or "none were run",
        "Basis": verdict and verdict.basis and as_text(verdict.basis.in_words()),
    }
    return "\n".join(f"- {name}: {fact}." for name, fact in facts.items() if fact)


def _how_to_measure_again(export: Export) -> Iterator[str]:
    run, project = export.run, export.run.spec.project
    if not project.eval:
        replay = as_code(shlex.join(["regraft", "replay", run.path.resolve().name, "--rerun"]))
        yield f"Beside the run's folder, this scores both sides again, on its replies: {replay}"
        return
    origin = run.header.get("origin") or {}
    ends = export.ends or (origin.get("commit", "HEAD~"), "HEAD")
    whole = Objects(run.objects).read(str(export.line[0].commit_id)) | run.store.hidden_files()
    files = {
        p: f
        for p, f in whole.items()
        if p not in without_benchmark(whole) and p != f"{HOME}/{FILE}"
    }
    needs = some_of([as_code(each) for each in project.requirements], 8)
    lines = [
        f"Run it in a clone that has {'this branch' if export.ends else 'these changes committed'}."
    ]
    lines += [f"It needs {needs}."] if needs else []
    if not can_be_quoted(files):
        files = {}
        lines.append(f"Both sides need the folder {HOME}, which is too large to quote here.")
    form = (run.store.printed_forms("test") or run.store.printed_forms("search")).get(
        project.metric or ""
    )
    command = command_for(
        project, files, export.last, ends, export.prefix, form.line if form else ""
    )
    yield f"<details><summary>One command to measure it again</summary>\n\n{' '.join(lines)}"
    yield f"{fenced(command, 'sh')}\n\n</details>"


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
