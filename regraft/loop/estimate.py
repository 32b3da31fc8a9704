"""What a run would take, worked out without calling a model."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from regraft.gateway.budget import Amount
from regraft.gateway.models import Model
from regraft.gateway.roles import JUDGE, META, TASK, ModelRole
from regraft.records import Row, Split, Usage
from regraft.search.winner import FINALISTS
from regraft.settings import Settings

Rows = Mapping[Split, Sequence[Row]]

CHARS_PER_TOKEN = 4
TASK_PROMPT, TASK_REPLY = 300, 100  # tokens beyond the task's own text: instructions, examples
META_CALLS, META_PROMPT, META_TURN, META_REPLY = 20, 5000, 1000, 300
THINKING = 200  # tokens in each reply of a model that reasons
SMALL_META_PROMPT = 1200
SHORTEST_EDIT = 3  # calls: one to read, one to write and one to finish

ASSUMPTIONS = (
    "This assumes one call for each task, 20 for each edit (one with a small model), "
    f"{THINKING} tokens of thinking in a reply of a model that reasons, no racing and no prompt "
    "caching. An evolved agent can use many times more: set --budget or --token-budget."
)


def estimate(settings: Settings, rows: Rows, models: Mapping[ModelRole, Model]) -> dict[str, Usage]:
    """By role. Which of its several models a task agent calls is unknown, so the first counts."""
    children = settings.generations or 0
    finalists = min(FINALISTS, children + 1) if children else 0
    tasks = attempts_needed(settings, rows, children)
    tasks += settings.repeats * finalists * len(rows["val"])
    usage: dict[str, Usage] = {}
    for role in (META, TASK, JUDGE):
        if not (model := models.get(role)):
            continue
        calls, prompt, reply = tasks, task_tokens(rows) + TASK_PROMPT, TASK_REPLY
        if role == META and model.is_small:
            calls, prompt, reply = children, SMALL_META_PROMPT, TASK_REPLY
        elif role == META:
            turns = min(META_CALLS, settings.max_tool_calls)
            calls, prompt, reply = children * turns, META_PROMPT + turns * META_TURN / 2, META_REPLY
        if model.thinks:
            reply += THINKING
        each = model.cost(round(prompt), reply)
        cost = None if each is None else calls * each
        usage[role.name] = Usage(calls, round(calls * (prompt + reply)), cost)
    return usage


def attempts_needed(settings: Settings, rows: Rows, children: int) -> int:
    """To score generation 0 and the children, trace their parents, and test a winner."""
    tested = 2 if children else 1
    scored = (children + 1) * len(rows["val"]) + tested * len(rows["test"])
    return settings.repeats * scored + children * min(settings.trace_rows, len(rows["train"]))


def task_tokens(rows: Rows) -> float:
    """In the text of an average task."""
    return fmean(len(row.input) for row in rows["val"]) / CHARS_PER_TOKEN


def shortest_edit(meta: Model) -> Amount:
    """Below this, beginning an edit would only waste what is left of a budget."""
    prompt, reply = META_PROMPT, SHORTEST_EDIT * META_REPLY
    if meta.is_small:
        prompt, reply = SMALL_META_PROMPT, TASK_REPLY
    reply = min(reply, SHORTEST_EDIT * meta.max_tokens)
    return Amount(meta.cost(prompt, reply) or 0, prompt + reply)
