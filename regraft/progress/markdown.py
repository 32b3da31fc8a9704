"""Keep a user's or a model's text as text, in Markdown that other people will open."""

import re

# Code stays code. So become a mention, which would notify somebody, and an address.
CODE = r"`[^`\n]+`|(?<!\w)@[\w/-]+|\b(?:\w+://|www\.)[^\s`]+"
SPECIAL = r"[\\`*\[\]<>#|~&$]|(?<![^\W_])_|_(?![^\W_])|^[=-](?=[=-]* *$)"
EITHER = re.compile(f"((?:{CODE})+)|{SPECIAL}", re.M)


def as_text(text: str) -> str:
    text = re.sub("``+", "`", text)  # Only single ones are read as code.

    def made_safe(found: re.Match[str]) -> str:
        return as_code(found[1].replace("`", "")) if found[1] else f"\\{found[0]}"

    return EITHER.sub(made_safe, text)


def as_code(text: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " * ("`" in text)
    return f"{ticks}{space}{' '.join(text.split())}{space}{ticks}"
