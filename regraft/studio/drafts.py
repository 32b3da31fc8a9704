"""Have a model write a specialist's wording, and the checks to try it on."""

import math
from typing import Any

from pydantic import BaseModel, Field

from regraft.errors import RegraftError
from regraft.execution.concurrency import gather_or_cancel
from regraft.studio.library import GENERATOR, as_lines
from regraft.studio.session import StudioSession
from regraft.studio.specialist import Check, Specialist, to_yaml
from regraft.studio.tags import tools_for

FEWEST_CHECKS = 4
MOST_AT_ONCE = 3  # checks from one call


class _Example(BaseModel):
    input: str
    output: str


class Wording(BaseModel):
    role_definition: str
    system_prompt: str = Field(min_length=1)
    # Asked for, not required: distilling may leave fewer.
    few_shot_examples: list[_Example] = Field(json_schema_extra={"minItems": 2})


class _Case(BaseModel):
    request: str = Field(min_length=1)
    must_contain: str = Field(min_length=1)


class _Cases(BaseModel):
    cases: list[_Case] = Field(min_length=1)


class _TableCase(_Case):
    table: str = Field(min_length=1)


class _TableCases(BaseModel):
    cases: list[_TableCase] = Field(min_length=1)


def wording_of(specialist: Specialist) -> str:
    wording = to_yaml(specialist.model_dump(include={"description", *Wording.model_fields}))
    return wording.decode() + _rules_of(specialist)


def _rules_of(specialist: Specialist) -> str:
    rules = [f"- {rule}\n" for rule in specialist.constraints + specialist.safety_rules]
    return (
        "".join(["It is also given these rules, which stay as they are:\n", *rules])
        if rules
        else ""
    )


async def reword(
    studio: StudioSession,
    specialist: Specialist,
    prompt: str,
    text: str,
    most_examples: int = 3,
    **fields: Any,
) -> Specialist:
    """Only the wording changes, so capabilities, constraints and safety rules all stay."""
    persona = studio.library.get(GENERATOR).instructions
    wording = await studio.model.fill_in(Wording, prompt, text, persona, **fields)
    del wording.few_shot_examples[most_examples:]
    return specialist.with_(**wording.model_dump())


async def revise(studio: StudioSession, specialist: Specialist, changes: list[str]) -> Specialist:
    text = f"{wording_of(specialist)}\nChanges:\n" + "\n".join(changes)
    return await reword(
        studio, specialist, "revise", text, max(3, len(specialist.few_shot_examples) + 1)
    )


async def write_checks(studio: StudioSession, specialist: Specialist, at_least: int) -> list[Check]:
    """Different ones, spread over all its capabilities."""
    each = math.ceil(at_least / len(specialist.capabilities))

    async def for_one(capability: str) -> list[Check]:
        on_tables = "csv_profile" in set(specialist.tools) & set(tools_for([capability]))
        form, prompt = (_TableCases, "table_checks") if on_tables else (_Cases, "checks")
        found: dict[str, Check] = {}
        for _ in range(2 * each + 2):
            used = "".join(f"\nNot again: {text[:80]}" for text in list(found)[-12:])
            text = f"The agent: {specialist.description}\n{_rules_of(specialist)}{used}"
            count = min(each - len(found), MOST_AT_ONCE)
            written: Any = await studio.model.fill_in(
                form, prompt, text, count=count, capability=capability, temperature=0.8
            )
            checks = [_as_check(case, capability) for case in written.cases]
            found |= {check.input: check for check in checks}
            if len(found) >= each:
                return list(found.values())[:each]
        raise RegraftError(
            f"The model keeps repeating its requests for {capability}. Try a stronger --model."
        )

    return [
        check
        for own in await gather_or_cancel(map(for_one, specialist.capabilities))
        for check in own
    ]


def _as_check(case: _Case, capability: str) -> Check:
    table = case.table if isinstance(case, _TableCase) else ""
    request = f"{case.request}\n\n{table}" if table else case.request
    return Check(input=request, target=case.must_contain, capability=capability, table=table)


async def checks_for(studio: StudioSession, specialist: Specialist) -> list[Check]:
    """Return its stored checks.

    They are written on first need, and then stay, so that scores compare.
    """
    if not (checks := studio.library.checks(specialist.name)):
        studio.progress.say(f"Writing checks for {specialist.name}")
        checks = await write_checks(studio, specialist, FEWEST_CHECKS)
        studio.library.record(
            specialist.name, "add checks", files={"checks.jsonl": as_lines(checks)}
        )
    return checks
