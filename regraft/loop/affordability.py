"""Find out early whether a budget can pay for generation 0, one child and the test."""

from collections.abc import Sequence
from statistics import fmean

from regraft.errors import OutOfBudget
from regraft.evaluation.lab import Lab
from regraft.gateway.budget import Amount, total
from regraft.loop.estimate import attempts_needed, estimate, shortest_edit, task_tokens
from regraft.records import Result
from regraft.wording import dollars


def check_before_spending(lab: Lab) -> None:
    """Stop if even tasks with no instructions and one-token replies would cost too much.

    If only ordinary ones would, that is a warning, since an agent may well be cheaper.
    """
    settings, models = lab.settings, lab.gateway.models
    text = round(task_tokens(lab.rows))
    _require(lab, Amount(models["task"].cost(text, 1) or 0, text + 1), "at least")
    one_child = settings.model_copy(update={"generations": _children(lab)})
    usage = estimate(one_child, lab.rows, models).values()
    usual = total(*(Amount(each.cost or 0, each.tokens) for each in usage))
    if cap := lab.gateway.budget.broken_by(usual):
        lab.progress.say(
            f"The {cap.replace('_', ' ')} may be too small: {_work(lab)} usually take about "
            f"{_in_words(usual, cap)}. The first few tasks will tell."
        )


def check_after_trial(lab: Lab, results: Sequence[Result]) -> None:
    """The same, now that generation 0's first tasks have shown what one costs."""
    each = Amount(fmean(r.cost or 0 for r in results), fmean(r.tokens for r in results))
    _require(lab, total(each, lab.gateway.record.mean_cost("judge/")), "about")


def _require(lab: Lab, each_task: Amount, how_sure: str) -> None:
    budget = lab.gateway.budget
    paid_for = sum(len(lab.store.results(0, split)) for split in ("train", "val"))
    needed = each_task.times(attempts_needed(lab.settings, lab.rows, _children(lab)) - paid_for)
    if _children(lab):
        needed = total(needed, shortest_edit(lab.gateway.models["meta"]))
    if cap := budget.broken_by(needed):
        raise OutOfBudget(
            cap,
            f"The {cap.replace('_', ' ')} of {_in_words(budget.cap, cap)} cannot pay for "
            f"{_work(lab)}, which take {how_sure} {_in_words(total(budget.spent, needed), cap)}. "
            f"So far {_in_words(budget.spent, cap)} is spent. Raise it, or start again with a "
            "cheaper model or a smaller --val-size and --test-size.",
        )


def _children(lab: Lab) -> int:
    return min(1, lab.settings.generations or 0)


def _work(lab: Lab) -> str:
    return "generation 0, one child and the test" if _children(lab) else "generation 0 and the test"


def _in_words(amount: Amount, cap: str) -> str:
    return dollars(amount.budget) if cap == "budget" else f"{amount.token_budget:,.0f} tokens"
