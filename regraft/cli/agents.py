"""regraft agent: specialists."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regraft.cli import options
from regraft.cli.asking import ask
from regraft.cli.output import command_line, one_line, printable, show, show_json
from regraft.cli.studio import Studio, warn, with_studio

if TYPE_CHECKING:
    from regraft.studio.workbench import Workbench

name_argument = click.argument("name")
yes = click.option("--yes", "-y", is_flag=True, help="Ask nothing.")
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
@with_studio(models=True)
def create(
    studio: Studio,
    description: str,
    name: str | None,
    answers: Path | None,
    rounds: int,
    no_model: bool,
    yes: bool,
) -> None:
    """Interview you, then write a specialist and refine it on checks."""
    from regraft.studio import design

    brief = design.make_brief(studio.library, description, name, answers, yes)
    if no_model:
        made = design.create_without_model(studio.library, brief)
        verdict = "It has not been run on any checks."
    else:
        made, score, used = studio.work(lambda bench: design.create(bench, brief, rounds))
        ending = (
            "which reaches" if score >= design.GOOD_ENOUGH else "and the rounds ran out short of"
        )
        verdict = (
            f"After {used} round{'s' * (used != 1)} it scores {score:.2f} on model-written "
            f"checks, {ending} {design.GOOD_ENOUGH}."
        )
    show(
        f"Made {made.name} v1 in {studio.library.folder / made.name}, "
        f"about {made.tokens:,} tokens. {verdict}"
    )
    show(f"Capabilities: {', '.join(made.capabilities)}. Tools: {', '.join(made.tools) or 'none'}.")
    show(f"Try it: {command_line('agent', 'ask', '--agent', made.name, 'YOUR REQUEST')}")


@agent.command()
@name_argument
@wish
@yes
@with_studio(models=True)
def critique(studio: Studio, name: str, feedback: str | None, yes: bool) -> None:
    """One round of critique, and a proposal to approve. NAME may be `generator`."""
    _train(studio, name, 1, feedback, yes)


@agent.command()
@name_argument
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@wish
@yes
@with_studio(models=True)
def train(studio: Studio, name: str, rounds: int, feedback: str | None, yes: bool) -> None:
    """Several rounds of critique."""
    _train(studio, name, rounds, feedback, yes)


def _train(studio: Studio, name: str, rounds: int, feedback: str | None, yes: bool) -> None:
    from regraft.studio import proposals

    async def work(bench: "Workbench") -> None:
        for number in range(1, rounds + 1):
            bench.progress.say(f"Round {number} of {rounds}")
            await proposals.critique(bench, name, feedback, yes)

    _changing(studio, name, work)


def _changing(studio: Studio, name: str, work: Callable[["Workbench"], Awaitable[object]]) -> None:
    before = studio.library.get(name).version
    studio.work(work)
    after = studio.library.get(name).version
    show(
        f"{name} stays at v{before}."
        if after == before
        else f"{name} went from v{before} to v{after}."
    )


@agent.command()
@name_argument
@yes
@with_studio(models=True)
def distill(studio: Studio, name: str, yes: bool) -> None:
    """Propose a shorter version that loses no capability."""
    from regraft.studio import proposals

    _changing(studio, name, lambda bench: proposals.distill(bench, name, yes))


@agent.command()
@name_argument
@click.argument("run", type=options.PATH)
@yes
@with_studio(models=True)
def adopt(studio: Studio, name: str, run: Path, yes: bool) -> None:
    """Propose the winner of a `regraft run --agent NAME` as the next version."""
    from regraft.studio import evolving

    current = studio.library.get(name)
    winner = evolving.winning_config(run, current)
    _changing(studio, name, lambda bench: evolving.adopt(bench, current, winner, yes))


@agent.command()
@name_argument
@with_studio(models=True)
def evaluate(studio: Studio, name: str) -> None:
    """Have a model rate it on 30 or more new cases, beside the previous version."""
    from regraft.studio.appraisal import appraise
    from regraft.studio.specialist import DISTILL_ABOVE

    studio.library.get(name)
    own, scores, previous = studio.work(lambda bench: appraise(bench, name))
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
            f"{change.verdict}."
        )
    over = own.tokens > DISTILL_ABOVE
    advice = f" Shorten it: {command_line('agent', 'distill', name)}" * over
    show(f"Tokens: about {own.tokens:,}, {'over' if over else 'within'} {DISTILL_ABOVE:,}.{advice}")


@agent.command()
@name_argument
@click.argument("rating", type=float)
@click.option("--comment", default="", metavar="TEXT")
@with_studio(models=False)
def rate(studio: Studio, name: str, rating: float, comment: str) -> None:
    """Rate a specialist from 1 to 5. This steers routing, and its weight as a critic."""
    from regraft.schema import validated
    from regraft.studio.conductor import roster
    from regraft.studio.library import Feedback

    rated = roster(studio.library, warn).get(name) or studio.library.get(name)
    facts = {
        "source": "user",
        "version": getattr(rated, "version", None),
        "rating": rating,
        "comment": printable(comment),
    }
    studio.library.record(name, f"rated {rating:g}", [validated(Feedback, facts, "the rating")])
    show(f"{name} now has a mean rating of {studio.library.rating(name):.2f}.")


@agent.command()
@name_argument
@options.as_json
@with_studio(models=False)
def history(studio: Studio, name: str, as_json: bool) -> None:
    """List a specialist's versions."""
    studio.library.get(name)
    versions = studio.library.versions(name)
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
@click.argument("version", type=click.IntRange(1), required=False)
@with_studio(models=False)
def rollback(studio: Studio, name: str, version: int | None) -> None:
    """Bring an earlier version back, as a new one. Default: the one before."""
    show(f"Rolled back: {name} is now v{studio.library.roll_back(name, version).version}.")


@agent.command("list")
@options.as_json
@with_studio(models=False)
def list_specialists(studio: Studio, as_json: bool) -> None:
    """List the specialists, with their ratings and capabilities."""
    from regraft.studio.conductor import roster

    rows: list[dict[str, Any]] = [
        {
            "name": name,
            "version": getattr(each, "version", None),
            "rating": studio.library.rating(name),
            "capabilities": list(each.capabilities),
            "description": each.description,
        }
        for name, each in roster(studio.library, warn).items()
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
