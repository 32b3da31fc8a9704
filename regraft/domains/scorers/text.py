"""Scorers that compare a prediction's words with the target's."""

from collections import Counter

import regex

from regraft.domains.scorers.normalize import UNSPACED, plain

IN_A_WORD = rf"[\w--[{UNSPACED}]]"
WORD = regex.compile(
    rf"[{UNSPACED}]\p{{M}}*|(?:(?<![\w-])-(?=\d))?(?:\d[.]\d|{IN_A_WORD})+", regex.V1
)
PUNCTUATION = regex.compile(r"(?!(?<=\d)[.]\d|(?<![\w-])-\d)[^\w\s]")


def exact(prediction: str, target: str) -> float:
    return float(plain(prediction) == plain(target))


def contains(prediction: str, target: str) -> float:
    """Match whole words only: "4" is not in "42", nor in "-4"."""
    return float(bool(as_whole_words(plain(target)).search(plain(prediction))))


def token_f1(prediction: str, target: str) -> float:
    """Compare words, less punctuation and articles, as SQuAD does.

    In a script that has no spaces, each character is a word, as in MLQA.
    """
    given, wanted = _words(prediction), _words(target)
    if not wanted:
        return exact(prediction, target)
    return 2 * (given & wanted).total() / (given.total() + wanted.total())


def as_whole_words(text: str) -> regex.Pattern[str]:
    """A Korean word takes its endings with no space between."""
    before = "" if regex.match(f"[{UNSPACED}]", text) else f"(?<!{IN_A_WORD})"
    after = rf"(?![{IN_A_WORD}--\p{{Hangul}}])"
    if regex.search(rf"[{UNSPACED}]\p{{M}}*$", text):
        after = r"(?!\p{M})"
    if text[:1].isdigit():
        before += rf"(?<!\d[.,])(?<!(?<!{IN_A_WORD})-\p{{Sc}}?)"
    if text[-1:].isdigit():
        after += r"(?![.,]\d)"
    return regex.compile(before + regex.escape(text) + after, regex.V1)


def _words(text: str) -> Counter[str]:
    words = WORD.findall(PUNCTUATION.sub("", plain(text)))
    return Counter(word for word in words if word not in ("a", "an", "the"))
