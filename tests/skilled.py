"""A scripted meta model whose skill is a line of its own prompt. Tests and benchmarks share it."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from tests.scripted import Json, Script, ToolCall, bash, is_meta, is_review, sums

PROJECT = {
    "regraft.yaml": "eval: python measure.py\nmetric: value\nminimize: false\neditable: [work.txt]\n",
    "measure.py": "print('value:', 100 + sum(int(line.split()[0]) for line in open('work.txt')))\n",
    "work.txt": "0\n",
}
PROMPTS = "$(ls agent/prompts/meta.md .regraft/agent/prompts/meta_metric.md 2>/dev/null)"


class Turn(NamedTuple):
    """What the model can tell from its prompt."""

    skill: float | None  # None for the first improver
    left: int  # generations after this one
    is_own: bool
    prompt: str


def work(change: int, mark: object = "") -> str:
    """The mark keeps two equal changes from making the same tree."""
    return f"echo '{change} {mark}' >> work.txt"


def set_skill(skill: float) -> str:
    return f"sed -i '/^Skill: /d' {PROMPTS}; echo 'Skill: {skill}' >> {PROMPTS}"


def skilled(edit: Callable[[Turn], str]) -> Script:
    """`edit` gives the one shell command of an edit. Tasks and reviews are answered as by `sums`."""

    def script(request: Json) -> str | list[ToolCall]:
        if is_review(request):
            return json.dumps({"reason": "It is scripted.", "verdict": "fair"})
        if not is_meta(request):
            answer = sums()(request)
            assert isinstance(answer, str)
            return answer
        if request["messages"][1:]:
            return "Hypothesis: it is scripted."
        prompt = request["messages"][0]["content"]
        skill, left = (re.search(p, prompt, re.M) for p in (r"^Skill: (\S+)$", r"this one: (\d+)"))
        is_own = "This turn is for improving yourself" in prompt
        turn = Turn(skill and float(skill[1]), int(left[1]) if left else 0, is_own, prompt)
        return [bash(edit(turn))]

    return script
