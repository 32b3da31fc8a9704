"""Have pytest list its tests, or run only one. $PYTEST_PLUGINS brings this in."""

import inspect
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

LIST_FILE, ID_PROPERTY = "regraft-tests.json", "regraft_id"
ADDS_OR_TAKES = r"\.(?:append|extend|add|update|insert|pop|remove|setdefault)\("
CHANGES = rf"(?:{ADDS_OR_TAKES}|(?:\[.*\]|\.\w+) *[-+]?=[^=])"
ORDERING_MARKS = {"dependency", "order", "depends", "incremental"}
LONGEST_CASE, DEEPEST = 4000, 5  # characters, and levels of containers


def pytest_configure(config: Any) -> None:
    """A longer traceback quotes a test's decorators, which hold the other tests' cases."""
    config.option.tbstyle, config.option.showlocals, config.option.fulltrace = "short", False, False


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if wanted := os.environ.get("REGRAFT_TEST"):
        items[:] = [item for item in items if item.nodeid == wanted]
    for item in items:  # JUnit's own names differ from the ids.
        item.user_properties.append((ID_PROPERTY, item.nodeid))


def pytest_collection_finish(session: Any) -> None:
    for name in ("REGRAFT_TEST", "PYTEST_PLUGINS", "PYTEST_ADDOPTS"):
        os.environ.pop(name, None)  # A test may start a pytest of its own.
    if session.config.option.collectonly:
        workspace = os.environ["REGRAFT_WORKSPACE"]
        users = Counter(
            name for item in session.items for name in _lasting_fixtures(item, workspace)
        )
        tests = [
            [
                item.nodeid,
                os.path.relpath(item.path, workspace),
                _is_skipped(item),
                *_case(item),
                _changes_what_lasts(item)
                or any(users[name] > 1 for name in _lasting_fixtures(item, workspace)),
            ]
            for item in session.items
        ]
        with open(os.path.join(workspace, LIST_FILE), "w") as file:
            json.dump(tests, file)


def _lasting_fixtures(item: Any, workspace: str) -> list[str]:
    """Return the project's own fixtures that outlast this test, and that are asked for by name."""
    about = getattr(item, "_fixtureinfo", None)
    fixtures = {name: found[-1] for name, found in about.name2fixturedefs.items()} if about else {}
    asked_for = {
        *getattr(about, "argnames", ()),
        *(a for f in fixtures.values() for a in f.argnames),
    }
    return [
        name
        for name, fixture in fixtures.items()
        if name in asked_for and fixture.scope != "function"
        if getattr(getattr(fixture.func, "__code__", None), "co_filename", "").startswith(workspace)
    ]


def _changes_what_lasts(item: Any) -> bool:
    """Say whether it changes a variable of its module or its class, or asks for an order."""
    try:
        source = inspect.getsource(item.function)
    except (AttributeError, OSError, TypeError):
        return False
    code = inspect.unwrap(item.function).__code__
    own = [
        n
        for n in code.co_names
        if n in vars(item.module) and not inspect.ismodule(vars(item.module)[n])
    ]
    of_its_class = [
        rf"self\.{name}" for name in code.co_names if not callable(getattr(item.cls, name, len))
    ]
    lasting = "|".join([*own, *of_its_class, r"self\.__class__", r"type\(self\)"])
    is_ordered = any(mark.name in ORDERING_MARKS for mark in item.iter_markers())
    return is_ordered or bool(
        re.search(rf"^\s*global |(?<![\w.])(?:{lasting}){CHANGES}", source, re.M)
    )


def _is_skipped(item: Any) -> bool:
    conditions = [value for mark in item.iter_markers("skipif") for value in mark.args]
    is_met = any(value and not isinstance(value, str) for value in conditions)
    return is_met or item.get_closest_marker("skip") is not None


def _case(item: Any) -> tuple[str, list[str]]:
    """Return a test's parameters as text, and the strings among them."""
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    plain = {name: _as_data(value) for name, value in parameters.items()}
    text = "\n".join(f"{name} = {value!r}" for name, value in plain.items())
    return re.sub(r" at 0x\w+", "", text)[:LONGEST_CASE], list(_strings_in(plain))


def _as_data(value: object) -> object:
    """An object with no `repr` of its own is shown by its fields."""
    is_mute = type(value).__repr__ is object.__repr__
    return getattr(value, "__dict__", value) if is_mute else value


def _strings_in(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value[:LONGEST_CASE].encode(errors="replace").decode()
        return
    inner = value if callable(value) else getattr(value, "__dict__", value)
    if isinstance(inner, dict | list | tuple) and depth < DEEPEST:
        for item in inner.values() if isinstance(inner, dict) else inner:
            yield from _strings_in(item, depth + 1)
