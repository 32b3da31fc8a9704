"""`regraft agent create`: interview, requirements, a first version, and refinement."""

import difflib
import re
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from regraft.errors import InputError, RegraftError
from regraft.evaluation.data.text import decode, read_bytes
from regraft.studio import tags
from regraft.studio.drafting import FEWEST_CHECKS, revise, reword, write_checks
from regraft.studio.library import Library, as_lines
from regraft.studio.specialist import (
    NAME,
    TOKEN_TARGET,
    Memory,
    Planner,
    Specialist,
    Tool,
    as_tags,
    to_yaml,
)
from regraft.studio.workbench import ATTEMPTS, Workbench
from regraft.together import together
from regraft.tree import File

GOOD_ENOUGH = 0.85
NOT_STATED = "not stated"
INTERVIEWERS = {
    "domain": "the subject: its users, its inputs, and the knowledge that it needs",
    "design": "how it should behave: tone, the form of its answers, and what it must not do",
    "evaluation": "how to tell a good answer from a bad one",
}
REQUIRED = {"capabilities", "constraints", "safety_rules", "tools", "planner", "memory"}


class _Questions(BaseModel):
    questions: list[str]


class _Answers(BaseModel):
    answers: list[str]


class _Requirements(BaseModel):
    capabilities: list[str] = Field(min_length=1)
    constraints: list[str]
    safety_rules: list[str]
    tools: list[Tool]
    planner: Planner
    memory: Memory


class Brief(NamedTuple):
    name: str
    description: str
    notes: str | None = (
        None  # answers the interview. Empty leaves it unanswered, None asks the user.
    )


def make_brief(
    library: Library, description: str, name: str | None, answers: Path | None, unattended: bool
) -> Brief:
    name = name or tags.name_for(description)
    if not description.strip():
        raise InputError("The description is empty. Say in a sentence what the agent should do.")
    if not re.fullmatch(NAME, name):
        raise InputError(
            f"{name!r} will not do as a name. Use a-z, 0-9, - and _, up to 60 of them."
        )
    if name in library.names() or (library.folder / name).exists():
        raise InputError(f"There is a specialist {name} already. Choose another --name.")
    notes = (
        decode(answers, read_bytes(answers), None, print) if answers else "" if unattended else None
    )
    return Brief(name, description.strip(), notes)


def create_without_model(library: Library, brief: Brief) -> Specialist:
    specialist = tags.design_from_keywords(brief.name, brief.description)
    files = {"agent_requirements.yaml": _requirements_file(specialist, [])}
    return library.save(None, specialist, "create from keywords", files=files)


async def create(bench: Workbench, brief: Brief, rounds: int) -> tuple[Specialist, float, int]:
    """Returns version 1, its score on its checks, and the rounds of refinement that it had."""
    say = bench.progress.say
    say("Interviewing")
    interview = await _interview(bench, brief)
    say("Writing the requirements and a first draft")
    specialist = await _draft(bench, await _required(bench, brief, interview))
    say("Writing checks, and running the agent on them")
    checks = await write_checks(bench, specialist, FEWEST_CHECKS)
    scores, used = await bench.score(specialist, checks), 0
    while scores.mean < GOOD_ENOUGH and used < rounds:
        used += 1
        say(f"Score {scores.mean:.2f}. Refining, round {used} of {rounds}")
        candidate = await revise(
            bench, specialist, [f"Round {used}. Fix these failures:", scores.failures()]
        )
        if _fits(candidate) and (tried := await bench.score(candidate, checks)).mean > scores.mean:
            specialist, scores = candidate, tried
    files = {
        "agent_requirements.yaml": _requirements_file(specialist, interview),
        "checks.jsonl": as_lines(checks),
    }
    return bench.library.save(None, specialist, "create", scores.mean, files), scores.mean, used


async def _interview(bench: Workbench, brief: Brief) -> list[dict[str, str]]:
    interview: list[dict[str, str]] = []
    for most in (2, 1):  # The second round follows up on gaps.
        so_far = _told(brief, interview)
        asked = await together(
            bench.ask(_Questions, "interviewer", so_far, focus=f, most=most)
            for f in INTERVIEWERS.values()
        )
        known = {entry["question"] for entry in interview}
        new = {
            q: who
            for who, own in zip(INTERVIEWERS, asked, strict=True)
            for q in own.questions[:most]
            if q not in known
        }
        answers = await _answers(bench, brief, list(new))
        interview += [
            {"interviewer": who, "question": question, "answer": answer.strip() or NOT_STATED}
            for (question, who), answer in zip(new.items(), answers, strict=True)
        ]
        if not any(answers):
            break
    return interview


async def _answers(bench: Workbench, brief: Brief, questions: list[str]) -> list[str]:
    if brief.notes is None:
        return [
            await bench.progress.ask(f"{question} (Enter to skip)\n>") for question in questions
        ]
    numbered = "\n".join(f"{number}. {text}" for number, text in enumerate(questions, 1))
    text = f"Notes:\n{brief.notes}\n\nQuestions:\n{numbered}"
    found = (await bench.ask(_Answers, "answer", text)).answers if brief.notes and questions else []
    return (found + [""] * len(questions))[: len(questions)]


def _told(brief: Brief, interview: list[dict[str, str]]) -> str:
    said = [f"Q: {e['question']}\nA: {e['answer']}" for e in interview if e["answer"] != NOT_STATED]
    return "\n".join(filter(None, [f"The agent: {brief.description}", brief.notes, *said]))


async def _required(bench: Workbench, brief: Brief, interview: list[dict[str, str]]) -> Specialist:
    in_use = [tag for other in bench.library.all(bench.progress.say) for tag in other.capabilities]
    shared = as_tags([*tags.vocabulary(), *in_use])
    told = _told(brief, interview)
    needs = await bench.ask(_Requirements, "requirements", told, tags=tags.explained(shared))
    needs.capabilities = [
        next(iter(difflib.get_close_matches(tag, shared, 1, cutoff=0.9)), tag)
        for tag in as_tags(needs.capabilities)
    ]
    # What the description plainly names counts, even if the model overlooks it.
    named = tags.tags_in(brief.description)
    if named and bench.has_small_model:  # It copies out the whole list that it was shown.
        needs.capabilities, needs.tools = [], []
    own = {
        "capabilities": as_tags([*named, *needs.capabilities])[:4] or [brief.name],
        "tools": list(dict.fromkeys([*tags.tools_for(named), *needs.tools])),
    }
    return tags.design_from_keywords(brief.name, brief.description).with_(
        **needs.model_dump() | own
    )


async def _draft(bench: Workbench, required: Specialist) -> Specialist:
    text = to_yaml(
        required.model_dump(include={"description", *REQUIRED} - {"planner", "memory"})
    ).decode()
    for _ in range(ATTEMPTS):
        if _fits(draft := await reword(bench, required, "draft", text)):
            return draft
        text += f"\nGive two or three examples, and stay under {TOKEN_TARGET // 2} words."
    raise RegraftError(
        f"The model's drafts were over {TOKEN_TARGET:,} tokens or lacked examples. "
        "Try a stronger --model, or --no-model."
    )


def _fits(specialist: Specialist) -> bool:
    return specialist.tokens <= TOKEN_TARGET and 2 <= len(specialist.few_shot_examples) <= 3


def _requirements_file(specialist: Specialist, interview: list[dict[str, str]]) -> File:
    facts = specialist.model_dump(include={"name", "description", *REQUIRED})
    return File(to_yaml(facts | {"interview": interview}))
