"""Choose a domain's scorer, and say whether it suits the targets."""

import ast
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from regraft.datasets.assertions import written_in
from regraft.datasets.cells import as_structure
from regraft.datasets.task import Dataset, Suggestion, Task
from regraft.datasets.text import read_text
from regraft.domains.base import DomainSpec
from regraft.domains.scorers import scorer_for
from regraft.domains.scorers.choices import letter_in
from regraft.domains.scorers.custom_files import files_beside
from regraft.domains.scorers.normalize import set_apart
from regraft.domains.scorers.numbers import is_a_number, only_number_in
from regraft.domains.scorers.structured import as_data
from regraft.errors import InputError
from regraft.records import Row
from regraft.stats.baselines import are_labels

ASKED_FOR, THE_DEFAULT = "--scorer or the domain names it", "that is the default"
MAX_CHOICES = 1000
SAMPLE = 300  # targets that decide whether a scorer suits them
LONG = 6  # words, beyond which nobody would write a target letter for letter
FEW = 20  # different numbers, which may be the names of classes
LATEX = re.compile(r"\\[a-zA-Z]{2,}|^\$.+\$$")

Tasks = Sequence[Task] | Sequence[Row]


def choose_scorer(named: str | None, dataset: Dataset) -> Suggestion:
    if named:
        return Suggestion(named, ASKED_FOR)
    if not all(task.target for task in dataset.tasks):
        return Suggestion("judge", "there is a rubric in place of targets")
    return dataset.suggestion or Suggestion("exact", THE_DEFAULT)


def with_scorer(spec: DomainSpec, scorer: str, folder: Path, tasks: Tasks) -> DomainSpec:
    """Check that the scorer can score the tasks. A scorer's file is looked for from `folder`."""
    spec = spec.model_copy(update={"scorer": scorer, "scorer_source": None, "scorer_files": {}})
    if named := re.fullmatch(r"(.+\.py)(?::(\w+))?", scorer):
        script, function = folder / named[1], named[2] or "score"
        spec.scorer = f"{script.name}:{function}"
        spec.scorer_source = _read_scorer(script, function)
        spec.scorer_files = files_beside(script)
    spec.has_json_targets = scorer == "exact" and any(as_data(t.target) is not None for t in tasks)
    spec.choices = []
    if scorer == "choice" or (scorer == "contains" and are_labels([t.target for t in tasks])):
        spec.choices = sorted({task.target for task in tasks})[:MAX_CHOICES]
    if spec.scorer == "humaneval" and not tasks[0].hidden:
        raise InputError("The humaneval scorer needs HumanEval's tests. Use --domain humaneval.")
    scorer_for(spec)
    seen = set()
    for task in tasks:
        if task.target not in seen and (problem := _why_not_scored(spec, task)):
            raise InputError(f"{spec.name}, row {task.id}: {problem}")
        seen.add(task.target)
    return spec


def warning_about_scorer(spec: DomainSpec, tasks: Tasks) -> str | None:
    """Say why a right answer may well get no marks, and what to use instead."""
    targets = [task.target for task in tasks[:SAMPLE]]
    recur = len(set(targets)) <= len(targets) / 2
    are_classes = recur and len(set(targets)) <= FEW
    is_long = median(len(target.split()) for target in targets) > LONG and not recur
    scorer = spec.scorer

    def share(test: Callable[[str], object]) -> float:
        return sum(bool(test(target)) for target in targets) / len(targets)

    if scorer == "judge" and tasks[0].files:
        return "The judge does not see a task's file, only its text and its target."
    if scorer == "exact" and share(lambda t: isinstance(as_structure(t), dict)) == 1:
        return "The targets are JSON objects, marked as a whole. --scorer json marks each field."
    if scorer in ("exact", "contains", "final_answer", "token_f1") and share(LATEX.search) > 0.1:
        return f"The targets are LaTeX, which {scorer} compares as text. Use --scorer math."
    if scorer in ("exact", "contains", "final_answer", "choice") and is_long:
        return (
            f"The targets are long, and {scorer} needs them word for word. Use --rubric, or "
            "--scorer judge or token_f1."
        )
    if scorer == "exact" and not are_classes and share(_is_a_bare_number) == 1:
        return (
            'The targets are numbers, and exact gives "It is 5" or "5.0" nothing for 5. '
            "--scorer numeric reads the number."
        )
    if scorer == "numeric" and share(lambda t: len(t.split()) > 3 and not set_apart(t)) > 0.5:
        return "The targets are sentences, of which numeric compares only the final number."
    if scorer in ("contains", "token_f1") and share(letter_in) == 1:
        return f"The targets are letters, which {scorer} finds in any reply. Use --scorer choice."
    return None


def _why_not_scored(spec: DomainSpec, task: Task | Row) -> str | None:
    quoted = f"the target {task.target[:40]!r}"
    if not task.target and spec.scorer_source is None:
        is_judged = spec.scorer == "judge" and spec.rubric
        return None if is_judged else "it has no target. Use --rubric, with no other --scorer."
    if spec.scorer == "numeric" and not is_a_number(task.target):
        return f"{quoted} is not a number. Fix it, or use --scorer math for expressions."
    if spec.scorer == "json" and not isinstance(as_structure(task.target), dict | list):
        return f"{quoted} is not a JSON object. Fix it, or use another --scorer."
    if spec.scorer == "promptfoo" and not written_in(task.columns):
        return "it has no `__expected` column of promptfoo's. Use another --scorer."
    return None


def _is_a_bare_number(target: str) -> bool:
    return not re.search(r"[^\W\d]", target) and only_number_in(target) is not None


def _read_scorer(script: Path, function: str) -> str:
    source = read_text(script, "utf-8")
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise InputError(f"{script}, line {error.lineno}: {error.msg}. Fix the scorer.") from None
    names = {getattr(node, "name", None) or getattr(node, "id", None) for node in ast.walk(tree)}
    if function not in names:
        raise InputError(f"{script} has no function {function}. Name it as FILE.py:FUNCTION.")
    return source
