"""A scripted model that uses tokens as a paid one does. Tests and benchmarks share it."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from tests.providers import Conversation, Turn
from tests.scripted import ToolCall, bash, set_level

READ = ("task_agent.py", "agent/llm.py", "agent/llm_withtools.py", "agent/tools/editor.py")


@dataclass
class PaidModel:
    """As the task model, it is right N times in ten when told to work at level N.

    As the meta model, it reads files for `turns` turns, and changes the prompt on one of them.
    """

    answers: Mapping[str, str]  # by input
    turns: int = 20
    edits_on_turn: int = 5
    task_thinking: int = 100  # tokens on average, from half as many to half as many again
    meta_thinking: int = 600
    improves: bool = True  # Otherwise its edits only reword the prompt.

    def __call__(self, conversation: Conversation) -> Turn:
        text = conversation.turns[0][1]
        if conversation.tools:
            return self._edit(text, sum(role == "assistant" for role, _ in conversation.turns))
        luck = zlib.crc32(text.encode())
        level = re.search(r"level (\d+)", conversation.system)
        is_right = luck % 10 < (int(level[1]) if level else 2)
        answer = self.answers.get(text.strip(), "OK") if is_right else "no idea"
        return Turn(answer, thinking=self.task_thinking * (50 + luck % 101) // 100)

    def _edit(self, instruction: str, turn: int) -> Turn:
        calls: list[ToolCall] = [bash(f"cat {READ[turn % len(READ)]}")]
        if turn == self.edits_on_turn:
            left = int(re.findall(r"left after this one: (\d+)", instruction)[0])
            level = max(5, 9 - left) if self.improves else 2
            reword = bash(
                f"sed -i '1s/$/ Reply with the answer only, try {left}./' agent/config.yaml"
            )
            calls = [set_level(level), reword]
        if turn == self.turns - 1:
            calls = []
        return Turn(f"This is turn {turn}.", calls, thinking=self.meta_thinking)
