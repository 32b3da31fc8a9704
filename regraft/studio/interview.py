"""Find out what a new specialist is for: three interviewers ask, and the user or notes answer."""

from typing import NamedTuple

from pydantic import BaseModel

from regraft.execution.concurrency import gather_or_cancel
from regraft.studio.session import StudioSession

NOT_STATED = "not stated"
INTERVIEWERS = {
    "domain": "the subject: its users, its inputs, and the knowledge that it needs",
    "design": "how it should behave: tone, the form of its answers, and what it must not do",
    "evaluation": "how to tell a good answer from a bad one",
}

Interview = list[dict[str, str]]  # each with its interviewer, question and answer


class Brief(NamedTuple):
    name: str
    description: str
    notes: str | None = None  # that answer the interview. With None, the user is asked.


class _Questions(BaseModel):
    questions: list[str]


class _Answers(BaseModel):
    answers: list[str]


async def hold_interview(studio: StudioSession, brief: Brief) -> Interview:
    interview: Interview = []
    for most in (2, 1):  # The second round follows up on gaps.
        so_far = all_that_was_said(brief, interview)
        asked = await gather_or_cancel(
            studio.model.fill_in(_Questions, "interviewer", so_far, focus=focus, most=most)
            for focus in INTERVIEWERS.values()
        )
        known = {entry["question"] for entry in interview}
        new = {
            q: who
            for who, own in zip(INTERVIEWERS, asked, strict=True)
            for q in own.questions[:most]
            if q not in known
        }
        answers = await _answers(studio, brief, list(new))
        interview += [
            {"interviewer": who, "question": question, "answer": answer.strip() or NOT_STATED}
            for (question, who), answer in zip(new.items(), answers, strict=True)
        ]
        if not any(answers):
            break
    return interview


def all_that_was_said(brief: Brief, interview: Interview) -> str:
    said = [f"Q: {e['question']}\nA: {e['answer']}" for e in interview if e["answer"] != NOT_STATED]
    return "\n".join(filter(None, [f"The agent: {brief.description}", brief.notes, *said]))


async def _answers(studio: StudioSession, brief: Brief, questions: list[str]) -> list[str]:
    if brief.notes is None:
        return [
            await studio.progress.ask(f"{question} (Enter to skip)\n>") for question in questions
        ]
    if not (brief.notes and questions):
        return [""] * len(questions)
    numbered = "\n".join(f"{number}. {text}" for number, text in enumerate(questions, 1))
    text = f"Notes:\n{brief.notes}\n\nQuestions:\n{numbered}"
    found = (await studio.model.fill_in(_Answers, "answer", text)).answers
    return (found + [""] * len(questions))[: len(questions)]
