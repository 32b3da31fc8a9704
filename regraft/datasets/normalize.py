"""Reduce a text to what is left without the things that mail and typing add to it.

Those are a prefix such as "Re:", a greeting or thanks at either end, quotes, the punctuation
after a word, accents and Unicode forms. Every word, number, operator and symbol stays.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence

AT_ONCE = 10_000  # Texts go through each pattern joined, which is much faster than one by one.
END = "\0"  # before each of those texts

LETTERS = dict(zip("øłđıħ−–—‐‑", "oldih-----", strict=True)) | {"æ": "ae", "œ": "oe"}
POWERS = re.compile("[²³¹⁰⁴-⁹]+")
# These are accents, characters of no width, and curly quotes.
UNSEEN = re.compile(r"[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufe0f\ufeff‘’ʼ“”„]")
PAUSES = re.compile("[¡¿«»、。，：；？！「」،؟।]")
# These marks come between a word and a space. 1.5, 9:30, 4!, != and a grid of dots keep theirs.
AFTER_A_WORD = re.compile(
    r"[.,:;!?](?:(?<=[\w)\]%].)|(?<=\w .)(?!\.))(?<!\d!(?= ))[.,:;!?]*(?![^\s\0])"
)
DASHES = re.compile(r"-(?:(?<=[a-z]{2}-)|(?<=[a-z]{2} -)) ?(?=[a-z]{2})|#(?<=[a-z] #)(?=\d)")
OPENING = re.compile(
    r"\0(?: *(?:re|fwd?|aw|wg|sv|tr|rv|回复|答复|转发|subject|please|"
    r"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening))"
    r"(?: (?:there|all|team|support|sir))*+)(?:\[\d+\])?[ :](?=[^\0])| *>+ | *\[ext(?:ernal)?\] )+"
)
CLOSINGS = (
    *(" many thanks", " thanks in advance", " thanks a lot", " thank you very much", " thank you"),
    *(" kind regards", " best regards", " regards", " thanks", " thx", " cheers", " please"),
    " sent from my iphone",
)


def normalized(texts: Sequence[str]) -> Iterator[str]:
    for start in range(0, len(texts), AT_ONCE):
        yield from _normalized_together(texts[start : start + AT_ONCE])


def _normalized_together(texts: Sequence[str]) -> list[str]:
    joined = END + END.join([text.replace(END, " ") for text in texts])
    if not joined.isascii():
        joined = PAUSES.sub(" ", POWERS.sub(r"^\g<0>", joined))
        joined = UNSEEN.sub("", unicodedata.normalize("NFKD", joined)).casefold()
        for letter, plain in LETTERS.items():
            joined = joined.replace(letter, plain)
    for quote in "'\"`":
        joined = joined.replace(quote, "")
    joined = " ".join(joined.lower().split()).replace(f" {END}", END)
    joined = " ".join(DASHES.sub(" ", AFTER_A_WORD.sub("", joined)).split())
    found = [text.strip() for text in OPENING.sub(END, joined).split(END)[1:]]
    found = [_without_closing(text) if text.endswith(CLOSINGS) else text for text in found]
    return [left or "".join(text.split()) for left, text in zip(found, texts, strict=True)]


def _without_closing(text: str) -> str:
    while closing := next(filter(text.endswith, CLOSINGS), None):
        text = text.removesuffix(closing)
    return text
