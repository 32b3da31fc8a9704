"""What a run would take, worked out without calling a model."""

from collections.abc import Mapping
from statistics import fmean

from regraft.domains.harbor.task import TARGET
from regraft.gateway.budget import Amount, total
from regraft.gateway.models import Model
from regraft.gateway.roles import JUDGE, META, TASK, ModelRole
from regraft.gateway.sizes import FIRST_ROOM
from regraft.records import Rows, Usage
from regraft.sampling.base import Sampling
from regraft.settings.spec import RunSpec

CHARS_PER_TOKEN = 4
TASK_PROMPT, TASK_REPLY = 300, 100  # tokens beyond the task's own text: instructions, examples
META_CALLS, META_PROMPT, META_TURN, META_REPLY = 20, 7000, 1000, 300
TERMINAL_CALLS, TERMINAL_TURN = 10, 500  # for a task with a shell, and the tokens that each adds
THINKING = 200  # tokens in each reply of a model that reasons
SMALL_META_PROMPT = 1200
FIRST_PROMPT_BYTES = 20_000  # The first call of an edit reserves a token for each.
SHORTEST_EDIT = 3  # calls: one to read, one to write and one to finish

ASSUMPTIONS = (
    f"This assumes one call for each task ({TERMINAL_CALLS} for a terminal task), 20 for each edit "
    "(one with a small model) and none by a metric's commands, "
    f"{THINKING} tokens of thinking in a reply of a model that reasons, no racing and no prompt "
    "caching. An evolved agent can use many times more, which only a budget prevents."
)


def estimate(
    sampling: Sampling, models: Mapping[ModelRole, Model], children: int
) -> dict[str, Usage]:
    """Estimate each role's spend.

    Which of its several models a task agent calls is unknown, so the first counts.
    """
    spec, rows, tasks = sampling.spec, sampling.rows, sampling.usual_task_calls(children)
    usage = {"meta": _edits(spec, models[META], children) if META in models else Usage()}
    prompt = task_tokens(rows) + TASK_PROMPT
    with_a_shell = round(tasks * fmean(row.target == TARGET for row in rows["val"]))
    for role in (TASK, JUDGE):
        if role in models:
            usage[role.name] = _calls(models[role], tasks - with_a_shell, prompt, TASK_REPLY)
    if with_a_shell and TASK in models:
        grown = prompt + TERMINAL_CALLS * TERMINAL_TURN / 2
        turns = _calls(models[TASK], with_a_shell * TERMINAL_CALLS, grown, TASK_REPLY)
        usage[TASK.name] = usage[TASK.name].plus(turns)
    return usage


def usual_spend(sampling: Sampling, models: Mapping[ModelRole, Model], children: int) -> Amount:
    return total(*map(_as_amount, estimate(sampling, models, children).values()))


def usual_edit(spec: RunSpec, meta: Model) -> Amount:
    return _as_amount(_edits(spec, meta, 1))


def task_tokens(rows: Rows) -> float:
    """Count the tokens in the text of an average task."""
    return fmean(len(row.input) for row in rows["val"]) / CHARS_PER_TOKEN


def shortest_edit(meta: Model) -> Amount:
    """Below this, beginning an edit would only waste what is left of a budget."""
    if meta.is_small:
        return _as_amount(_calls(meta, 1, SMALL_META_PROMPT, TASK_REPLY))
    reply = min(FIRST_ROOM if meta.thinks else META_REPLY, meta.max_tokens) * SHORTEST_EDIT
    return Amount(meta.cost(FIRST_PROMPT_BYTES, reply) or 0, FIRST_PROMPT_BYTES + reply)


def _edits(spec: RunSpec, meta: Model, count: int) -> Usage:
    if meta.is_small:
        return _calls(meta, count, SMALL_META_PROMPT, TASK_REPLY)
    turns = min(META_CALLS, spec.max_tool_calls)
    return _calls(meta, count * turns, META_PROMPT + turns * META_TURN / 2, META_REPLY)


def _calls(model: Model, count: int, prompt: float, reply: int) -> Usage:
    if model.thinks:
        reply += THINKING
    each = model.cost(round(prompt), reply)
    return Usage(count, round(count * (prompt + reply)), None if each is None else count * each)


def _as_amount(usage: Usage) -> Amount:
    return Amount(usage.cost or 0, usage.tokens)
