"""What an improver is shown in a turn of its own: what it tried, and at what cost."""

from collections import Counter
from collections.abc import Sequence

from regraft.gateway.record import Exchange
from regraft.gateway.transcript import conversation, text_of
from regraft.progress.figures import counted, dollars
from regraft.proposers.history import History
from regraft.records import Generation
from regraft.search.improvers import Improvers

MOST_EDITS = 10
DIRECTIONS = (
    "This turn is for improving yourself, the meta agent, and not the task. Your record is under "
    '"Results so far", and `archive/gen_N/conversation.md` has each edit in full. Find what made '
    "edits fail or waste tool calls, and change your prompt, tools or code so that later edits "
    "succeed more often, or for less. Keep the change general, since it may be carried to other "
    "work. It is judged by the edits that it goes on to make."
)


def own_record(
    improver: int, improvers: Improvers, history: History, known: Sequence[Generation]
) -> dict[str, str]:
    """Return sections of a briefing."""
    standings = [
        f"- {each.line(known)}" for each in improvers.standings() if each.edits or not each.id
    ]
    edits = [each for each in improvers.finished if each.improver in improvers.line_to(improver)]
    lines = ["The latest edits by you and your earlier versions:"]
    for child in reversed(edits[-MOST_EDITS:]):
        lines += history.attempt(child, f"by improver {child.improver}", known)
        lines.append(f"  Spent: {_spending(history.record.exchanges(child.id, 'meta'))}")
    return {
        "scores": "\n".join([f"You are improver {improver}. The records so far:", *standings]),
        "attempts": "\n".join(lines),
        "own_turn": "This turn is the meta agent's own, so its task is not measured.",
    }


def _spending(exchanges: list[Exchange]) -> str:
    turns = conversation(exchanges)
    calls = Counter(c["function"]["name"] for turn in turns for c in turn.get("tool_calls") or [])
    errors = sum(turn["role"] == "tool" and text_of(turn).startswith("Error") for turn in turns)
    by_tool = ", ".join(f"{name} {count}" for name, count in calls.most_common(8))
    parts = [counted(calls.total(), "tool call") + (f" ({by_tool})" if calls else "")]
    parts += [f"{errors} of them errors"] if errors else []
    parts.append(counted(sum(each.reply.tokens for each in exchanges), "token"))
    if cost := sum(each.reply.cost or 0 for each in exchanges):
        parts.append(dollars(cost))
    return ", ".join(parts)
