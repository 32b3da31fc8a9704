"""The folder of results that a meta agent gets. agent/results.py describes and reads it.

Training rows go in whole. Of validation there are aggregates only, and of test nothing.
"""

import json
from collections.abc import Sequence
from functools import lru_cache

from regraft.archive.directory import RunDirectory
from regraft.evaluation.evaluator import step_name
from regraft.files.tree import File, Tree, json_file, under
from regraft.gateway.record import Record
from regraft.gateway.transcript import fenced, markdown
from regraft.records import Generation, Json
from regraft.workspace.git import Objects

MOST_ANCESTORS, MOST_SIBLINGS = 8, 16
LARGEST_FILE = 200_000  # bytes


def gather_evidence(
    run: RunDirectory, objects: Objects, parent: Generation, known: Sequence[Generation]
) -> Tree:
    """`known` are the generations that had finished when this child's turn came."""
    ancestors = [parent]
    while ancestors[-1].parent is not None and len(ancestors) <= MOST_ANCESTORS:
        ancestors.append(known[ancestors[-1].parent])
    siblings = [other for other in known if other.parent == parent.id][-MOST_SIBLINGS:]
    files, attempts = _training(run, parent), []
    for other in sorted([*siblings, *ancestors[:-1]], key=lambda other: -other.id):
        before = known[other.parent or 0]
        attempts.append(
            _attempt(other, before, "sibling" if other.parent == parent.id else "ancestor")
        )
        files |= under(
            f"attempts/gen_{other.id}",
            _changes(objects, before.tree_id, other.tree_id, tuple(other.changed[:20])),
        )
    if len(ancestors) > 1:  # What the oldest change replaced has been tried too.
        child, oldest = ancestors[-2:]
        replaced = _files(objects, oldest.tree_id, tuple(child.changed[:20]))
        files |= under(f"attempts/gen_{oldest.id}", replaced)
    summary = {"parent": {"generation": parent.id, **_scores(parent)}, "attempts": attempts}
    # Time differs from run to run. Kept out of the summary, it cannot change a prompt.
    timing = {
        f"gen_{g.id}": g.summary and g.summary.seconds_per_task for g in [*ancestors, *siblings]
    }
    return files | {"summary.json": json_file(summary), "timing.json": json_file(timing)}


def _scores(generation: Generation) -> Json:
    summary = generation.summary
    return {
        "validation_score": generation.val,
        "tokens_per_task": summary and round(summary.tokens_per_task),
        "dollars_per_task": (summary and summary.cost_per_task) or None,
        "crashed_tasks": (summary and summary.errors) or None,
    }


def _attempt(other: Generation, before: Generation, relation: str) -> Json:
    return {
        "generation": other.id,
        "relation": relation,
        "status": other.status,
        "reason": None if other.status == "raced_out" else other.reason,
        "score_before": before.val,
        **_scores(other),
        "changed": other.changed[:20],
    }


@lru_cache(maxsize=4 * (MOST_ANCESTORS + MOST_SIBLINGS))
def _changes(objects: Objects, before: str, after: str, paths: tuple[str, ...]) -> Tree:
    if not paths:
        return {}
    patch = File(objects.diff(before, after)[:LARGEST_FILE])
    return _files(objects, after, paths) | {"patch.diff": patch}


@lru_cache(maxsize=MOST_ANCESTORS)
def _files(objects: Objects, tree_id: str, paths: tuple[str, ...]) -> Tree:
    entries = {path: entry for path, entry in objects.entries(tree_id).items() if path in paths}
    files = objects.read_entries(entries).items()
    small = {path: File(file.data) for path, file in files if len(file.data) < LARGEST_FILE}
    return under("files", small)


def _training(run: RunDirectory, parent: Generation) -> Tree:
    files, lines, record = {}, [], Record(run.store.db)
    for result in run.store.results(parent.id, "train"):
        if result.score is None:  # There is nothing to learn from it.
            continue
        row = run.rows["train"][result.position]
        facts: dict[str, object] = {**row.inputs(), "target": row.target}
        facts |= {
            name: getattr(result, name) for name in ("prediction", "score", "error", "feedback")
        }
        lines.append(json.dumps(facts, ensure_ascii=False) + "\n")
        exchanges = record.exchanges(parent.id, step_name("train", result.position, 0))
        head = "\n".join(f"{name}: {value}" for name, value in facts.items() if value is not None)
        files[f"train/{row.key}.md"] = File(f"{fenced(head)}\n\n{markdown(exchanges)}".encode())
    return files | {"train/results.jsonl": File("".join(lines).encode())}
