"""How the task agent works towards an answer. A planner returns the history, answer last."""

import re
from collections.abc import Callable

from agent.llm import Message
from agent.memory import Scratchpad

# chat(message, history) runs the tool loop until the model answers.
Chat = Callable[[str, list[Message]], list[Message]]


def react(task: str, history: list[Message], chat: Chat, _: Scratchpad, __: int) -> list[Message]:
    """Think and use tools in one conversation."""
    return chat(task, history)


def plan_execute(
    task: str, history: list[Message], chat: Chat, memory: Scratchpad, max_steps: int
) -> list[Message]:
    """Write a plan, carry out each step with the notes so far, then answer from the notes."""
    given = history[:1] + [each for each in history[1:] if isinstance(each["content"], list)]

    def ask(request: str) -> str:
        return chat("\n\n".join([task, *memory.notes, request]), given)[-1]["content"] or ""

    plan = ask(f"Do not answer yet. Write a numbered plan of at most {max_steps} short steps.")
    for step in re.findall(r"^\s*\d+[.)]\s*(.+)", plan, re.MULTILINE)[:max_steps]:
        memory.notes.append(f"Step: {step}\nResult: {ask(f'Do this step only: {step}')}")
    return chat("\n\n".join([task, *memory.notes, "Now give the final answer only."]), history)


PLANNERS: dict[str, Callable[..., list[Message]]] = {"react": react, "plan_execute": plan_execute}
