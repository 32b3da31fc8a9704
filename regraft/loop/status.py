"""A run's state, as `regraft status --json` gives it."""

from typing import Any

from regraft.archive.directory import RunDirectory
from regraft.errors import InputError
from regraft.gateway.notices import Notice
from regraft.gateway.record import Record
from regraft.records import Generation

FACTS = ("domains", "errors", "cost_per_task", "tokens_per_task", "seconds_per_task")


def run_status(run: RunDirectory) -> dict[str, Any]:
    store, record = run.store, Record(run.store.db)
    state, reason = store.note("state", "running"), store.note("stop_reason")
    if state == "running" and not run.is_held():
        state, reason = "stopped", "killed"
    generations, looks, spent = store.generations(), store.looks(), record.spent()
    current = looks and looks[-1].searched == [g.id for g in generations if g.status != "pending"]
    test = looks[-1].test if current else None
    if test:
        test |= {"looks": len(looks), "in_sample": run.settings.no_holdout}
    unconfirmed = record.unconfirmed()
    return {
        "format": run.header["format"],
        "state": state,
        "stop_reason": reason,
        "label": run.settings.label,
        "best": looks[-1].best if current else _best_so_far(generations),
        "cost_usd": spent.cost,
        "tokens": spent.tokens,
        "calls": spent.calls,
        "spend": {
            purpose: {"cost_usd": usage.cost, "tokens": usage.tokens, "calls": usage.calls}
            for purpose, usage in record.spent_by_purpose().items()
        },
        "unconfirmed": {"cost_usd": unconfirmed.budget, "tokens": int(unconfirmed.token_budget)},
        "seconds": round(store.note("seconds", 0.0), 1),
        "blocked_hosts": store.note("blocked_hosts", []),
        "notices": [
            {"kind": notice.kind, "count": notice.times, "message": notice.line()}
            for notice in map(Notice._make, store.note("notices", []))
        ],
        "domains": {
            spec["name"]: test["domains"][spec["name"]] if test else None
            for spec in store.note("domains")
        },
        "generations": [summarise(generation) for generation in generations],
        "test": test,
    }


def summarise(generation: Generation) -> dict[str, Any]:
    own = ("id", "parent", "status", "reason", "val", "val_n")
    summary = {name: getattr(generation, name) for name in own}
    summary |= {name: generation.facts.get(name) for name in FACTS}
    return summary | {"changed_files": generation.changed}


def find_generation(run: RunDirectory, name: str) -> Generation:
    """`name` is a number, gen_N or "best"."""
    generations = run.store.generations()
    number = str(run_status(run)["best"] or 0) if name == "best" else name.removeprefix("gen_")
    if not number.isdecimal() or int(number) >= len(generations):
        raise InputError(
            f"{run.path} has no generation {name!r}. Give 0 to {len(generations) - 1}, or best."
        )
    if not generations[int(number)].commit_id:
        raise InputError(f"Generation {number} has not been made yet. Wait, or resume the run.")
    return generations[int(number)]


def ancestry(generations: list[Generation], number: int) -> list[Generation]:
    """From generation 0 down to this one."""
    line = [generations[number]]
    while line[-1].parent is not None:
        line.append(generations[line[-1].parent])
    return line[::-1]


def _best_so_far(generations: list[Generation]) -> int | None:
    scored = [(-(g.val or 0), g.id) for g in generations if g.status == "evaluated"]
    return min(scored)[1] if scored else None
