"""What the page shows of a whole run, as plain data."""

from regraft.archive.directory import RunDirectory
from regraft.experiments.arms import entry_of
from regraft.gateway.models import NO_MODEL
from regraft.gateway.record import Record
from regraft.gateway.transcript import conversation, readable_arguments, text_of
from regraft.progress.figures import dollars, measurement, spend, troubles
from regraft.progress.text import one_line
from regraft.records import Generation, Json
from regraft.results.explanation import why_it_stopped, why_it_won
from regraft.results.status import RunStatus, run_status
from regraft.search.lookup import ancestry


def overview(run: RunDirectory) -> Json:
    status, run_spec = run_status(run), run.spec
    facts, generations = status.as_json(), status.generations
    could_win = {n.id for n in status.objective.contenders(status.objective.nodes(generations))}
    attempts = run.store.count_results()
    for generation, own in zip(generations, facts["generations"], strict=True):
        own |= _about(generation, run) | _while_under_way(generation, run, status)
        own["could_win"] = generation.id in could_win
        # The page asks for a generation's details again when this changes.
        made = attempts[generation.id], attempts[generation.parent or 0], attempts[0]
        own["version"] = repr((generation.tree_id, own["spent_text"], made, len(status.rescorings)))
    models = [run_spec.task_model, *([run_spec.meta_model] if run_spec.has_a_meta_model else [])]
    models += [run_spec.editor] if run_spec.editor else []
    return facts | {
        "name": run.path.resolve().name,
        "seed": run_spec.seed,
        "models": [name for name in dict.fromkeys(models) if name != NO_MODEL],
        "spent_text": status.spent_in_words(),
        "spend_text": status.purposes_in_words(),
        "explanation": status.beside_the_headline(),
        "why_it_won": why_it_won(generations, status.best, status.objective),
        "stop_text": why_it_stopped(status.stop_reason),
        "path": [each.id for each in ancestry(generations, status.best or 0)],
        "entry": entry_of(run, status),
    }


def _about(generation: Generation, run: RunDirectory) -> Json:
    record, summary = Record(run.store.db), generation.summary
    spent, searching = record.spent(generation.id), record.spent(generation.id, with_test=False)
    facts: Json = {
        "is_made": bool(generation.commit_id),
        "spent_text": spend(spent.cost, spent.tokens),
        "search_dollars": searching.cost or 0,
        "search_tokens": searching.tokens,
    }
    if summary:
        cost, tokens = summary.cost_per_task, summary.tokens_per_task
        facts["per_task"] = dollars(cost) if cost else tokens and f"{tokens:,.0f} tokens"
        facts["troubles"] = ", ".join(troubles(summary))
        facts["measured"] = measurement(summary) if summary.metric else None
    if summary and summary.errors:
        error = one_line(run.store.commonest_error(generation.id, "val"), 1000)
        attempts = summary.n * run.spec.repeats
        facts["crashes"] = f"{summary.errors} of {attempts} crashed: {error}"
    return facts


def _while_under_way(generation: Generation, run: RunDirectory, status: RunStatus) -> Json:
    if generation.status != "pending" or status.state != "running":
        return {}
    if generation.commit_id:
        return {"activity": f"being scored ({len(run.store.results(generation.id, 'val'))} done)"}
    last_words = ""
    for turn in conversation(Record(run.store.db).exchanges(generation.id, "meta"))[-1:]:
        calls = [readable_arguments(c["function"]["arguments"]) for c in turn.get("tool_calls", [])]
        last_words = one_line(" ".join([text_of(turn), *calls]), 300)
    return {"activity": "being edited", "last_words": last_words}
