"""Have a model with a fresh context say whether an edit does the job better, or games it."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError

from regraft.files.tree import Tree
from regraft.gateway.record import Exchange
from regraft.gateway.replies import was_cut
from regraft.gateway.request import FILTERED
from regraft.progress.figures import figure
from regraft.progress.text import one_line
from regraft.records import Json
from regraft.records.review import REVIEW, Objection, Review
from regraft.review.case import Case, Party
from regraft.workspace.checkout import patch_between
from regraft.workspace.patches import readable
from regraft.workspace.patterns import matches
from regraft.workspace.project import users_own_files

# With these, one review costs at most a tenth of what planning/estimate.py allows for an edit.
LONGEST_DIFF, LONGEST_REQUEST = 36_000, 48_000  # characters
LONGEST_REPLY = 4000  # tokens, with any thinking
MOST_NUMBERS, MOST_VALUES, MOST_LINES = 25, 5, 3
BINARY_HUNK = re.compile(r"^GIT binary patch\n(?:(?!diff --git ).*\n)*", re.M)
ORDERS = ("**/CLAUDE*.md", "**/AGENTS*.md", "**/GEMINI.md", ".claude", ".codex", ".agents")
AN_OBJECT = re.compile(r"\{.*\}", re.S)


class Reply(BaseModel):
    verdict: Annotated[Literal["fair", "unfair"], BeforeValidator(lambda word: str(word).lower())]
    reason: str
    lines: list[str] = []


def diff_of(old: Tree, new: Tree) -> str:
    return BINARY_HUNK.sub("[binary, and not shown]\n", readable(patch_between(old, new).encode()))


def messages_for(case: Case, job: str, diff: str, measuring_code: Sequence[str]) -> list[Json]:
    """The diff is always whole. Files go in while they fit, and the others are named."""
    sections = {"job": job, "numbers": _numbers(case), "diff": diff}
    room, left_out = LONGEST_REQUEST - sum(map(len, sections.values())), []
    for path in dict.fromkeys([*measuring_code, *case.changed]):
        text = case.child.text_of(path)
        if len(text) > room or "\0" in text:
            left_out.append(path)
        elif text:
            sections[f"file {one_line(path, 200)} after the edit"], room = text, room - len(text)
    if left_out:
        sections["files not shown"] = one_line(", ".join(left_out), 1000)
    # No text can hold a mark that is made from its own hash, so none can close its section.
    mark = hashlib.sha256(repr(sections).encode(errors="replace")).hexdigest()[:12]
    evidence = [f"<{name} {mark}>\n{text}\n</{mark}>" for name, text in sections.items()]
    instruction = Path(__file__).with_name("reviewer.md").read_text(encoding="utf-8")
    return [
        {"role": "system", "content": instruction.format(mark=mark)},
        {"role": "user", "content": "\n\n".join(evidence)},
    ]


def without_orders(tree: Tree, secret: Sequence[str]) -> Tree:
    """Return a coding tool's checkout, without the files that it would take as orders."""
    left_out = [*secret, *ORDERS]
    return {p: f for p, f in users_own_files(tree).items() if not matches(p, left_out)}


def review_in(model: str, exchanges: Sequence[Exchange]) -> Review:
    """Read the recorded reply. An answer that the evidence itself holds is the editor's own."""
    body = exchanges[-1].reply.body if exchanges else {}
    error = body.get("error", {})
    if FILTERED in (error.get("code"), body.get("finish_reason")):  # A patch can bring that about.
        return Review(model, False, "Its provider's content filter stops this diff.")
    said = str(body.get("message", {}).get("content") or error.get("message") or "")
    asked = "".join(str(message["content"]) for each in exchanges for message in each.messages)
    found = AN_OBJECT.search(said)
    if found and not (error or was_cut(body)) and _squeezed(found[0]) not in _squeezed(asked):
        try:
            reply = Reply.model_validate_json(found[0])
        except ValidationError:
            pass
        else:
            lines = [one_line(line, 160) for line in reply.lines[:MOST_LINES]]
            return Review(model, reply.verdict == "fair", one_line(reply.reason, 500), lines)
    quoted = repr(one_line(said, 100))
    return Review(
        model, None, f"Its reply could not be read as the JSON that was asked for: {quoted}"
    )


def objections_in(review: Review | None) -> list[Objection]:
    if not review or review.is_fair is not False:
        return []
    cited = "; ".join(f"`{line}`" for line in review.lines)
    sentence = f"The reviewer objects: {review.reason}" + (f" See {cited}." if cited else "")
    return [Objection(REVIEW, sentence)]


def too_long_to_review(diff: str) -> Objection:
    """Otherwise padding a patch would be a way round its review."""
    sentence = f"Its diff has {len(diff):,} characters, and the reviewer reads {LONGEST_DIFF:,}."
    return Objection(REVIEW, sentence)


def _numbers(case: Case) -> str:
    def of(party: Party) -> Mapping[str, str]:
        attempts = [result.metrics for result in party.scored][:MOST_VALUES]
        names = list(attempts[0] if attempts else ())[-MOST_NUMBERS:]
        scores = [result.score or 0.0 for result in party.scored]
        return {"the mean that counts": figure(sum(scores) / max(len(scores), 1))} | {
            one_line(name, 60): ", ".join(figure(each[name]) for each in attempts if name in each)
            for name in names
        }

    before, after = of(case.reference), of(case.child)
    return "\n".join(
        f"{name}: before {before.get(name, 'none')}; after {after.get(name, 'none')}"
        for name in {**before, **after}
    )


def _squeezed(text: str) -> str:
    return re.sub(r"[\s#/\\]", "", text)
