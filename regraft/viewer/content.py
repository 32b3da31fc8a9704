"""What the page shows of a whole run, as plain data."""

from regraft.archive.directory import RunDirectory
from regraft.experiments.arms import entry_of
from regraft.experiments.summary import summary_in
from regraft.gateway.models import NO_MODEL
from regraft.gateway.record import Record
from regraft.gateway.transcript import conversation, readable_arguments, text_of
from regraft.problems.catalogue import all_problems
from regraft.progress.figures import dollars, measurement, spend, troubles
from regraft.progress.text import one_line, shortened
from regraft.records import Generation, Json, Page
from regraft.results.explanation import why_it_stopped, why_it_won
from regraft.results.status import RunStatus, run_status
from regraft.search.lookup import ancestry, current_test
from regraft.stats.scores import in_set, summarise


def overview(run: RunDirectory, name: str) -> Json:
    status, run_spec = run_status(run), run.spec
    facts, generations = status.as_json(), status.generations
    could_win = {n.id for n in status.objective.contenders(status.objective.nodes(generations))}
    attempts, pages = run.store.count_results(), run.store.pages()
    for generation, own in zip(generations, facts["generations"], strict=True):
        own |= _about(generation, run) | _while_under_way(generation, run, status)
        own["notes"] = pages.get(generation.id, Page()).notes
        own["could_win"] = generation.id in could_win
        # The page asks for a generation's details again when this changes.
        made = attempts[generation.id], attempts[generation.parent or 0], attempts[0]
        own["version"] = repr((generation.tree_id, own["spent_text"], made, len(status.rescorings)))
    problem = all_problems().get(run_spec.problem or "")
    models = [run_spec.task_model, *([run_spec.meta_model] if run_spec.has_a_meta_model else [])]
    models += [run_spec.editor] if run_spec.editor else []
    return facts | {
        "name": name,
        "seed": run_spec.seed,
        "models": [each for each in dict.fromkeys(models) if each != NO_MODEL],
        "spent_text": status.spent_in_words(),
        "spend_text": status.purposes_in_words(),
        "explanation": _beside_the_headline(status),
        "seeks_a_record": run_spec.objective == "record",
        "best_known": float(problem.best_known) if problem else None,
        "testing": _about_the_test(run, status),
        "audit": summary_in(run.path, len(generations)),
        "why_it_won": why_it_won(generations, status.best, status.objective),
        "stop_text": why_it_stopped(status.stop_reason),
        "path": [each.id for each in ancestry(generations, status.best or 0)],
        "entry": entry_of(run, status, name),
    }


def _beside_the_headline(status: RunStatus) -> list[str]:
    """What each pruned change is worth has a table of its own."""
    in_the_table = set(status.pruning.lines()) if status.pruning else set()
    return [
        line
        for line in status.beside_the_headline()
        if line not in in_the_table or line.startswith("Pruning stopped")
    ]


def _about_the_test(run: RunDirectory, status: RunStatus) -> str | None:
    """Say what a run is doing once its search is over."""
    if status.state != "running" or not run.store.note("search_ended_by"):
        return None
    if not (test := current_test(status.generations, run.store.holdout_tests())):
        return "The search is over, and the winner is being chosen" + " and pruned" * run.spec.prune
    done = len(in_set(run.store.results(0, "test"), test.attempt_set, run.spec.repeats))
    total = f"up to {test.sizes[-1]}" if test.sizes else len(run.rows["test"]) * run.spec.repeats
    sides = f"Generation {test.best} is being tested beside generation 0"
    return f"{sides if test.best else 'Generation 0 is being tested'}: {done} of {total} done"


def _about(generation: Generation, run: RunDirectory) -> Json:
    record, summary = Record(run.store.db), generation.summary
    spent, searching = record.spent(generation.id), record.spent(generation.id, with_test=False)
    facts: Json = {
        "is_made": bool(generation.commit_id),
        "given_improver": generation.given_improver,
        "spent_text": spend(spent.cost, spent.tokens),
        "search_dollars": searching.cost or 0,
        "search_tokens": searching.tokens,
    }
    if summary:
        cost, tokens = summary.cost_per_task, summary.tokens_per_task
        facts["per_task"] = dollars(cost) if cost else tokens and f"{tokens:,.0f} tokens"
        facts["troubles"] = ", ".join(troubles(summary))
        facts["measured"] = measurement(summary) if summary.metric else None
    if summary and (again := in_set(run.store.results(generation.id, "val"), 1, run.spec.repeats)):
        second = summarise(run.rows["val"], again)
        facts["second_look"] = {"score": second.score, "n": second.n}
    if summary and summary.errors:
        error = shortened(run.store.commonest_error(generation.id, "val"), 1000)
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
