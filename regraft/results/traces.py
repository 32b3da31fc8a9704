"""Conversations in ATIF, the trajectory format of Harbor."""

import json
from collections.abc import Iterator

from regraft import __version__
from regraft.archive.directory import RunDirectory
from regraft.evaluation.evaluator import step_name
from regraft.gateway.record import Exchange, Record
from regraft.gateway.transcript import text_of
from regraft.records import SPLITS, Json

SOURCES = {"system": "system", "developer": "system", "user": "user", "assistant": "agent"}


def trajectories(run: RunDirectory, generation: int) -> Iterator[tuple[str, Json]]:
    """Return a file name and a trajectory, for the edit and for each task that called a model."""
    record = Record(run.store.db)
    steps: dict[str, Json] = {"meta": {}}
    for split in SPLITS:
        rows = run.store.rows(split)
        for result in run.store.results(generation, split):
            facts = {"task": rows[result.position].id, "score": result.score, "error": result.error}
            steps[step_name(split, result.position, result.repeat)] = facts
    for step, facts in steps.items():
        if exchanges := record.exchanges(generation, step):
            name = step.replace("/", "-")
            yield (
                f"{name}.json",
                trajectory(f"gen_{generation}-{name}", exchanges) | {"extra": facts},
            )


def trajectory(name: str, exchanges: list[Exchange]) -> Json:
    steps: list[Json] = []
    for exchange in exchanges:
        for message in exchange.messages:
            _add(steps, message)
        body = exchange.reply.body
        _add(steps, body.get("message") or {"role": "system", "content": body["error"]["message"]})
        if "message" in body:
            tokens = {
                "prompt_tokens": body["prompt_tokens"],
                "completion_tokens": body["reply_tokens"],
            }
            steps[-1]["metrics"] = tokens | {"cost_usd": exchange.reply.cost}
    measured = [step["metrics"] for step in steps if "metrics" in step]
    totals = {}
    for key in ("prompt_tokens", "completion_tokens", "cost_usd"):
        values = [each[key] for each in measured]
        totals[f"total_{key}"] = None if None in values else sum(values)
    options = exchanges[0].options
    agent = {"name": "regraft", "version": __version__, "model_name": options["model"]}
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": name,
        "agent": agent | {"tool_definitions": options.get("tools")},
        "steps": steps,
        "final_metrics": totals | {"total_steps": len(steps)},
    }


def _add(steps: list[Json], message: Json) -> None:
    """A tool's result belongs to the step that called it."""
    text, answered = text_of(message), message.get("tool_call_id")
    if steps and any(call["tool_call_id"] == answered for call in steps[-1].get("tool_calls", [])):
        results = steps[-1].setdefault("observation", {"results": []})["results"]
        results.append({"source_call_id": answered, "content": text})
        return
    steps.append(
        {
            "step_id": len(steps) + 1,
            "source": SOURCES.get(message["role"], "system"),
            "message": text,
        }
    )
    if message["role"] == "assistant":
        steps[-1]["reasoning_content"] = message.get("reasoning_content")
        steps[-1]["tool_calls"] = [
            {
                "tool_call_id": call["id"],
                "function_name": call["function"]["name"],
                "arguments": _arguments(call["function"]["arguments"]),
            }
            for call in message.get("tool_calls", [])
        ]


def _arguments(text: str) -> Json:
    try:
        return dict(json.loads(text).items())
    except (ValueError, AttributeError, RecursionError):
        return {"unparsed": text}
