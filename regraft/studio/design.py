"""`regraft agent create`: interview, requirements, a first version, and refinement."""

import difflib
import re
from pathlib import Path

from regraft.datasets.text import read_text
from regraft.errors import InputError, RegraftError
from regraft.files.tree import File
from regraft.studio import tags
from regraft.studio.drafts import FEWEST_CHECKS, revise, reword, write_checks
from regraft.studio.interview import Brief, Interview, all_that_was_said, hold_interview
from regraft.studio.library import Library, as_lines
from regraft.studio.prompter import ATTEMPTS
from regraft.studio.session import StudioSession
from regraft.studio.specialist import (
    NAME,
    TOKEN_TARGET,
    Requirements,
    Specialist,
    as_tags,
    to_yaml,
)

GOOD_ENOUGH = 0.85
REQUIRED = {"capabilities", "constraints", "safety_rules", "tools", "planner", "memory"}


def make_brief(
    library: Library, description: str, name: str | None, answers: Path | None, unattended: bool
) -> Brief:
    library.repository.require_own_folder()  # Find out now, and not after the model's work.
    name = name or tags.name_for(description)
    if not description.strip():
        raise InputError("The description is empty. Say in a sentence what the agent should do.")
    if not re.fullmatch(NAME, name):
        raise InputError(
            f"{name!r} will not do as a name. Use a-z, 0-9, - and _, up to 60 of them."
        )
    if name in library.names() or (library.folder / name).exists():
        raise InputError(f"There is a specialist {name} already. Choose another --name.")
    if answers:
        return Brief(name, description.strip(), read_text(answers))
    return Brief(name, description.strip(), "" if unattended else None)


def create_without_model(library: Library, brief: Brief) -> Specialist:
    specialist = tags.design_from_keywords(brief.name, brief.description)
    files = {"agent_requirements.yaml": _requirements_file(specialist, [])}
    return library.save(None, specialist, "create from keywords", files=files)


async def create(studio: StudioSession, brief: Brief, rounds: int) -> tuple[Specialist, float, int]:
    """Returns version 1, its score on its checks, and the rounds of refinement that it had."""
    say = studio.progress.say
    say("Interviewing")
    interview = await hold_interview(studio, brief)
    say("Writing the requirements and a first draft")
    specialist = await _draft(studio, await _required(studio, brief, interview))
    say("Writing checks, and running the agent on them")
    if warning := studio.model.guidance.warning_about_checks:
        say(warning)
    checks = await write_checks(studio, specialist, FEWEST_CHECKS)
    scores, used = await studio.score(specialist, checks), 0
    while scores.mean < GOOD_ENOUGH and used < rounds:
        used += 1
        say(f"Score {scores.mean:.2f}. Refining, round {used} of {rounds}")
        candidate = await revise(
            studio, specialist, [f"Round {used}. Fix these failures:", scores.failures()]
        )
        if _fits(candidate) and (tried := await studio.score(candidate, checks)).mean > scores.mean:
            specialist, scores = candidate, tried
    files = {
        "agent_requirements.yaml": _requirements_file(specialist, interview),
        "checks.jsonl": as_lines(checks),
    }
    return studio.library.save(None, specialist, "create", scores.mean, files), scores.mean, used


async def _required(studio: StudioSession, brief: Brief, interview: Interview) -> Specialist:
    in_use = [
        tag for other in studio.library.all(studio.progress.say) for tag in other.capabilities
    ]
    shared = as_tags([*tags.vocabulary(), *in_use])
    told = all_that_was_said(brief, interview)
    needs = await studio.model.fill_in(
        Requirements, "requirements", told, tags=tags.explained(shared)
    )
    needs.capabilities = [
        next(iter(difflib.get_close_matches(tag, shared, 1, cutoff=0.9)), tag)
        for tag in as_tags(needs.capabilities)
    ]
    # What the description plainly names counts, even if the model overlooks it.
    plain = tags.design_from_keywords(brief.name, brief.description)
    named = tags.tags_in(brief.description)
    studio.model.guidance.settle_requirements(needs, plain, named)
    needs.capabilities = as_tags([*needs.capabilities, *named])[:4] or [brief.name]
    needs.tools = list(dict.fromkeys([*plain.tools, *needs.tools]))
    return plain.with_(**needs.model_dump())


async def _draft(studio: StudioSession, required: Specialist) -> Specialist:
    text = to_yaml(
        required.model_dump(include={"description", *REQUIRED} - {"planner", "memory"})
    ).decode()
    for _ in range(ATTEMPTS):
        if _fits(draft := await reword(studio, required, "draft", text)):
            return draft
        text += f"\nGive two or three examples, and stay under {TOKEN_TARGET // 2} words."
    raise RegraftError(
        f"The model's drafts were over {TOKEN_TARGET:,} tokens or lacked examples. "
        "Try a stronger --model, or --no-model."
    )


def _fits(specialist: Specialist) -> bool:
    return specialist.tokens <= TOKEN_TARGET and 2 <= len(specialist.few_shot_examples) <= 3


def _requirements_file(specialist: Specialist, interview: Interview) -> File:
    facts = specialist.model_dump(include={"name", "description", *REQUIRED})
    return File(to_yaml(facts | {"interview": interview}))
