"""Read the assertions that promptfoo keeps in its `__expected` columns."""

import re
from typing import NamedTuple

from regraft.datasets.cells import as_structure, as_text
from regraft.records import Json

COLUMN = re.compile(r"__expected\d*")
SAME_DATA = "equals-data"  # Our name for an `equals` whose value is a list or an object.
CHECKED = rf"equals|{SAME_DATA}|i?contains(-any|-all)?|starts-with|regex|(is|contains)-json"
JUDGED = r"llm-rubric|grade|factuality|model-graded-[\w-]+|similar|answer-relevance|g-eval"
OTHERS = r"javascript|fn|eval|python|ruby|file|webhook|cost|latency|levenshtein|bleu|rouge-n|"
OTHERS += r"perplexity(-score)?|classifier|moderation|(is|contains|context)-[\w-]+"
ASSERTION = re.compile(
    rf"(?P<not>not-)?(?P<kind>{CHECKED}|{JUDGED}|{OTHERS})(\([\d.]+\))?"
    r"(:(?P<value>.*)|(?<=-json)|(?<=-sql)|(?<=-xml)|(?<=-html)|(?<=-refusal))",
    re.S,
)


class Assertion(NamedTuple):
    kind: str
    value: str
    is_negated: bool = False

    @classmethod
    def parse(cls, text: str) -> "Assertion":
        if not (found := ASSERTION.fullmatch(text)):
            return cls("equals", text)
        return cls(found["kind"], (found["value"] or "").strip(), bool(found["not"]))

    @property
    def can_be_checked(self) -> bool:
        """One about JSON may come with a schema, which is not read."""
        has_schema = self.kind.endswith("json") and self.value
        return bool(re.fullmatch(CHECKED, self.kind)) and not has_schema

    @property
    def can_be_judged(self) -> bool:
        return self.can_be_checked or bool(re.fullmatch(JUDGED, self.kind))

    @property
    def values(self) -> list[str]:
        if not self.kind.endswith(("-any", "-all")):
            return [self.value]
        if isinstance(items := as_structure(self.value), list) and self.value.startswith('["'):
            return list(map(str, items))
        return [each.strip() for each in self.value.split(",")]


def holds_assertions(name: str) -> bool:
    """Say whether this is one of the columns in which promptfoo keeps its assertions."""
    return bool(COLUMN.fullmatch(name.strip()))


def written_in(row: Json) -> list[str]:
    cells = [cell for name, cell in row.items() if holds_assertions(name)]
    return list(filter(None, map(as_text, cells)))


def assertions_in(row: Json) -> list[Assertion]:
    return list(map(Assertion.parse, written_in(row)))
