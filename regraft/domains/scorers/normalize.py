"""What the scorers share: one form for text that looks alike, and a reply's stated final answer."""

import unicodedata

import regex

LOOK_ALIKES = str.maketrans(
    dict.fromkeys("‘’‛ʼ′", "'")
    | dict.fromkeys("“”„‟″", '"')
    | dict.fromkeys("‐‑‒–—−", "-")
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff\ufe0f", "")
    | {"⁄": "/"}
)
RAISED = regex.compile("[⁺⁻]?[²³¹⁰⁴-⁹]+")
FRACTION_AFTER_A_DIGIT = regex.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
# These scripts put no spaces between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
EMPHASIS = regex.compile(r"\*\*+|__+|`+|(?<![\w*])[*_](?=\S)|(?<=\S)[*_](?![\w*])")
WRAPPER = regex.compile(r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it)|mbox)\s*\{([^{}]*)\}")
BOX = regex.compile(r"\\(?:boxed|fbox)\s*\{")
TAGGED = regex.compile(r"<answer>((?:(?!</?answer>).)*)</answer>", regex.I | regex.S)
STATEMENT = regex.compile(
    r"(?:\b(?:answer|(?:correct|right|best) (?:option|choice))(?: is\b| would be\b|(?= ?:))|"
    r"\bfinal answer(?= *\n)|"
    r"答案|答え|正解|정답|\brespuesta(?: es\b|(?=:))|\bréponse(?: est\b|(?= ?:))|"
    r"\bantwort(?: ist\b| lautet\b|(?=:))|\bответ(?=:))[是为為は은]?\s*:?\s*",
    regex.I,
)


def normal(text: str) -> str:
    """Unicode's compatibility form, but that 2³ does not become 23, nor 2½ 21/2."""
    if not text.isascii():
        text = FRACTION_AFTER_A_DIGIT.sub(" ", RAISED.sub(r"^\g<0>", text))
        text = unicodedata.normalize("NFKC", text).translate(LOOK_ALIKES)
    return text.strip()


def plain(text: str) -> str:
    return normal(text).casefold()


def without_markup(text: str) -> str:
    """Take out thinking, Markdown's emphasis, and LaTeX's wrappers of text."""
    said = normal(text).rpartition("</think>")[2]
    return WRAPPER.sub(r" \1", EMPHASIS.sub("", said)).strip()


def set_apart(text: str) -> str | None:
    r"""Return what is in the last <answer> tag or \boxed{}, or after the last ####."""
    if tagged := TAGGED.findall(text):
        text = tagged[-1]
    if boxes := list(BOX.finditer(text)):
        rest, depth = text[boxes[-1].end() :], 1
        for brace in regex.finditer("[{}]", rest):
            if not (depth := depth + (1 if brace[0] == "{" else -1)):
                return rest[: brace.start()].strip()
    if tagged:
        return text.strip()
    # In Markdown, #### also begins a heading, such as "#### 2. Add them".
    hashes = regex.findall(r"#### *([-$€£]*\d[\d.,/]*%?) *$", text, regex.M)
    return str(hashes[-1]) if hashes else None


def stated(text: str) -> list[str]:
    """Return the rest of the line after each phrase such as "the answer is", the last one first."""
    lines = (text[m.end() : m.end() + 2000].partition("\n")[0] for m in STATEMENT.finditer(text))
    return [line.strip() for line in lines if line.strip()][::-1]


def final_answer_in(reply: str) -> str:
    """Return the answer that a reply states as its last word, or else all of it."""
    text = without_markup(reply)
    answer = set_apart(text)
    if answer is None:
        answer = next(iter(stated(text)), text)
    return answer.strip().removesuffix(".").removesuffix("。").strip()
