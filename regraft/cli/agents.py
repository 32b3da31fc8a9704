"""regraft agent: specialists."""

import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regraft.cli import options
from regraft.cli.output import command_line, show, show_json
from regraft.cli.requests import ask
from regraft.cli.studio import SharedOptions, warn, with_shared_options
from regraft.progress.text import one_line, printable
from regraft.records.verdict import WORDS, Finding

if TYPE_CHECKING:
    from regraft.studio.session import StudioSession

name_argument = click.argument("name")
yes = click.option("--yes", "-y", is_flag=True, help="Ask nothing, unless it is the generator.")
wish = click.option("--feedback", metavar="TEXT", help="Your own point, heard beside the critics'.")


@click.group()
@options.agents_dir
@click.pass_context
def agent(context: click.Context, agents_dir: str | None) -> None:
    """Design specialists from a description, refine them, and put them to work."""
    context.obj = agents_dir


@agent.command()
@click.argument("description")
@click.option("--name", help="Default: from the description's first words.")
@click.option(
    "--answers",
    type=options.PATH,
    metavar="FILE",
    help="Notes, in any form, that answer the interview.",
)
@click.option(
    "--rounds", type=click.IntRange(0), default=3, show_default=True, help="Of refinement, at most."
)
@click.option("--no-model", is_flag=True, help="Design from the description's keywords alone.")
@yes
@with_shared_options(models=True)
def create(
    shared: SharedOptions,
    description: str,
    name: str | None,
    answers: Path | None,
    rounds: int,
    no_model: bool,
    yes: bool,
) -> None:
    """Interview you, then write a specialist and refine it on checks."""
    from regraft.studio import design

    brief = design.make_brief(shared.library, description, name, answers, yes)
    if no_model:
        made = design.create_without_model(shared.library, brief)
        verdict = "It has not been run on any checks."
    else:
        made, score, used = shared.work(lambda studio: design.create(studio, brief, rounds))
        ending = (
            "which reaches" if score >= design.GOOD_ENOUGH else "and the rounds ran out short of"
        )
        verdict = (
            f"After {used} round{'' if used == 1 else 's'} it scores {score:.2f} on model-written "
            f"checks, {ending} {design.GOOD_ENOUGH}."
        )
    show(
        f"Made {made.name} v1 in {shared.library.folder / made.name}, "
        f"about {made.tokens:,} tokens. {verdict}"
    )
    show(f"Capabilities: {', '.join(made.capabilities)}. Tools: {', '.join(made.tools) or 'none'}.")
    show(f"Try it: {command_line('agent', 'ask', '--agent', made.name, 'YOUR REQUEST')}")


@agent.command()
@name_argument
@wish
@yes
@with_shared_options(models=True)
def critique(shared: SharedOptions, name: str, feedback: str | None, yes: bool) -> None:
    """One round of critique, and a proposal to approve. NAME may be `generator`."""
    _train(shared, name, 1, feedback, yes)


@agent.command()
@name_argument
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@wish
@yes
@with_shared_options(models=True)
def train(shared: SharedOptions, name: str, rounds: int, feedback: str | None, yes: bool) -> None:
    """Several rounds of critique."""
    _train(shared, name, rounds, feedback, yes)


def _train(shared: SharedOptions, name: str, rounds: int, feedback: str | None, yes: bool) -> None:
    from regraft.studio import proposals

    async def work(studio: "StudioSession") -> None:
        for number in range(1, rounds + 1):
            studio.progress.say(f"Round {number} of {rounds}")
            await proposals.critique(studio, name, feedback, yes)

    _changing(shared, name, work)


def _changing(
    shared: SharedOptions, name: str, work: Callable[["StudioSession"], Awaitable[object]]
) -> None:
    before = shared.library.get(name).version
    shared.work(work)
    after = shared.library.get(name).version
    show(
        f"{name} stays at v{before}."
        if after == before
        else f"{name} went from v{before} to v{after}."
    )


@agent.command()
@name_argument
@yes
@with_shared_options(models=True)
def distill(shared: SharedOptions, name: str, yes: bool) -> None:
    """Propose a shorter version that loses no capability."""
    from regraft.studio import proposals

    _changing(shared, name, lambda studio: proposals.distill(studio, name, yes))


@agent.command()
@name_argument
@click.argument("run", type=options.PATH)
@yes
@with_shared_options(models=True)
def adopt(shared: SharedOptions, name: str, run: Path, yes: bool) -> None:
    """Propose the winner of a `regraft run --agent NAME` as the next version."""
    from regraft.studio import evolution

    current = shared.library.get(name)
    winner = evolution.winning_config(run, current)
    _changing(shared, name, lambda studio: evolution.adopt(studio, current, winner, yes))


@agent.command()
@name_argument
@with_shared_options(models=True)
def evaluate(shared: SharedOptions, name: str) -> None:
    """Have a model rate it on 30 or more new cases, beside the previous version."""
    from regraft.studio.appraisal import appraise
    from regraft.studio.specialist import DISTILL_ABOVE

    shared.library.get(name)
    own, scores, previous = shared.work(lambda studio: appraise(studio, name))
    show(
        f"{name} v{own.version} scores {scores.mean:.2f} on {len(scores.checks)} "
        "model-generated cases."
    )
    for tag in own.capabilities:
        show(f"  {tag}: {scores.of(tag):.2f}")
    if previous:
        version, score, change = previous
        interval = f"95% interval {change.low:+.2f} to {change.high:+.2f}"
        show(
            f"v{version} scores {score:.2f}. Difference {change.delta:+.2f} ({interval}): "
            f"{WORDS[Finding.of_interval(change.low, change.high)]}."
        )
    over = own.tokens > DISTILL_ABOVE
    advice = f" Shorten it: {command_line('agent', 'distill', name)}" if over else ""
    show(f"Tokens: about {own.tokens:,}, {'over' if over else 'within'} {DISTILL_ABOVE:,}.{advice}")


@agent.command()
@name_argument
@click.argument("rating", type=float)
@click.option("--comment", default="", metavar="TEXT")
@with_shared_options(models=False)
def rate(shared: SharedOptions, name: str, rating: float, comment: str) -> None:
    """Rate a specialist from 1 to 5. This steers routing, and its weight as a critic."""
    from regraft.settings.schema import validated
    from regraft.studio.conductor import roster
    from regraft.studio.library import Feedback

    rated = roster(shared.library, warn).get(name) or shared.library.get(name)
    facts = {
        "source": "user",
        "version": getattr(rated, "version", None),
        "rating": rating,
        "comment": printable(comment),
    }
    shared.library.record(name, f"rated {rating:g}", [validated(Feedback, facts, "the rating")])
    show(f"{name} now has a mean rating of {shared.library.rating(name):.2f}.")


@agent.command()
@name_argument
@options.as_json
@with_shared_options(models=False)
def history(shared: SharedOptions, name: str, as_json: bool) -> None:
    """List a specialist's versions."""
    shared.library.get(name)
    versions = shared.library.versions(name)
    if as_json:
        return show_json([version.model_dump() for version in versions])
    for version in versions:
        score = "" if version.score is None else f", score {version.score:.2f}"
        show(
            f"v{version.config.version}  {version.time}  {version.change} "
            f"({version.config.tokens:,} tokens{score})"
        )
    if not versions:
        show(f"{name} has no recorded changes.")


@agent.command()
@name_argument
@click.argument("version", required=False)
@with_shared_options(models=False)
def rollback(shared: SharedOptions, name: str, version: str | None) -> None:
    """Bring an earlier version back, as a new one. Default: the one before."""
    if version and not re.fullmatch(r"v?[1-9][0-9]{0,8}", version):
        raise click.UsageError(f"VERSION is a number such as 2 or v2, not {version!r}.")
    old, new = shared.library.roll_back(name, int(version.lstrip("v")) if version else None)
    show(f"Rolled back to v{old}: {name} is now v{new.version}.")


@agent.command("list")
@options.as_json
@with_shared_options(models=False)
def list_specialists(shared: SharedOptions, as_json: bool) -> None:
    """List the specialists, with their ratings and capabilities."""
    from regraft.studio.conductor import roster

    rows: list[dict[str, Any]] = [
        {
            "name": name,
            "version": getattr(each, "version", None),
            "rating": shared.library.rating(name),
            "capabilities": list(each.capabilities),
            "description": each.description,
        }
        for name, each in roster(shared.library, warn).items()
    ]
    if as_json:
        return show_json(rows)
    for row in rows:
        version = f"v{row['version']}" if row["version"] else "code"
        rating = f"{row['rating']:.1f}" if row["rating"] else "-"
        show(
            f"{row['name']:<24} {version:<5} {rating:<4} "
            f"{one_line(', '.join(row['capabilities']), 70)}"
        )


agent.add_command(ask)
