"""Keep a tool's login out of a run, should its model print it or copy it. No login file is read."""

import os
import re

from regraft.files.tree import Tree

A_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
SHORTEST_SECRET = 12  # characters
TOKENS = r"\bsk-(?:ant|proj)-[\w-]{20,}|\brt[_.][\w.-]{40,}|\beyJ[\w-]{10,}\.[\w-]{20,}\.[\w-]{20,}"


def _pattern() -> re.Pattern[str]:
    values = [value for name, value in os.environ.items() if A_SECRET_NAME.search(name)]
    long = [re.escape(value) for value in values if len(value) >= SHORTEST_SECRET]
    return re.compile("|".join([*long, TOKENS.replace(r"\b", r"(?:\b|(?<=\\n))")]))


def without_logins(text: str) -> str:
    return _pattern().sub("[a login, left out]", text)


def with_a_new_login(before: Tree, after: Tree) -> list[str]:
    """Return the files that have gained one."""
    pattern = _pattern()

    def found_in(tree: Tree, path: str) -> set[str]:
        return set(pattern.findall(tree[path].data.decode("latin-1"))) if path in tree else set()

    written = [path for path, file in after.items() if before.get(path) != file]
    known = {login for path in written for login in found_in(before, path)}
    return [path for path in written if found_in(after, path) - known]
