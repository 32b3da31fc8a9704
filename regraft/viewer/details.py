"""What the page shows of one generation, as plain data."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from regraft.archive.directory import RunDirectory
from regraft.evaluation.evaluator import step_name
from regraft.files.tree import Tree
from regraft.gateway.record import Record
from regraft.gateway.transcript import conversation, readable_arguments, text_of
from regraft.records import SPLITS, Generation, Json, Page, Result, Split
from regraft.runtime.parts import stored_sampling
from regraft.stats import scores
from regraft.viewer.outputs import outputs_of
from regraft.workspace.checkout import patch_between
from regraft.workspace.git import Objects
from regraft.workspace.patches import readable


class Room(NamedTuple):
    """How many characters are kept of a text, and of a diff or a file. None keeps all."""

    text: int | None
    diff: int | None
    outputs: int  # bytes of kept files


WHOLE = Room(text=None, diff=None, outputs=32 << 20)
IN_A_FILE = Room(text=20_000, diff=300_000, outputs=2 << 20)
BRIEF = Room(text=120, diff=5_000, outputs=0)


class Details:
    """It reads the diffs, conversations and tasks of one run's generations."""

    def __init__(self, run: RunDirectory) -> None:
        self.store, self.record = run.store, Record(run.store.db)
        self.objects = Objects(run.objects)
        self.generations, self.repeats = run.store.generations(), run.spec.repeats
        self.rows, self.sampling = run.rows, stored_sampling(run)
        self._pages = run.store.pages()
        self._first_entries = self.objects.entries(str(self.generations[0].tree_id))

    def of(self, number: int, room: Room) -> Json:
        """In brief, the only tasks are those whose score changed."""
        own, brief = self.generations[number], room is BRIEF
        first, parent = self.generations[0], self.generations[own.parent or 0]
        return {
            "brief": brief,
            "diffs": {
                "parent": _cut(self._diff(parent, own), room.diff),
                "first": None if brief else _cut(self._diff(first, own), room.diff),
                "self": _cut(self._self_edit(own), room.diff),
            },
            "log": _end_of(self.store.edit_output(number), room.text),
            "scripts": {} if brief else self._pages.get(number, Page()).scripts,
            "outputs": outputs_of(self.store, number, room.outputs),
            "files": None if brief else self._changed_files(own, room),
            "chat": self._conversation(number, "meta", room.text),
            "tasks": [task for split in SPLITS for task in self._tasks(own, split, room)],
        }

    def _diff(self, old: Generation, new: Generation) -> str:
        if not new.tree_id or new.tree_id == old.tree_id:
            return ""
        return readable(self.objects.diff(str(old.tree_id), new.tree_id))

    def _self_edit(self, own: Generation) -> str:
        """Return what it changed in the improver that it was given."""
        if not own.self_edit:
            return ""
        trees = []
        for each in (self.generations[own.given_improver], own):
            entries = self.objects.entries(str(each.tree_id))
            changed = {path: entries[path] for path in own.self_edit if path in entries}
            trees.append(self.objects.read_entries(changed))
        return readable(patch_between(*trees).encode())

    def _changed_files(self, own: Generation, room: Room) -> Json:
        """From these, the page makes the diff between any two generations."""
        if not own.tree_id:
            return {}
        first, last = self._first_entries, self.objects.entries(own.tree_id)
        paths = sorted(path for path in first.keys() | last if first.get(path) != last.get(path))
        old, new = (
            self.objects.read_entries({p: e[p] for p in paths if p in e}) for e in (first, last)
        )
        return {p: {"first": _text_of(old, p, room), "own": _text_of(new, p, room)} for p in paths}

    def _tasks(self, own: Generation, split: Split, room: Room) -> Iterator[Json]:
        """Validation and training compare with the parent, and test with generation 0."""
        results = self.store.results(own.id, split)
        attempt_set = scores.shown_set(split, results, self.repeats)
        other: dict[int, list[Result]] = {}
        if own.id and (split == "test" or self.sampling.tasks(split)):  # Those share seeds.
            theirs = self.store.results(0 if split == "test" else own.parent or 0, split)
            other = self._by_position(theirs, attempt_set)
        for position, attempts in self._by_position(results, attempt_set).items():
            row, earlier = self.rows[split][position], other.get(position, [])
            score = scores.by_task(attempts)[position]
            before = scores.by_task(earlier).get(position)
            if room is BRIEF and before in (None, score):
                continue
            shown = [_attempt(result, room) for result in attempts]
            if room is not BRIEF:
                for each, result in zip(shown, attempts, strict=True):
                    step = step_name(split, position, result.repeat)
                    each["trace"] = self._conversation(own.id, step, room.text)
            yield {
                "split": split,
                "position": position,
                "id": row.id,
                "input": _cut(row.as_text(), room.text),
                "target": _cut(" OR ".join(row.right_answers), room.text),
                "slices": row.slices,
                "score": score,
                "before": before,
                "attempts": shown,
                "attempts_before": [_attempt(result, room) for result in earlier],
            }

    def _by_position(self, results: list[Result], attempt_set: int) -> dict[int, list[Result]]:
        grouped = defaultdict(list)
        for result in scores.in_set(results, attempt_set, self.repeats):
            grouped[result.position].append(result)
        return grouped

    def _conversation(self, number: int, step: str, longest: int | None) -> list[Json]:
        """Return the conversation with each tool call's result beside the call."""
        turns: list[Json] = []
        waiting: dict[str, Json] = {}
        for message in conversation(self.record.exchanges(number, step)):
            text = _cut(text_of(message), longest)
            if call := waiting.pop(message.get("tool_call_id", ""), None):
                call["result"] = text
                continue
            turns.append({"role": message["role"], "text": text, "calls": []})
            for made in message.get("tool_calls", []):
                arguments = _cut(readable_arguments(made["function"]["arguments"]), longest)
                waiting[made["id"]] = {"name": made["function"]["name"], "arguments": arguments}
                turns[-1]["calls"].append(waiting[made["id"]])
        return turns


def _attempt(result: Result, room: Room) -> Json:
    texts = {"prediction": result.prediction, "error": result.error, "feedback": result.feedback}
    cut = {name: _cut(text or "", room.text) for name, text in texts.items()}
    return cut | {"score": result.score, "metrics": result.metrics}


def _text_of(files: Tree, path: str, room: Room) -> str:
    if not (file := files.get(path)):
        return ""
    if b"\0" in file.data or (room.diff and len(file.data) > room.diff):
        return f"[{len(file.data):,} bytes, with the id {file.id}]"
    return file.data.decode(errors="replace")


def _end_of(text: str, limit: int | None) -> str:
    return text if limit is None or len(text) <= limit else f"[…]\n{text[-limit:]}"


def _cut(text: str, limit: int | None) -> str:
    if limit is None or len(text) <= limit:
        return text
    return f"{text[:limit]}\n[{len(text) - limit:,} more characters, which `regraft view` shows]"
