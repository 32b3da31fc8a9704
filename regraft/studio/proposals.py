"""Two ways to propose a specialist's next version, critique and distillation, and one review."""

import difflib
from dataclasses import replace

from pydantic import BaseModel, ConfigDict

from regraft.execution.concurrency import gather_or_cancel
from regraft.progress.figures import counted
from regraft.progress.text import one_line
from regraft.studio import consensus
from regraft.studio.consensus import ALWAYS_SITS, Action, Point, Seat, Topic
from regraft.studio.drafts import checks_for, revise, reword, wording_of
from regraft.studio.library import GENERATOR, Feedback
from regraft.studio.prompter import ATTEMPTS
from regraft.studio.session import Scores, StudioSession
from regraft.studio.specialist import DISTILL_ABOVE, TOKEN_TARGET, Specialist

ABLE_FROM = 0.5  # the score on a capability's checks at which an agent has it
DISTILLED_EXAMPLES = 2
MOST_POINTS = 3  # of one critic. A veto, and all that the user wishes, count besides.
REMEMBERED = 12  # earlier points that critics are shown
SEATS = {"design": "on prompts", "relevant": "of a related field", "objective": "an outsider"}
FATES = {"act": "agreed", "evaluate": "to be tried", "keep": "stays", "overruled": "overruled"}


class _Point(BaseModel):
    topic: Topic
    action: Action
    suggestion: str
    safety_veto: bool


class _Critique(BaseModel):
    points: list[_Point]


class _Stance(BaseModel):
    action: Action
    suggestion: str


class _Losses(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A loss may be reported under another key.

    lost_capabilities: list[str]


async def critique(studio: StudioSession, name: str, wish: str | None, unattended: bool) -> bool:
    """Run one round. `wish` is the user's own point. Return whether a new version came of it."""
    library, say = studio.library, studio.progress.say
    agent = library.get(name)
    checks = await checks_for(studio, agent)
    before = await studio.score(agent, checks)
    panel = consensus.choose_panel(
        agent, [c for c in library.all(say) if c.name != GENERATOR], library.rating
    )
    critics = [f"{s.critic.name} ({SEATS[s.standing]}, {counted(s.weight, 'vote')})" for s in panel]
    say(f"Critics: {', '.join(critics)}")
    points = await _deliberated(studio, panel, await _points(studio, panel, agent, before, wish))
    notes = [
        Feedback(
            source="critic",
            version=agent.version,
            comment=f"{p.voice}: {p.action} ({p.topic}): {p.suggestion}",
        )
        for p in points
    ]
    library.record(name, "critiques", notes)
    decisions = consensus.decide(points)
    for decision in decisions:
        voices = ", ".join(dict.fromkeys(point.voice for point in decision.points))
        say(f"  {FATES[decision.fate]:<13}{voices}: {one_line(str(decision), 160)}")
    agreed, single, kept = (
        [str(d) for d in decisions if d.fate == fate] for fate in ("act", "evaluate", "keep")
    )
    new = await revise(studio, agent, agreed + kept) if agreed else agent
    new = studio.model.guidance.mend_revision(agent, new, decisions)
    after = before if new == agent else await studio.score(new, checks)
    made = list(agreed)
    for point in single:
        bolder = await revise(studio, new, [point, *kept])
        tried = await studio.score(bolder, checks)
        if _earns_its_place(tried, after) and not lost_capabilities(new, bolder, after, tried):
            new, after, made = bolder, tried, [*made, point]
        else:
            say(
                f"Left out, since it has one vote and scores {tried.mean:.2f}, against "
                f"{after.mean:.2f} without it: {one_line(point, 120)}"
            )
    state = {
        "rounds": len([v for v in library.versions(name) if v.change == "critique"]) + 1,
        "last_changes": made,
    }
    applied = await review(
        studio, agent, new.with_(multi_round_state=state), "critique", (before, after), unattended
    )
    await distill_if_long(studio, name, unattended)
    return applied


def _earns_its_place(tried: Scores, without: Scores) -> bool:
    """One voice is not enough: its point has to raise the score, or to keep a perfect one."""
    return tried.mean > without.mean or tried.mean >= 1 - 1e-9


async def distill(studio: StudioSession, name: str, unattended: bool) -> bool:
    agent, say = studio.library.get(name), studio.progress.say
    most = min(agent.tokens, TOKEN_TARGET)
    words = most * 2 // 3
    for _ in range(ATTEMPTS):
        short = await reword(
            studio, agent, "distill", wording_of(agent), DISTILLED_EXAMPLES, words=words
        )
        if short.tokens <= most:
            break
        words //= 2
    else:
        say(f"Not applied: the model did not get it below {most:,} tokens.")
        return False
    versions = f"Long:\n{wording_of(agent)}\nShort:\n{wording_of(short)}"
    both = f"Capabilities: {', '.join(agent.capabilities)}\n\n{versions}"
    verdict = await studio.model.verdict(
        _Losses, "verify", both, studio.library.get(ALWAYS_SITS).instructions
    )
    if (lost := one_line(", ".join(verdict.lost_capabilities), 500)).lower() not in ("", "none"):
        say(f"Not applied: {ALWAYS_SITS} finds that the short version loses {lost}.")
        return False
    checks = await checks_for(studio, agent)
    scores = await studio.score(agent, checks), await studio.score(short, checks)
    return await review(studio, agent, short, "distill", scores, unattended)


async def distill_if_long(studio: StudioSession, name: str, unattended: bool) -> None:
    if (tokens := studio.library.get(name).tokens) > DISTILL_ABOVE:
        studio.progress.say(
            f"{name} has {tokens:,} tokens, which is over {DISTILL_ABOVE:,}. Distilling it."
        )
        await distill(studio, name, unattended)


async def review(
    studio: StudioSession,
    old: Specialist,
    new: Specialist,
    change: str,
    scores: tuple[Scores, Scores],
    unattended: bool,
) -> bool:
    """Show a proposal, and apply it if it loses no capability and is approved."""
    (before, after), say = scores, studio.progress.say
    if new.behaviour() == old.behaviour():
        say(f"No change to propose. {old.name} scores {before.mean:.2f} on its checks.")
        return False
    sides = [config.behaviour().splitlines(keepends=True) for config in (old, new)]
    say("".join(difflib.unified_diff(sides[0], sides[1], f"{old.name} v{old.version}", "proposed")))
    say(
        f"Score on {len(before.checks)} model-written checks: "
        f"{before.mean:.2f} → {after.mean:.2f}. Tokens: {old.tokens:,} → {new.tokens:,}."
    )
    if lost := lost_capabilities(old, new, before, after):
        say(f"Not applied: it loses {', '.join(lost)}.")
        return False
    if not unattended or old.name == GENERATOR:
        if unattended:
            say("The generator writes every other specialist, so --yes does not approve this.")
        if not await studio.progress.confirm("Apply it?"):
            say("Not applied.")
            return False
    elif after.mean < before.mean - 1e-9:
        say("Not applied: it lowers the score. Without --yes, you can accept it all the same.")
        return False
    say(f"Applied: {old.name} is now v{studio.library.save(old, new, change, after.mean).version}.")
    return True


def lost_capabilities(old: Specialist, new: Specialist, before: Scores, after: Scores) -> list[str]:
    return [
        tag
        for tag in old.capabilities
        if tag not in new.capabilities or (after.of(tag) or 0) < ABLE_FROM <= (before.of(tag) or 0)
    ]


async def _points(
    studio: StudioSession, panel: list[Seat], agent: Specialist, scores: Scores, wish: str | None
) -> list[Point]:
    text = f"{wording_of(agent)}\nIts failures:\n{scores.failures() or 'none'}"
    # This version has outlived these points. Without them, every round would be the same.
    notes = studio.library.feedback(agent.name)
    made = [n.comment for n in notes if n.source == "critic" and n.version == agent.version]
    if made:
        text += "\nSaid before, to no effect. Make other points:\n" + "\n".join(made[-REMEMBERED:])
    voices = [
        (
            s.critic.name,
            "design" if s.standing == "design" else "domain",
            s.weight,
            s.critic.instructions,
        )
        for s in panel
    ]
    if wish:
        voices.append(
            ("you", "user", 1, f"You speak for the agent's user, and make only their point: {wish}")
        )
    critiques = await gather_or_cancel(
        studio.model.fill_in(_Critique, "critique", text, voice[-1], 0.8 if made else 0)
        for voice in voices
    )
    return [
        Point(name, kind, weight, **point.model_dump())
        for (name, kind, weight, _), own in zip(voices, critiques, strict=True)
        for number, point in enumerate(own.points)
        if number < MOST_POINTS or kind == "user" or point.safety_veto
    ]


async def _deliberated(
    studio: StudioSession, panel: list[Seat], points: list[Point]
) -> list[Point]:
    """Critics in a conflict hear each other once. A veto and the user's wish stand as they are."""
    personas = {seat.critic.name: seat.critic.instructions for seat in panel}
    disputes = {point: dispute for dispute in consensus.conflicts(points) for point in dispute}

    async def reconsider(point: Point) -> Point:
        if point not in disputes or point.safety_veto or point.voice not in personas:
            return point
        views = "\n".join(f"{p.voice}: {p.action}. {p.suggestion}" for p in disputes[point])
        text = f"Topic: {point.topic}. You are {point.voice}.\n{views}"
        stance = await studio.model.fill_in(_Stance, "deliberate", text, personas[point.voice])
        return replace(point, action=stance.action, suggestion=stance.suggestion)

    return await gather_or_cancel(map(reconsider, points))
