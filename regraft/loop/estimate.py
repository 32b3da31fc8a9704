"""`--dry-run`: what a run would take, worked out without calling a model."""

from statistics import fmean

from regraft.evaluation.winner import FINALISTS
from regraft.gateway.models import describe_model
from regraft.loop.equipment import model_names
from regraft.loop.start import ROLES, Plan
from regraft.records import Usage

CHARS_PER_TOKEN = 4
TASK_PROMPT, TASK_REPLY = 300, 100  # tokens beyond the task's own text: instructions, examples
META_CALLS, META_PROMPT, META_TURN, META_REPLY = 20, 5000, 1000, 300
SMALL_META_PROMPT = 1200

ASSUMPTIONS = (
    "This assumes one call for each task, 20 for each edit (one with a small model), no racing "
    "and no prompt caching. An evolved agent can use many times more: "
    "set --budget or --token-budget."
)


def estimate(plan: Plan) -> dict[str, Usage]:
    """By role."""
    settings, rows = plan.settings, plan.tasks.rows
    children = settings.generations or 0
    passes = children + 1 + (min(FINALISTS, children + 1) if children else 0)
    tasks = settings.repeats * (
        passes * len(rows["val"]) + (1 + bool(children)) * len(rows["test"])
    )
    tasks += children * min(settings.trace_rows, len(rows["train"]))
    text = fmean(len(row.input) for row in rows["val"]) / CHARS_PER_TOKEN
    usage = {}
    for role, name in model_names(settings, plan.tasks.specs, ROLES).items():
        model = describe_model(name, role, settings)
        calls, prompt, reply = tasks, text + TASK_PROMPT, TASK_REPLY
        if role == "meta" and model.is_small:
            calls, prompt, reply = children, SMALL_META_PROMPT, TASK_REPLY
        elif role == "meta":
            turns = min(META_CALLS, settings.max_tool_calls)
            calls, prompt, reply = children * turns, META_PROMPT + turns * META_TURN / 2, META_REPLY
        tokens = round(calls * prompt), calls * reply
        usage[role] = Usage(calls, sum(tokens), model.cost(*tokens))
    return usage
