"""Find which option or label a reply chooses. One that hedges has chosen none."""

from collections.abc import Sequence

import regex

from regraft.domains.scorers.normalize import (
    final_answer_in,
    plain,
    set_apart,
    stated,
    without_markup,
)
from regraft.domains.scorers.text import as_whole_words, exact
from regraft.records import Row

EACH_END = 20_000  # characters of a long reply in which its choice is looked for
BARE = regex.compile(r"[\s$:]*(?:option |choice )?[(\[]?([a-z])[)\]]?[\s$:.。]*", regex.I)
EDGE = r"[\p{Latin}\d_]"
# Before any other word, "A" is an article and "I" a pronoun.
AFTER_A_CHOICE = r"(?:because|since|as|is|was|and|or|but|which|seems|would be|if|for|with|given)\b"
CAPITAL = rf"(?:[B-HJ-Z]|[AI](?! (?!{AFTER_A_CHOICE})[a-z]))(?!{EDGE}|['-][a-z]|\.[A-Za-z])"
BRACKETED = rf"(?<!{EDGE})\(([A-Za-z])\)"
LETTER = (
    r"(?:[Oo]ption |[Cc]hoice |选项|\$)?"
    rf"(?:[(\[](?P<l>[A-Za-z])[)\]]|(?P<l>{CAPITAL})|(?P<l>[a-z])(?=\)|\.?$))"
)
OR = r"\s*,?\s*(?:or|and|/|&|或者?|和|、)\s*(?:(?:maybe|perhaps|possibly|else|also),? )?"
# "A, B or C" lists options. In "B, and C is too heavy", the second begins a new clause.
ANOTHER = rf"(?:{OR}|\s*,\s*){LETTER}(?! (?:is|are) (?!correct|right))"
LISTED = regex.compile(rf"{LETTER}(?:{ANOTHER}){{0,4}}")
CALLED_RIGHT = regex.compile(
    rf"(?<!{EDGE})({LISTED.pattern}) (?:is|are) (?:the )?(?:correct|right|best|answer)\b"
)
HEADING = regex.compile(r"^\s*(?:\(?([A-Za-z])[.):]|([A-Z]) *$)(?!\S| (?:is|or|and)\b)", regex.M)
RULED_OUT = regex.compile(
    rf"(?i:\bnot|n't|\bcannot)(?: be)? {LISTED.pattern}|"
    rf"(?<!{EDGE}){LISTED.pattern} (?:is|are)(?:n't| (?:incorrect|wrong|false|not))\b"
)
MENTION = regex.compile(rf"(?<!{EDGE}|['-])({CAPITAL})")


def letter_in(target: str) -> str | None:
    found = regex.fullmatch(r"\(?([a-z])\)?", plain(target))
    return found[1] if found else None


def choice(prediction: str, target: str, choices: Sequence[str]) -> float:
    """`choices` are all the labels that there are."""
    if letter := letter_in(target):
        return float(letters_chosen(prediction) == {letter})
    text, labels = without_markup(prediction), {plain(target), *map(plain, choices)}
    for part in [*filter(None, [set_apart(text)]), *stated(text)[:1], text]:
        first_sentence = regex.split(r"[.;。] |,? (?:because|since)\b", part)[0]
        for claim in [part] if part is text else [first_sentence, part]:
            if named := _labels_in(plain(claim), labels):
                return float(named == {plain(target)} or exact(prediction, target))
    return exact(prediction, target)


def other_labels_in(prediction: str, row: Row, labels: Sequence[str]) -> set[str]:
    """A number that the task itself gives may be quoted, as in "2 + 2 = 4"."""
    right = set(map(plain, row.right_answers))
    others = _labels_in(plain(prediction), right | set(map(plain, labels))) - right
    numbers = {label for label in others if not any(map(str.isalpha, label))}
    return others - _labels_in(plain(row.input), numbers)


def final_answer(prediction: str, target: str) -> float:
    """The stated final answer must be the target. For a letter, the option's text may follow."""
    answer = final_answer_in(prediction)
    wanted = without_markup(target).removesuffix(".")
    if exact(prediction, target) or any(exact(answer, form) for form in (wanted, f'"{wanted}"')):
        return 1.0
    letter = letter_in(target)
    return float(bool(letter) and _letters_at_the_start(answer) == {letter})


def letters_chosen(reply: str) -> set[str]:
    """What a reply states as its answer counts first, then how it begins, then all it names."""
    text = without_markup(reply)
    if len(text) > 2 * EACH_END:
        text = f"{text[:EACH_END]}\n{text[-EACH_END:]}"
    if bare := BARE.fullmatch(text):
        return {bare[1].lower()}
    called_right = [found[1] for found in CALLED_RIGHT.finditer(text)][-1:]
    for claim in [*filter(None, [set_apart(text)]), *stated(text), *called_right]:
        if letters := _letters_at_the_start(claim):
            return letters
    if HEADING.match(text):
        return {"".join(found).lower() for found in HEADING.findall(text)}
    text = RULED_OUT.sub("", text)
    named = regex.findall(BRACKETED, text) or MENTION.findall(text)
    return {letter.lower() for letter in named}


def _letters_at_the_start(claim: str) -> set[str]:
    claim = regex.sub(r"^(?:(?:clearly|probably|likely|definitely|therefore|thus),? )+", "", claim)
    found = LISTED.match(claim)
    return {letter.lower() for letter in found.captures("l")} if found else set()


def _labels_in(text: str, labels: set[str]) -> set[str]:
    named = set()
    for label in sorted(labels, key=len, reverse=True):
        if label in text:
            text, count = as_whole_words(label).subn("\0", text)  # "not spam" is not also "spam".
            named |= {label} if count else set()
    return named
