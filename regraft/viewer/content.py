"""What the page shows, as plain data."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from regraft.archive.directory import RunDirectory
from regraft.evaluation import scores
from regraft.evaluation.exam import step_name
from regraft.evaluation.stats import mean_interval
from regraft.gateway.record import Record
from regraft.gateway.transcript import conversation, readable_arguments, text_of
from regraft.loop.status import ancestry, run_status
from regraft.records import SPLITS, Generation, Result, Split
from regraft.wording import dollars, duration, spend
from regraft.workspace.git import Objects

Json = dict[str, Any]
LONGEST_TEXT, LONGEST_DIFF = 20_000, 300_000  # characters


def overview(run: RunDirectory) -> Json:
    status, generations, record = run_status(run), run.store.generations(), Record(run.store.db)
    priced = bool(status["cost_usd"])
    for facts in status["generations"]:
        spent = record.spent(facts["id"])
        searching = record.spent(facts["id"], with_test=False)
        facts["spent"] = (searching.cost or 0) if priced else searching.tokens
        facts["spent_text"] = spend(spent.cost, spent.tokens)
        cost, tokens = facts["cost_per_task"], facts["tokens_per_task"]
        facts["per_task"] = dollars(cost) if cost else tokens and f"{tokens:,.0f} tokens"
    return status | {
        "name": run.path.resolve().name,
        "models": list(dict.fromkeys([run.settings.meta_model, run.settings.task_model])),
        "spend_unit": "US dollars" if priced else "tokens",
        "spent_text": (
            f"{spend(status['cost_usd'], status['tokens'])}, {duration(status['seconds'])}"
        ),
        "path": [each.id for each in ancestry(generations, status["best"] or 0)],
    }


def arms(runs: list[Json]) -> list[Json]:
    """By label: the mean test gain over its runs, with an interval if there are several."""
    grouped = defaultdict(list)
    for number, run in enumerate(runs):
        grouped[run["label"] or "(no label)"].append(number)
    found = []
    for label, numbers in grouped.items():
        tests = [runs[number]["test"] for number in numbers if runs[number]["test"]]
        gains = [test["delta"] for test in tests]
        arm: Json = {"label": label, "runs": numbers, "tested": len(tests)}
        arm["best"] = fmean(test["best"] for test in tests) if tests else None
        arm["delta"] = fmean(gains) if gains else None
        found.append(arm | {"ci95": mean_interval(gains)[1:] if len(gains) > 1 else None})
    return found


class Details:
    """Of one run's generations."""

    def __init__(self, run: RunDirectory) -> None:
        self.store, self.record, self.objects = (
            run.store,
            Record(run.store.db),
            Objects(run.objects),
        )
        self.generations, self.repeats = run.store.generations(), run.settings.repeats
        self.rows = {split: run.store.rows(split) for split in SPLITS}

    def of(self, number: int, with_traces: bool = True) -> Json:
        own = self.generations[number]
        parent = self.generations[own.parent or 0]
        tasks = [task for split in SPLITS for task in self._tasks(own, split, with_traces)]
        return {
            "diffs": {
                "parent": self._diff(parent, own),
                "first": self._diff(self.generations[0], own),
            },
            "chat": self._conversation(number, "meta"),
            "tasks": tasks,
        }

    def _diff(self, old: Generation, new: Generation) -> str:
        if not new.tree_id or new.tree_id == old.tree_id:
            return ""
        return _cut(
            self.objects.diff(str(old.tree_id), new.tree_id).decode(errors="replace"), LONGEST_DIFF
        )

    def _tasks(self, own: Generation, split: Split, with_traces: bool) -> list[Json]:
        """Validation and training compare with the parent, and test with generation 0."""
        results = self._results(own.id, split)
        other = self._results(0 if split == "test" else own.parent or 0, split) if own.id else {}
        tasks = []
        for position, attempts in results.items():
            row, shown = self.rows[split][position], attempts[0]
            texts = {"input": row.input, "target": row.target, "prediction": shown.prediction}
            texts |= {"error": shown.error or "", "feedback": shown.feedback or ""}
            task: Json = {"split": split, "position": position, "id": row.id}
            task["score"] = scores.by_task(attempts)[0]
            task["before"] = scores.by_task(other[position])[0] if position in other else None
            step = step_name(split, position, shown.repeat)
            task["trace"] = self._conversation(own.id, step) if with_traces else None
            tasks.append(
                task | {k: _cut(v, LONGEST_TEXT if with_traces else 200) for k, v in texts.items()}
            )
        return tasks

    def _results(self, number: int, split: Split) -> dict[int, list[Result]]:
        grouped = defaultdict(list)
        for result in self.store.results(number, split):
            if result.repeat < self.repeats:
                grouped[result.position].append(result)
        return grouped

    def _conversation(self, number: int, step: str) -> list[Json]:
        """With each tool call's result beside the call."""
        turns: list[Json] = []
        waiting: dict[str, Json] = {}
        for message in conversation(self.record.exchanges(number, step)):
            text = _cut(text_of(message), LONGEST_TEXT)
            if call := waiting.pop(message.get("tool_call_id", ""), None):
                call["result"] = text
                continue
            turns.append({"role": message["role"], "text": text, "calls": []})
            for made in message.get("tool_calls", []):
                arguments = _cut(readable_arguments(made["function"]["arguments"]), LONGEST_TEXT)
                waiting[made["id"]] = {"name": made["function"]["name"], "arguments": arguments}
                turns[-1]["calls"].append(waiting[made["id"]])
        return turns


def _cut(text: str, limit: int) -> str:
    return (
        text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit:,} more characters]"
    )
