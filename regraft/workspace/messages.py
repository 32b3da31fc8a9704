"""Make a commit message of an editor's account, in the style of a repository's own."""

import contextlib
import re
import textwrap
from collections.abc import Sequence
from pathlib import PurePosixPath

from regraft.errors import InputError
from regraft.progress.text import printable
from regraft.records import Json
from regraft.workspace.checkout import Checkout
from regraft.workspace.git import GitError

WIDTH, MESSAGES_READ = 72, 30
PREFIX = re.compile(r"(?:[^\w\s\[]+ ?)?(?:\[[\w ./-]+\]:?|[\w./-]+(?:\([^)]*\))?!?:) ")
FOR_A_GAIN = ("perf", "improve", "enh", "feat", "refactor")  # the likeliest kinds, in order
CONVENTIONAL = re.compile(r"(fix|feat|chore|docs|test|ci|build|style|refactor)\b")
OF_THE_RUN = re.compile(
    r"regraft|\bgen(eration|_)? ?\d|\.briefing|\.benchmark/|\bthe parent\b", re.I
)
# An editor's own measurements are of the search's inputs, and flatter its edit.
A_RESULT = re.compile(
    r"(?=.*\b(drop|fall|fell|measur|went|goes|ros|ris|faster|speed|scor|benchmark|improv))"
    r".*\d(\.\d|\s*([mµun]?s|x|times)\b|\s*[%×])",
    re.I | re.S,
)
NO_NEWS = re.compile(r"\W*(all done|done|ok|okay|finished)?\W*", re.I)
SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z`])")


def recent_messages(origin: Json | None) -> list[str]:
    """There are none if the repository is gone. A shallow clone may have only one."""
    with contextlib.suppress(InputError, GitError):
        if origin:
            return Checkout(origin["path"]).messages(origin.get("commit", "HEAD"), MESSAGES_READ)
    return []


def message_from(account: str, fallback: str) -> str:
    """`fallback` is the subject, if the account begins with none. What it says of the run goes."""
    text = re.sub(r"(?m)^```\w*$", "", printable(account.replace("\r\n", "\n")))
    text = re.split(r"\**Hypothesis\**:\**\s*", text)[-1].strip()
    paragraphs = [
        [said for said in SENTENCE_END.split(each) if not OF_THE_RUN.search(said)]
        for each in re.split(r"\n\s*\n", text)
    ]
    paragraphs = [[said for said in each if not NO_NEWS.fullmatch(said)] for each in paragraphs]
    first, *others = [each for each in paragraphs if each] or [[fallback]]
    subject = " ".join(first[0].split()).strip("#* ").removesuffix(".")
    subject, first = (subject, first[1:]) if 0 < len(subject) <= WIDTH else (fallback, first)
    reasons = [[said for said in each if not A_RESULT.match(said)] for each in (first, *others)]
    body = [_wrapped(" ".join(each)) for each in reasons if each]
    return (
        "\n\n".join([subject[0].upper() + subject[1:] if _is_a_word(subject) else subject, *body])
        + "\n"
    )


def in_the_style_of(earlier: Sequence[str], message: str, paths: Sequence[str]) -> str:
    """Follow what most subjects do: a prefix, a capital letter and a full stop."""
    subjects = [each.partition("\n")[0] for each in earlier if each]
    prefixes = [found[0] for each in subjects if (found := PREFIX.match(each))]
    plain = list(map(without_prefix, subjects))
    subject, _, body = message.partition("\n")
    subject = without_prefix(subject)
    if _is_a_word(subject) and subjects:
        is_lower = 2 * sum(each[:1].islower() for each in plain) > len(subjects)
        subject = (subject[0].lower() if is_lower else subject[0].upper()) + subject[1:]
    if 2 * sum(each.endswith(".") for each in subjects) > len(subjects):
        subject += "."
    has_prefixes = 2 * len(prefixes) > len(subjects)
    return f"{_prefix(prefixes, paths) if has_prefixes else ''}{subject}\n{body}"


def without_prefix(subject: str) -> str:
    return subject[found.end() :] if (found := PREFIX.match(subject)) else subject


def _prefix(seen: list[str], paths: Sequence[str]) -> str:
    """It names the kind of change, or else the part of the project."""
    if 2 * sum(bool(CONVENTIONAL.match(each)) for each in seen) > len(seen):
        return "perf: "
    stems = [PurePosixPath(part).stem for path in paths for part in reversed(path.split("/"))]
    for word in (*FOR_A_GAIN, *stems):
        for each in seen:
            if re.match(rf"\W*{re.escape(word)}\b", each, re.I):
                return re.sub(r"\(.*\)|!", "", each)
    return f"[{stems[0]}] " if seen[0].startswith("[") else f"{stems[0]}: "


def _is_a_word(subject: str) -> bool:
    """An identifier at its start keeps its letters."""
    return bool(re.match(r"[A-Za-z][a-z-]*\b(?![_.(])", subject))


def _wrapped(paragraph: str) -> str:
    if re.search(r"(?m)^\s*([-*]|\d+\.) ", paragraph):
        return paragraph
    return textwrap.fill(paragraph, WIDTH, break_long_words=False, break_on_hyphens=False)
