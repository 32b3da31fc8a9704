"""All that the studio does differently for a model with a context of 8,192 tokens or less."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from regraft.records import Json
from regraft.settings.schema import read_yaml
from regraft.studio.consensus import Decision
from regraft.studio.specialist import Requirements, Specialist, as_tags

DEMONSTRATIONS = read_yaml(Path(__file__).with_name("demonstrations.yaml"))
LONGEST_TEXT, LONGEST_LIST = 280, 3  # characters and items, in a small model's reply
CUT_OFF = re.compile(rf'(?<=: )"((?:[^"\\]|\\.){{{LONGEST_TEXT}}})"')  # a JSON string that long


class Guidance:
    """How a capable model is treated: it is told the form of its reply, and then believed."""

    warning_about_checks: str | None = None

    def explain_form(self, prompt: str, schema: Json) -> tuple[str, list[tuple[str, str]]]:
        """Return words for the end of the system prompt, and exchanges to imitate."""
        return f"\nReply with JSON only, to this schema: {json.dumps(schema)}", []

    def tidy_reply(self, reply: str) -> str:
        return reply

    def tags_to_offer(self, capabilities: Sequence[Sequence[str]]) -> list[str]:
        return as_tags([tag for own in capabilities for tag in own])

    def settle_requirements(self, needs: Requirements, plain: Specialist, named: list[str]) -> None:
        """`plain` and the `named` tags are what the description's keywords alone give."""

    def mend_revision(
        self, old: Specialist, new: Specialist, decisions: list[Decision]
    ) -> Specialist:
        return new


class SmallModelGuidance(Guidance):
    warning_about_checks = (
        "A small model sets easy checks and marks them kindly. Try the agent yourself."
    )

    def explain_form(self, prompt: str, schema: Json) -> tuple[str, list[tuple[str, str]]]:
        """It follows an example better than a schema. The schema is tightened in place."""
        _bound(schema)
        return "", [(d["text"], json.dumps(d["reply"])) for d in DEMONSTRATIONS.get(prompt, [])]

    def tidy_reply(self, reply: str) -> str:
        return CUT_OFF.sub(_to_last_sentence, reply)

    def tags_to_offer(self, capabilities: Sequence[Sequence[str]]) -> list[str]:
        """It takes the vaguest tag on offer, so a shared tag is offered only if it is a first."""
        holders = Counter(tag for own in capabilities for tag in own)
        first = {tag for own in capabilities for tag in own[:1]}
        return [tag for tag, count in holders.items() if count == 1 or tag in first]

    def settle_requirements(self, needs: Requirements, plain: Specialist, named: list[str]) -> None:
        """It picks from any list that it is shown, whatever the job, so the keywords decide."""
        needs.capabilities = [] if named else needs.capabilities[:1]
        needs.tools, needs.planner, needs.memory = [], plain.planner, plain.memory

    def mend_revision(
        self, old: Specialist, new: Specialist, decisions: list[Decision]
    ) -> Specialist:
        """It often copies what it was asked to revise. Agreed additions then go at the end."""
        if new != old:
            return new
        agreed = [decision.points[0] for decision in decisions if decision.fate == "act"]
        added = [
            point.suggestion
            for point in agreed
            if point.action == "add" and point.suggestion not in old.instructions
        ]
        return old.with_(system_prompt=" ".join([old.system_prompt, *added]))


def _to_last_sentence(text: re.Match[str]) -> str:
    whole = re.match(r".*[.!?](?= |$)", text[1])
    return f'"{whole[0]}"' if whole else text[0]


def _bound(schema: Any) -> None:
    """A small model rambles until its reply is cut off, unless the grammar ends each part."""
    if isinstance(schema, dict):
        if schema.get("type") == "string" and "enum" not in schema:
            schema.setdefault("maxLength", LONGEST_TEXT)
        if schema.get("type") == "array":
            schema.setdefault("maxItems", max(LONGEST_LIST, schema.get("minItems", 0)))
        for part in schema.values():
            _bound(part)
