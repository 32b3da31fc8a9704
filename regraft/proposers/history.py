"""What an editor is told of the generations so far, and the archive as files."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial

from regraft.archive.directory import RunDirectory
from regraft.files.tree import File, Tree, json_file, under
from regraft.gateway.record import Exchange, Record
from regraft.gateway.transcript import conversation, fenced, markdown, readable_arguments, text_of
from regraft.progress.text import shortened
from regraft.proposers.evidence import results_file
from regraft.proposers.failures import Case
from regraft.records import Generation, Json, Result
from regraft.sampling.base import Sampling
from regraft.stats.breakdown import SCORE
from regraft.stats.scores import by_task, in_set
from regraft.workspace.git import Objects

MOST_ANCESTORS, MOST_SIBLINGS, MOST_ATTEMPTS = 8, 16, 24
LONGEST_HYPOTHESIS = 1200  # characters
LARGEST_FILE, LARGEST_ARCHIVE = 200_000, 32 << 20  # bytes
# A relation is to the child that is being made, and the editor reads of its parent.
IN_WORDS = {"ancestor": "its ancestor", "sibling": "its child", None: "another branch"}
QUOTED_LINES = 30  # of a command's output
CONFIG = "agent/config.yaml"


class History:
    def __init__(self, run: RunDirectory, sampling: Sampling) -> None:
        self.run, self.objects, self.record = run, Objects(run.objects), Record(run.store.db)
        self.sampling, self.objective = sampling, sampling.objective
        # A finished generation never changes, and every later edit is told of it again.
        self._validation = cache(self._read_validation)
        self._conversation = lru_cache(maxsize=256)(self._read_conversation)
        self._patch = cache(self._read_patch)
        self._config = cache(self._read_config)

    def scores(self, parent: Generation, trained: Sequence[Result] = ()) -> str:
        """`trained` are its results on the training rows that the editor is shown."""
        may_be_named = partial(self._may_be_named, trained=trained)
        return self.objective.standing_of(parent, self._validation(parent.id), may_be_named)

    def outputs(self, parent: Generation, known: Sequence[Generation]) -> str:
        """Quote the parent's output, and that of its latest child whose attempt failed."""
        failed = [g for g in known if g.parent == parent.id and g.status == "invalid"]
        quoted = []
        for each in [*failed[-1:], parent]:
            if lines := self._output(each).splitlines()[-QUOTED_LINES:]:
                quote = fenced("\n".join(lines), "text")
                quoted.append(f"The output of generation {each.id} ends:\n{quote}")
        return "\n\n".join(quoted)

    def _output(self, generation: Generation) -> str:
        return self.sampling.output_in(
            lambda: in_set(self.run.store.results(generation.id, "val"), 0, 1)
        )

    def _may_be_named(self, name: str, trained: Sequence[Result]) -> bool:
        """A name that only validation has would be text from there, which no editor may read."""
        metric, _, group = name.removesuffix("]").partition("[")
        is_known = metric == SCORE or any(metric in result.metrics for result in trained)
        is_known = is_known and (
            not group or any(group in r.slices for r in self.run.rows["train"])
        )
        return is_known or any(bound.among([name]) for bound in self.objective.bounds)

    def attempts(self, parent: Generation, known: Sequence[Generation]) -> str:
        """Give each one's hypothesis and outcome. The parent's own relatives come first."""
        relations = _relations(parent, known)
        others = sorted(_finished(known)[1:], key=lambda g: (g.id not in relations, -g.id))
        lines = []
        for other in others[:MOST_ATTEMPTS]:
            relation = "this agent" if other.id == parent.id else IN_WORDS[relations.get(other.id)]
            lines += self.attempt(other, relation, known)
        return "\n".join(["Earlier attempts:", *lines]) if lines else ""

    def attempt(self, other: Generation, remark: str, known: Sequence[Generation]) -> list[str]:
        hypothesis = shortened(other.hypothesis or "None stated.", LONGEST_HYPOTHESIS)
        lines = [
            f"- Generation {other.id} ({remark}): {hypothesis}",
            f"  Outcome: {self._outcome(other, known[other.parent or 0])}",
        ]
        if other.edited:
            lines.append(f"  Changed: {shortened(', '.join(other.edited), 200)}")
        return lines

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
            if CONFIG in other.changed or not other.id:
                own |= self._config(str(other.tree_id))
            room -= sum(len(file.data) for file in own.values())
            files |= under(f"archive/gen_{other.id}", own)
        # Time differs from run to run. Kept out of the summaries, it cannot change a prompt.
        timing = {f"gen_{g.id}": g.summary.seconds_per_task for g in _finished(known) if g.summary}
        return files | {"timing.json": json_file(timing)}

    def _outcome(self, other: Generation, parent: Generation) -> str:
        new, old = self._validation(other.id), self._validation(parent.id)
        return self.objective.outcome_of(other, parent, new, old)

    def _summary(self, other: Generation) -> Json:
        fields: Json = other.as_json()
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
        shown = {position for child in children for position in child.shown_rows}
        results = self.run.store.results(other.id, "train") if shown else []
        rows = self.run.rows["train"]
        cases = [Case(rows[r.position], r) for r in results if r.position in shown]
        files = {
            "train_results.jsonl": results_file(c for c in cases if c.result.score is not None),
            "conversation.md": self._conversation(other.id),
            "output.log": File(self._output(other).encode(errors="replace")),
        }
        return {name: file for name, file in files.items() if file.data.strip()}

    def _patch_of(self, other: Generation) -> File:
        return self._patch(str(other.commit_id))

    def _read_validation(self, number: int) -> dict[int, float]:
        results = in_set(self.run.store.results(number, "val"), 0, self.run.spec.repeats)
        return {task: score for task, score in by_task(results).items() if score is not None}

    def _read_conversation(self, number: int) -> File:
        return File(markdown(self.record.exchanges(number, "meta")).encode(errors="replace"))

    def _read_patch(self, commit: str) -> File:
        patch = self.objects.diff(f"{commit}^", commit)
        return File(patch[:LARGEST_FILE] + (b"\n[cut]\n" if patch[LARGEST_FILE:] else b""))

    def _read_config(self, tree_id: str) -> Tree:
        """The seed's `configure` tool refuses a config that has been tried."""
        entries = {p: entry for p, entry in self.objects.entries(tree_id).items() if p == CONFIG}
        file = self.objects.read_entries(entries).get(CONFIG)
        return {"config.yaml": File(file.data[:LARGEST_FILE])} if file else {}


def hypothesis_in(exchanges: list[Exchange]) -> str | None:
    """Find a meta agent's account of its edit: as a rule, the last thing that it said."""
    turns = [turn for turn in conversation(exchanges) if turn["role"] == "assistant"]
    said = [text for turn in turns if (text := text_of(turn).strip())]
    calls = [call["function"] for turn in turns for call in turn.get("tool_calls", [])]
    if said:
        stated = [text for text in said if "hypothesis" in text.lower()]
        stated += filter(says_it_is_out_of_ideas, said[-1:])
        account = (stated or said)[-1]
    elif calls and calls[-1]["name"] == "configure":  # A small model says nothing else.
        account = f"Set {readable_arguments(calls[-1]['arguments'])}"
    else:
        return None
    return shortened(account, 2 * LONGEST_HYPOTHESIS).encode(errors="replace").decode()


def says_it_is_out_of_ideas(account: str | None) -> bool:
    return "out of ideas" in (account or "").lower()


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
