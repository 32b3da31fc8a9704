"""Turn the tests of a promptfoo config into rows, as promptfoo's own CSV would have them."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from regraft.datasets.assertions import ASSERTION, JUDGED, SAME_DATA
from regraft.datasets.cells import as_text, leaves_of, objects_in
from regraft.datasets.text import read_text
from regraft.errors import InputError
from regraft.records import Json
from regraft.settings.allowance import Allowance

VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
FILE = "file://"
ANSWER_NAME = re.compile(r"^(expected|ground_?truth|gold|ideal)|^(answer|reference|label)$", re.I)


class Unsupported(Exception):
    """A test needs more of promptfoo than its variables and its assertions."""


def config_in(document: object) -> Json | None:
    """Return it as a config, if it is one or a list of promptfoo's tests."""
    config: Json = document if isinstance(document, dict) else {"tests": document}
    if {"prompts", "providers"} <= config.keys():
        return config
    tests = objects_in([config.get("defaultTest")]) + objects_in(config.get("tests"))
    has_variables = any(isinstance(test.get("vars"), dict) for test in tests)
    return config if has_variables and any("assert" in test for test in tests) else None


def rows_of(
    path: Path, config: Json, allowance: Allowance, say: Callable[[str], None]
) -> list[Json]:
    tests, default = config.get("tests"), config.get("defaultTest") or {}
    if config.get("scenarios") or not isinstance(default, dict):
        raise InputError(
            f"{path} has promptfoo's `scenarios`, or a `defaultTest` in another file. Those are "
            "not read: write them out under `tests` and `defaultTest`."
        )
    if not isinstance(tests, list) or not all(isinstance(test, dict) for test in tests):
        raise InputError(
            f"{path} is a promptfoo config whose `tests` are not all written out in it. Give "
            "--domain the file that holds them, or copy them in."
        )
    shared = [len(as_text(leaf)) for leaf in leaves_of(default)]
    allowance.check(size=len(tests) * sum(shared), values=len(tests) * len(shared))
    prompted, rows, size = _words_of_prompts(path, config.get("prompts")), [], 0
    for number, test in enumerate(tests, 1):
        try:
            variables = _part(default, "vars", dict) | _part(test, "vars", dict)
            checks = _part(default, "assert", list) + _part(test, "assert", list)
            used = [name for leaf in leaves_of(checks) for name in VARIABLE.findall(as_text(leaf))]
            size += sum(len(as_text(variables.get(name))) for name in used)
            allowance.check(size=size)
            _refuse_what_changes_the_test(variables, checks, [default, test])
            row = _shown(variables, checks, prompted)
            row |= {f"__expected{n}": _written(c, variables) for n, c in enumerate(checks, 1)}
            row |= {f"__{name}": test[name] for name in ("description", "metadata") if name in test}
        except Unsupported as problem:
            raise InputError(f"{path}, test {number}: {problem}.") from None
        rows.append(row)
    if config.get("prompts"):
        say(f"The agent gets the variables of each test in {path}, and not its `prompts`.")
    return rows


def _part(test: Json, name: str, kind: type) -> Any:
    if not isinstance(value := test.get(name) or kind(), kind):
        raise Unsupported(f"promptfoo's `{name}` is read only if it is written out. Copy it in")
    return value


def _words_of_prompts(path: Path, prompts: object) -> set[str] | None:
    """Return the names that the prompts' templates use, or None if that cannot be told."""
    words: set[str] = set()
    for prompt in [*leaves_of(prompts), *(prompts if isinstance(prompts, dict) else ())]:
        if (text := as_text(prompt)).startswith(FILE):
            if not os.path.isfile(file := path.parent / text.removeprefix(FILE)):
                return None
            if "{{" not in (text := read_text(file)):
                return None  # It is code that builds a prompt.
        words.update(re.findall(r"\w+", " ".join(re.findall(r"\{[{%]([^{}]*)\}", text))))
    return words or None


def _shown(variables: Json, checks: list[Json], prompted: set[str] | None) -> Json:
    """A variable that no prompt uses may hold the answer. `__` keeps it from the agent."""
    if prompted is not None and prompted.intersection(variables):
        hidden = variables.keys() - prompted
    else:  # A rubric may quote the question, but any other assertion quotes the answer.
        values = [
            as_text(check.get("value"))
            for check in checks
            if not re.fullmatch(r"(not-)?(llm-rubric|g-eval|model-graded-closedqa)", check["type"])
            or VARIABLE.fullmatch(as_text(check.get("value")))
        ]
        hidden = {name for value in values for name in VARIABLE.findall(value)}
        hidden |= {name for name in variables if ANSWER_NAME.search(name)}
        hidden = hidden if variables.keys() - hidden else set()
    return {f"__{name}" if name in hidden else name: value for name, value in variables.items()}


def _refuse_what_changes_the_test(variables: Json, checks: list[Any], tests: list[Json]) -> None:
    if not all(isinstance(check, dict) and isinstance(check.get("type"), str) for check in checks):
        raise Unsupported("an assertion has no `type`. Write out each one, without `$ref`")
    options = [_part(test, "options", dict) for test in tests]
    if any(name.startswith("transform") for each in (*options, *checks) for name in each):
        raise Unsupported("promptfoo's `transform` is not run here. Delete it")
    if len({as_text(check.get("weight", 1)) for check in checks}) > 1:
        raise Unsupported("promptfoo's `weight` is not read: assertions count alike. Delete it")
    if any(as_text(leaf).startswith(FILE) for leaf in leaves_of(variables)):
        raise Unsupported(f"promptfoo's {FILE} variables are not read. Write the value out")
    if not any(each.get("disableVarExpansion") for each in options):
        for name, value in variables.items():
            if isinstance(value, list) and value and isinstance(value[0], str):
                raise Unsupported(
                    f"promptfoo makes a test of each item of `{name}`. Write those tests out, or "
                    "set `options.disableVarExpansion` if the list is one value"
                )


def _written(check: Json, variables: Json) -> str:
    """Return the assertion as a cell of `__expected` spells it."""
    kind, value = check["type"], _filled_in(check.get("value"), variables)
    if not ASSERTION.fullmatch(f"{kind}:"):
        raise Unsupported(f"promptfoo's `{kind[:40]}` cannot be checked here. Delete or rewrite it")
    if kind.endswith("equals") and isinstance(value, list | dict):
        kind = kind.replace("equals", SAME_DATA)
    elif kind.endswith("contains") and isinstance(value, str) and value != value.strip(" "):
        kind, value = f"{kind}-all", [value]  # Only an item of a list keeps its spaces.
    if kind.endswith(("-any", "-all")) and isinstance(value, list):
        value = [item if isinstance(item, str) else as_text(item) for item in value]
    elif "threshold" in check and re.fullmatch(JUDGED, kind):
        kind += f"({check['threshold']})"
    return f"{kind}:{as_text(value)}".removesuffix(":" if kind.endswith("-json") else "")


def _filled_in(value: object, variables: Json) -> object:
    if isinstance(value, list):
        return [_filled_in(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    is_plain = not re.search(r"\{[{%]", VARIABLE.sub("", value)) and not value.startswith(FILE)
    if not is_plain or not variables.keys() >= set(VARIABLE.findall(value)):
        raise Unsupported(f"the value {value[:40]!r} needs promptfoo to work it out. Write it out")
    return VARIABLE.sub(lambda found: as_text(variables[found[1]]), value)
