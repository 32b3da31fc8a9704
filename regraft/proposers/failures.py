"""Sort an agent's failures on training rows into kinds, and quote some of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from regraft.domains.scorers.normalize import plain
from regraft.evaluation.evaluator import CUT
from regraft.progress.text import shortened
from regraft.records import Json, Result, Row
from regraft.stats.baselines import has_labels

MOST_KINDS = 12
LONGEST_FIELD, LONGEST_EXAMPLES = 700, 12_000  # characters


class Case(NamedTuple):
    """An agent's attempt at a training row, beside the score of the agent that it was made from."""

    row: Row
    result: Result
    score_before: float | None = None
    trace: str = ""
    was_cut: bool = False  # whether its last reply was

    @property
    def is_fixed(self) -> bool:
        return self.score_before is not None and (self.result.score or 0) > self.score_before

    @property
    def is_broken(self) -> bool:
        return self.score_before is not None and (self.result.score or 0) < self.score_before

    def as_json(self) -> Json:
        fields: Json = {**self.row.inputs(), "target": self.row.target}
        for name in ("prediction", "score", "error", "feedback"):
            fields[name] = getattr(self.result, name)
        more = {"other_answers": self.row.other_answers, "slices": self.row.slices}
        fields |= {k: v for k, v in (more | {"metrics": self.result.metrics}).items() if v}
        return fields if self.score_before is None else fields | {"score_before": self.score_before}


class FailureKinds:
    def __init__(self, training_rows: Sequence[Row]) -> None:
        by_domain = defaultdict(list)
        for row in training_rows:
            by_domain[row.domain].append(row)
        self._labels = {
            domain: {plain(row.target): row.target for row in rows}
            for domain, rows in by_domain.items()
            if has_labels(rows) and not rows[0].hidden
        }

    def count(self, failures: Sequence[Case]) -> Iterator[str]:
        """Yield a line for each of the commonest kinds."""
        kinds = Counter(map(self.kind_of, failures)).most_common()
        for kind, count in kinds[:MOST_KINDS]:
            yield f"- {count} × {kind}"
        if rest := sum(count for _, count in kinds[MOST_KINDS:]):
            yield f"- {rest} × of rarer kinds"

    def kind_of(self, case: Case) -> str:
        result, target = case.result, plain(case.row.target)
        answer, labels = plain(result.prediction), self._labels.get(case.row.domain)
        if case.was_cut or (result.error or "").startswith(CUT):
            return "the reply was cut at max_tokens"
        if result.error:  # Errors that differ only in what they quote are of one kind.
            first_line = result.error.partition("\n")[0]
            return "crashed: " + shortened(
                re.sub(r"""(?<!\w)('.*?'|".*?")""", "…", first_line), 120
            )
        if case.row.hidden:
            return "the task's tests did not pass"
        if not answer:
            return "the answer was empty"
        if labels and answer in labels:
            right, wrong = (shortened(label, 60) for label in (case.row.target, labels[answer]))
            return f"confused: {right} was taken for {wrong}"
        if result.score:
            return "the answer was partly right"
        if target and re.search(rf"(?<!\w){re.escape(target)}(?!\w)", answer):
            return "the right answer was among other text"
        return "the answer was none of the labels" if labels else "the answer was wrong"


def examples(failures: Sequence[Case]) -> str:
    """Quote as many as fit, and first those that the last change broke."""
    quoted: list[str] = []
    for case in sorted(failures, key=lambda case: not case.is_broken):
        if sum(map(len, quoted)) > LONGEST_EXAMPLES:
            return "\n".join([*quoted, f"- and {len(failures) - len(quoted)} more"])
        quoted.append(example(case))
    return "\n".join(quoted)


def example(case: Case) -> str:
    row, result = case.row, case.result
    fields = {"input": row.input, **row.extra, "files": ", ".join(f.name for f in row.files)}
    fields |= {"slices": ", ".join(row.slices), "expected": " OR ".join(row.right_answers)}
    fields |= (
        {"crashed": result.error}
        if result.error
        else {"answered": result.prediction or "(nothing)"}
    )
    fields["feedback"] = result.feedback or ""
    lines = [f"- row {row.key}" + (", which the last change broke" if case.is_broken else "")]
    lines += [f"  {k}: {shortened(text, LONGEST_FIELD)}" for k, text in fields.items() if text]
    return "\n".join(lines)
