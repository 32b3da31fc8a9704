"""Have pytest list its tests, or run only one. $PYTEST_PLUGINS brings this in."""

import json
import os
from typing import Any

LIST_FILE = "regraft-tests.json"


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if wanted := os.environ.get("REGRAFT_TEST"):
        items[:] = [item for item in items if item.nodeid == wanted]


def pytest_collection_finish(session: Any) -> None:
    for name in ("REGRAFT_TEST", "PYTEST_PLUGINS", "PYTEST_ADDOPTS"):
        os.environ.pop(name, None)  # A test may start a pytest of its own.
    if session.config.option.collectonly:
        workspace = os.environ["REGRAFT_WORKSPACE"]
        tests = [
            [item.nodeid, os.path.relpath(item.path, workspace), _is_skipped(item)]
            for item in session.items
        ]
        with open(os.path.join(workspace, LIST_FILE), "w") as file:
            json.dump(tests, file)


def _is_skipped(item: Any) -> bool:
    conditions = [value for mark in item.iter_markers("skipif") for value in mark.args]
    is_met = any(value and not isinstance(value, str) for value in conditions)
    return is_met or item.get_closest_marker("skip") is not None
