"""What an editor is told of the generations so far, and the archive as files."""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from statistics import stdev

from regraft.archive.directory import RunDirectory
from regraft.evaluation.breakdown import SCORE, broken_bounds, is_worth_showing
from regraft.evaluation.scores import by_task, in_set
from regraft.evaluation.stats import paired_difference
from regraft.files.tree import File, Tree, json_file, under
from regraft.gateway.record import Exchange, Record
from regraft.gateway.transcript import conversation, markdown, readable_arguments, text_of
from regraft.progress.formatting import counted, difference, dollars, figure, troubles
from regraft.proposers.evidence import results_file
from regraft.proposers.failures import Case, shortened
from regraft.records import Generation, Json, Result
from regraft.workspace.git import Objects

MOST_ANCESTORS, MOST_SIBLINGS, MOST_ATTEMPTS = 8, 16, 24
MOST_FILES = 20  # that are named of one patch
LONGEST_HYPOTHESIS = 600  # characters
LARGEST_FILE, LARGEST_ARCHIVE = 200_000, 32 << 20  # bytes
# A relation is to the child that is being made, and the editor reads of its parent.
IN_WORDS = {"ancestor": "its ancestor", "sibling": "its child", None: "another branch"}
MOST_PARTS = 40  # metrics and slices


class History:
    def __init__(self, run: RunDirectory, shown_for: Callable[[Generation], list[int]]) -> None:
        self.run, self.objects, self.record = run, Objects(run.objects), Record(run.store.db)
        self._shown_for = shown_for
        # A finished generation never changes, and every later edit is told of it again.
        self._validation = cache(self._read_validation)
        self._conversation = lru_cache(maxsize=256)(self._read_conversation)
        self._patch = cache(self._read_patch)
        self._files = lru_cache(maxsize=4 * MOST_ATTEMPTS)(self._read_files)

    def scores(self, parent: Generation, trained: Sequence[Result] = ()) -> str:
        """`trained` are its results on the training rows that the editor is shown."""
        summary = parent.summary
        if not summary or parent.val is None:
            return f"This agent is generation {parent.id}. It has no score: {parent.reason}"
        tasks = list(self._validation(parent.id).values())
        error = stdev([*tasks, 0, 1]) / math.sqrt(len(tasks))  # The made-up two keep it above 0.
        parts = [
            f"validation score {parent.val:.3g} ± {error:.2f} (standard error) on "
            f"{counted(parent.val_n, 'task')}",
            *_costs(parent),
            *troubles(summary),
        ]
        lines = [f"This agent is generation {parent.id}: {', '.join(parts)}."]
        if len(summary.domains) > 1:
            lines += [f"- {k}: {d.score:.3g} on {d.n} tasks" for k, d in summary.domains.items()]
        bounds = self.run.settings.bounds
        lines += [
            f"- {name}: {figure(each.score, 3)} on {counted(each.n, 'task')}"
            for name, each in summary.metrics.items()
            if is_worth_showing(name, bounds) and self._may_be_named(name, trained)
        ][:MOST_PARTS]
        lines += [f"It cannot win, since {fault}." for fault in broken_bounds(summary, bounds)]
        return "\n".join(lines)

    def _may_be_named(self, name: str, trained: Sequence[Result]) -> bool:
        """A name that only validation has would be text from there, which no editor may read."""
        metric, _, group = name.removesuffix("]").partition("[")
        is_known = metric == SCORE or any(metric in result.metrics for result in trained)
        is_known = is_known and (
            not group or any(group in r.slices for r in self.run.rows["train"])
        )
        return is_known or any(bound.among([name]) for bound in self.run.settings.bounds)

    def attempts(self, parent: Generation, known: Sequence[Generation]) -> str:
        """Give each one's hypothesis and outcome. The parent's own relatives come first."""
        relations = _relations(parent, known)
        others = sorted(_finished(known)[1:], key=lambda g: (g.id not in relations, -g.id))
        lines = []
        for other in others[:MOST_ATTEMPTS]:
            relation = "this agent" if other.id == parent.id else IN_WORDS[relations.get(other.id)]
            hypothesis = shortened(self._hypothesis(other) or "None stated.", LONGEST_HYPOTHESIS)
            lines += [
                f"- Generation {other.id} ({relation}): {hypothesis}",
                f"  Outcome: {self._outcome(other, known[other.parent or 0])}",
            ]
            if other.changed:
                lines.append(f"  Changed: {shortened(', '.join(other.changed), 200)}")
        return "\n".join(["Earlier attempts:", *lines]) if lines else ""

    def archive(self, known: Sequence[Generation]) -> Tree:
        """In a very long run, the oldest generations lose their conversations and results."""
        files: Tree = {}
        room = LARGEST_ARCHIVE
        for other in reversed(_finished(known)):
            own = self._bulky_files(other, known) if room > 0 else {}
            summary = self._summary(other) | ({} if room > 0 else {"left_out": "bulky files"})
            own["summary.json"] = json_file(summary)
            if other.changed:
                own["patch.diff"] = self._patch_of(other)
            room -= sum(len(file.data) for file in own.values())
            files |= under(f"archive/gen_{other.id}", own)
        return files

    def released_files(self, parent: Generation, known: Sequence[Generation]) -> Tree:
        """Meta agents in older runs print every field of this summary, so it must not grow."""
        relatives = [known[number] for number in sorted(_relations(parent, known), reverse=True)]
        files: Tree = {}
        attempts = []
        for other in relatives:
            attempts.append(_released_attempt(other, parent, known))
            if other.changed:
                own = self._files(str(other.tree_id), tuple(other.changed[:MOST_FILES]))
                own = own | {"patch.diff": self._patch_of(other)}
                files |= under(f"attempts/gen_{other.id}", own)
        if ancestors := [other for other in relatives if other.id <= parent.id]:
            child = ancestors[-1]  # What the oldest change replaced has been tried too.
            oldest = known[child.parent or 0]
            replaced = self._files(str(oldest.tree_id), tuple(child.changed[:MOST_FILES]))
            files |= under(f"attempts/gen_{oldest.id}", replaced)
        summary = {"parent": {"generation": parent.id, **_scores(parent)}, "attempts": attempts}
        # Time differs from run to run. Kept out of the summary, it cannot change a prompt.
        timing = {f"gen_{g.id}": g.summary.seconds_per_task for g in _finished(known) if g.summary}
        return files | {"summary.json": json_file(summary), "timing.json": json_file(timing)}

    def _outcome(self, other: Generation, before: Generation) -> str:
        parts = []
        if other.status != "evaluated" or other.reason:
            parts.append(f"{other.status.replace('_', ' ')}: {shortened(other.reason or '', 300)}")
        old, new = self._validation(before.id), self._validation(other.id)
        if other.summary and (shared := [task for task in new if task in old]):
            change = paired_difference([old[n] for n in shared], [new[n] for n in shared])
            parts.append(
                f"validation score {other.val:.3g} on {counted(other.val_n, 'task')}, "
                f"{difference(*change)} beside generation {before.id}"
            )
            parts += [*_costs(other), *troubles(other.summary)]
        if other.training_gain:
            parts.append(f"{other.training_gain:+.3g} training rows")
        return "; ".join(parts) + "."

    def _summary(self, other: Generation) -> Json:
        fields: Json = other.as_json() | {"hypothesis": self._hypothesis(other)}
        del fields["seconds_per_task"]
        if metrics := fields.pop("metrics", None):
            fields["metrics"] = {k: v for k, v in metrics.items() if self._may_be_named(k, ())}
        spent = self.record.spent_on(other.id, "meta")
        return fields | {
            "edit_tokens": int(spent.token_budget),
            "edit_dollars": spent.budget or None,
        }

    def _bulky_files(self, other: Generation, known: Sequence[Generation]) -> Tree:
        """Of its training results, only those go in that are there whatever the timing."""
        children = [child for child in _finished(known) if child.parent == other.id]
        shown = {position for child in children for position in self._shown_for(child)}
        results = self.run.store.results(other.id, "train") if shown else []
        rows = self.run.rows["train"]
        cases = [Case(rows[r.position], r) for r in results if r.position in shown]
        files = {
            "train_results.jsonl": results_file(c for c in cases if c.result.score is not None),
            "conversation.md": self._conversation(other.id),
        }
        return {name: file for name, file in files.items() if file.data.strip()}

    def _hypothesis(self, other: Generation) -> str | None:
        if other.shown_rows is None:  # Format 1 stored none.
            return hypothesis_in(self.record.exchanges(other.id, "meta"))
        return other.hypothesis

    def _patch_of(self, other: Generation) -> File:
        return self._patch(str(other.commit_id))

    def _read_validation(self, number: int) -> dict[int, float]:
        results = in_set(self.run.store.results(number, "val"), 0, self.run.settings.repeats)
        return {task: score for task, score in by_task(results).items() if score is not None}

    def _read_conversation(self, number: int) -> File:
        return File(markdown(self.record.exchanges(number, "meta")).encode(errors="replace"))

    def _read_patch(self, commit: str) -> File:
        patch = self.objects.diff(f"{commit}^", commit)
        return File(patch[:LARGEST_FILE] + (b"\n[cut]\n" if patch[LARGEST_FILE:] else b""))

    def _read_files(self, tree_id: str, paths: tuple[str, ...]) -> Tree:
        entries = {p: entry for p, entry in self.objects.entries(tree_id).items() if p in paths}
        files = self.objects.read_entries(entries).items()
        return under("files", {p: File(f.data) for p, f in files if len(f.data) < LARGEST_FILE})


def hypothesis_in(exchanges: list[Exchange]) -> str | None:
    """Find a meta agent's account of its edit: as a rule, the last thing that it said."""
    turns = [turn for turn in conversation(exchanges) if turn["role"] == "assistant"]
    said = [text for turn in turns if (text := text_of(turn).strip())]
    calls = [call["function"] for turn in turns for call in turn.get("tool_calls", [])]
    if said:
        stated = [text for text in said if "hypothesis" in text.lower()]
        account = (stated or said)[-1]
    elif calls and calls[-1]["name"] == "configure":  # A small model says nothing else.
        account = f"Set {readable_arguments(calls[-1]['arguments'])}"
    else:
        return None
    return shortened(account, 4 * LONGEST_HYPOTHESIS).encode(errors="replace").decode()


def _finished(known: Sequence[Generation]) -> list[Generation]:
    return [other for other in known if other.status != "pending"]


def _relations(parent: Generation, known: Sequence[Generation]) -> dict[int, str]:
    """Name the nearest relatives of a new child of `parent`, by their numbers."""
    siblings = [other.id for other in _finished(known) if other.parent == parent.id]
    ancestors: list[int] = []
    while parent.parent is not None and len(ancestors) < MOST_ANCESTORS:
        ancestors.append(parent.id)
        parent = known[parent.parent]
    latest = siblings[-MOST_SIBLINGS:]
    return dict.fromkeys(ancestors, "ancestor") | dict.fromkeys(latest, "sibling")


def _costs(generation: Generation) -> list[str]:
    assert generation.summary
    costs = [f"{generation.summary.tokens_per_task:,.0f} tokens per task"]
    if cost := generation.summary.cost_per_task:
        costs.append(f"{dollars(cost)} per task")
    return costs


def _scores(generation: Generation) -> Json:
    summary = generation.summary
    return {
        "validation_score": generation.val,
        "tokens_per_task": summary and round(summary.tokens_per_task),
        "dollars_per_task": (summary and summary.cost_per_task) or None,
        "crashed_tasks": (summary and summary.errors) or None,
    }


def _released_attempt(other: Generation, parent: Generation, known: Sequence[Generation]) -> Json:
    return {
        "generation": other.id,
        "relation": "sibling" if other.parent == parent.id else "ancestor",
        "status": other.status,
        "reason": None if other.status == "raced_out" else other.reason,
        "score_before": known[other.parent or 0].val,
        **_scores(other),
        "changed": other.changed[:MOST_FILES],
    }
