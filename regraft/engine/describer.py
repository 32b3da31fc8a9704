"""Have the editor's model put a winner into words for the maintainers who are to merge it."""

import contextlib
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from regraft.archive.directory import RunDirectory
from regraft.domains.loader import suite_files_of
from regraft.engine.measurer import Measurer
from regraft.engine.reader import Reader
from regraft.errors import Outage
from regraft.files.tree import Tree
from regraft.gateway.record import Exchange
from regraft.gateway.transcript import fenced
from regraft.progress.text import cut_at_a_word, one_line, printable
from regraft.records.description import Commit, Description
from regraft.review.reviewer import AN_OBJECT, LONGEST_DIFF, diff_of
from regraft.runtime.parts import Runtime
from regraft.search.lookup import ancestry
from regraft.workspace.benchmark import HOME
from regraft.workspace.commands import scripts_named
from regraft.workspace.git import Objects
from regraft.workspace.ideas import Ideas
from regraft.workspace.messages import recent_messages
from regraft.workspace.patterns import matches

STEP = "review/description"
MOST_CHANGES, MESSAGES_SHOWN = 40, 15


class _Commit(BaseModel):
    changes: list[int] = Field(min_length=1)
    message: str = Field(pattern=r"^\S", max_length=4000)


class _Reply(BaseModel):
    title: str = Field(pattern=r"\S")
    summary: str = Field(max_length=4000)
    commits: list[_Commit]
    workload: str = Field(default="", max_length=2000)


async def describe_the_winner(measurer: Measurer, runtime: Runtime) -> None:
    """Without a description, a branch takes its messages from the editors' own accounts."""
    run, generations = measurer.run, measurer.search.generations
    test = run.store.holdout_tests()[-1]
    if not (test.verdict and test.best) or run.store.description(best := test.best):
        return
    first, last = measurer.tree_of(0), measurer.tree_of(best)
    ideas = Ideas(first, last)
    if not 0 < len(ideas.all) <= MOST_CHANGES:
        return
    without_any = ideas.tree([])
    diffs = [diff_of(without_any, ideas.tree([idea])) for idea in ideas.all]
    if sum(map(len, diffs)) > LONGEST_DIFF:
        return
    messages = recent_messages(run.header.get("origin"))[:MESSAGES_SHOWN]
    notes = [g.hypothesis or "" for g in ancestry(generations, best)[1:] if not g.is_pruned]
    sections = {
        "The project's latest commit messages": "\n\n---\n".join(
            cut_at_a_word(m, 400) for m in messages
        ),
        "The author's notes": cut_at_a_word("\n\n".join(notes), 8000),
        "The final measurement": _measurement(run, first),
        **{f"Change {number}": diff for number, diff in enumerate(diffs, 1)},
    }
    parts = [f"# {title}\n\n{fenced(text)}" for title, text in sections.items()]
    prompt = "\n\n".join([Path(__file__).with_name("describer.md").read_text("utf-8"), *parts])
    runtime.progress.stage(best, "description")
    secret = suite_files_of(domain.spec for domain in runtime.domains.values())
    reader, said = Reader(runtime.gateway, runtime.tool, secret), []
    with contextlib.suppress(Outage):  # The verdict is in, and stands without it.
        if reader.name:
            asked = [{"role": "user", "content": prompt}]
            said = await reader.ask(best, STEP, "describe", asked, last)
    runtime.progress.leave(best)
    if said and (description := _read(said[-1], ideas, Objects(run.objects))):
        run.store.save_description(best, description)
    elif said:
        runtime.progress.say(
            "The editor gave no usable description, so the edits' own words serve."
        )


def _measurement(run: RunDirectory, first: Tree) -> str:
    """A draft's held-out inputs are shown, since no editor reads the reply. The user's are not."""
    project = run.spec.project
    lines = project.test_eval or project.eval
    drafted = {p: f for p, f in (first | run.store.hidden_files()).items() if matches(p, [HOME])}
    files = {path: first[path] for path in scripts_named(lines, first)} | drafted
    texts = [
        f"{p}:\n{cut_at_a_word(f.data.decode(errors='replace'), 4000)}" for p, f in files.items()
    ]
    return printable(cut_at_a_word("\n\n".join([*lines, *texts]), 16_000))


def _read(said: Exchange, ideas: Ideas, objects: Objects) -> Description | None:
    found = AN_OBJECT.search(str(said.reply.body.get("message", {}).get("content")))
    try:
        reply = _Reply.model_validate_json(found[0] if found else "")
    except ValidationError:
        return None
    numbers = [number for commit in reply.commits for number in commit.changes]
    if sorted(numbers) != list(range(1, len(ideas.all) + 1)) or reply.title == "...":
        return None
    commits, so_far = [], []
    for commit in reply.commits:
        so_far += [ideas.all[number - 1] for number in commit.changes]
        commits.append(
            Commit(printable(commit.message).strip() + "\n", objects.write(ideas.tree(so_far)))
        )
    return Description(
        one_line(reply.title, 100),
        printable(reply.summary).strip(),
        commits,
        one_line(reply.workload, 2000),
    )
