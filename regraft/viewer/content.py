"""What the page shows, as plain data."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from regraft.archive.directory import RunDirectory
from regraft.evaluation import scores
from regraft.evaluation.evaluator import step_name
from regraft.evaluation.stats import mean_interval
from regraft.gateway.models import NO_MODEL
from regraft.gateway.record import Record
from regraft.gateway.transcript import conversation, readable_arguments, text_of
from regraft.progress.formatting import dollars, measurement, spend, troubles
from regraft.records import SPLITS, Generation, Json, Result, Split
from regraft.results.status import run_status
from regraft.search.lookup import ancestry
from regraft.search.objective import nodes_of
from regraft.search.winner import contenders
from regraft.workspace.git import Objects

LONGEST_TEXT, LONGEST_DIFF = 20_000, 300_000  # characters
BRIEF_TEXT, BRIEF_DIFF = 120, 5_000


def overview(run: RunDirectory) -> Json:
    typed, record = run_status(run), Record(run.store.db)
    status, generations = typed.as_json(), typed.generations
    priced, settings = bool(status["cost_usd"]), run.settings
    could_win = {n.id for n in contenders(nodes_of(generations, settings), settings.max_cost_ratio)}
    models = (
        [settings.task_model] if settings.manual else [settings.meta_model, settings.task_model]
    )
    for generation, facts in zip(generations, status["generations"], strict=True):
        spent = record.spent(facts["id"])
        searching = record.spent(facts["id"], with_test=False)
        facts["spent"] = (searching.cost or 0) if priced else searching.tokens
        facts["spent_text"] = spend(spent.cost, spent.tokens)
        cost, tokens = facts["cost_per_task"], facts["tokens_per_task"]
        facts["could_win"] = generation.id in could_win
        summary = generation.summary
        facts["troubles"] = ", ".join(troubles(summary)) if summary else ""
        facts["measured"] = measurement(summary) if summary and summary.metric else None
        facts["per_task"] = dollars(cost) if cost else tokens and f"{tokens:,.0f} tokens"
    return status | {
        "name": run.path.resolve().name,
        "models": [name for name in dict.fromkeys(models) if name != NO_MODEL],
        "spend_unit": "US dollars" if priced else "tokens",
        "spent_text": typed.spent_in_words(),
        "explanation": typed.beside_the_headline(),
        "spend_text": typed.purposes_in_words(),
        "path": [each.id for each in ancestry(generations, status["best"] or 0)],
    }


def arms(runs: list[Json]) -> list[Json]:
    """Return, for each label, the mean test gain over its runs, with an interval if there are
    several.
    """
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
        self.store, self.record = run.store, Record(run.store.db)
        self.objects = Objects(run.objects)
        self.generations, self.repeats = run.store.generations(), run.settings.repeats
        self.rows, self.is_metric = run.rows, bool(run.settings.optimized_metric)

    def of(self, number: int, brief: bool = False) -> Json:
        """In `brief`, texts are cut short, and the only tasks are those whose score changed."""
        own = self.generations[number]
        first, parent = self.generations[0], self.generations[own.parent or 0]
        return {
            "brief": brief,
            "diffs": {
                "parent": _cut(self._diff(parent, own), BRIEF_DIFF if brief else LONGEST_DIFF),
                "first": None if brief else _cut(self._diff(first, own), LONGEST_DIFF),
            },
            "chat": self._conversation(number, "meta", BRIEF_TEXT if brief else LONGEST_TEXT),
            "tasks": [task for split in SPLITS for task in self._tasks(own, split, brief)],
        }

    def _diff(self, old: Generation, new: Generation) -> str:
        if not new.tree_id or new.tree_id == old.tree_id:
            return ""
        return self.objects.diff(str(old.tree_id), new.tree_id).decode(errors="replace")

    def _tasks(self, own: Generation, split: Split, brief: bool) -> Iterator[Json]:
        """Validation and training compare with the parent, and test with generation 0."""
        results = self.store.results(own.id, split)
        attempt_set = scores.shown_set(split, results, self.repeats)
        other = {}
        if own.id and (split == "test" or not self.is_metric):  # Only those attempts share seeds.
            other = self._results(0 if split == "test" else own.parent or 0, split, attempt_set)
        longest = BRIEF_TEXT if brief else LONGEST_TEXT
        for position, attempts in self._results(own.id, split, attempt_set).items():
            row, shown = self.rows[split][position], attempts[0]
            score = scores.by_task(attempts)[position]
            before = scores.by_task(other.get(position, [])).get(position)
            if brief and before in (None, score):
                continue
            texts = {"input": row.input, "target": row.target, "prediction": shown.prediction}
            texts |= {"error": shown.error or "", "feedback": shown.feedback or ""}
            step = step_name(split, position, shown.repeat)
            yield {name: _cut(text, longest) for name, text in texts.items()} | {
                "split": split,
                "position": position,
                "id": row.id,
                "score": score,
                "before": before,
                "trace": None if brief else self._conversation(own.id, step, longest),
            }

    def _results(self, number: int, split: Split, attempt_set: int) -> dict[int, list[Result]]:
        grouped = defaultdict(list)
        for result in scores.in_set(self.store.results(number, split), attempt_set, self.repeats):
            grouped[result.position].append(result)
        return grouped

    def _conversation(self, number: int, step: str, longest: int) -> list[Json]:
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


def _cut(text: str, limit: int) -> str:
    return (
        text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit:,} more characters]"
    )
