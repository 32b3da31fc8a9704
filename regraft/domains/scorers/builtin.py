"""The scorers that come with regraft. An editor is told the docstring of the one that it faces."""

from regraft.domains.base import DomainSpec, Grade, ScoringContext
from regraft.domains.scorers import choices, numbers, structured, symbolic, text
from regraft.domains.scorers import humaneval as code_tests
from regraft.domains.scorers import judge as model_judge
from regraft.domains.scorers import promptfoo as assertions
from regraft.domains.scorers.answers import against_each_answer
from regraft.progress.figures import counted
from regraft.records import Row


def exact(prediction: str, target: str) -> float:
    """The answer must equal the target, apart from case, outer space and JSON's layout."""
    return text.exact(prediction, target)


async def contains(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    """The answer must hold the target, as whole words. If targets are labels, it names no other."""
    if not any(text.contains(prediction, answer) for answer in row.right_answers):
        return Grade(0.0)
    if others := choices.other_labels_in(prediction, row, spec.choices):
        return Grade(0.0, f"It names {counted(len(others), 'other label')} too.")
    return Grade(1.0)


def token_f1(prediction: str, target: str) -> float:
    """The overlap of words with the target, from 0 to 1."""
    return text.token_f1(prediction, target)


def numeric(prediction: str, target: str) -> float:
    """The number that is boxed or stated as the answer, or else the last, must be right."""
    return numbers.numeric(prediction, target)


def final_answer(prediction: str, target: str) -> float:
    """The answer, or what follows its last "the answer is", must equal the target."""
    return choices.final_answer(prediction, target)


def label_set(prediction: str, target: str) -> Grade:
    """The F1 of the labels, given as a JSON list or between commas."""
    return structured.label_set(prediction, target)


def fields(prediction: str, target: str) -> Grade:
    """The share of the target's fields that the answer's JSON object has right."""
    return structured.fields(prediction, target)


async def choice(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    """The answer must name the target's letter or label, and no other.

    An option's text must be the whole answer, or a reply could just list the options.
    """
    scores = [
        choices.final_answer(prediction, answer)
        if choices.letter_in(row.target) and not choices.letter_in(answer)
        else choices.choice(prediction, answer, spec.choices)
        for answer in row.right_answers
    ]
    return Grade(max(scores))


async def math(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    """The boxed or final expression must be equivalent to the target."""
    return await against_each_answer(symbolic.score)(spec, row, prediction, context)


async def promptfoo(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    """The share of the target's assertions that hold, by promptfoo's rules."""
    return await assertions.score(spec, row, prediction, context)


async def judge(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    """A model marks the answer."""
    return await model_judge.score(spec, row, prediction, context)


async def humaneval(spec: DomainSpec, row: Row, prediction: str, context: ScoringContext) -> Grade:
    """The code must pass tests that you cannot see."""
    return await code_tests.score(spec, row, prediction, context)
