"""The two sides of scoring a function.

This file's text is run in sandboxes, so it may import the standard library alone.
"""

import ast
import json
import os
import textwrap
import urllib.request
from typing import Any


def call(prompt: str, code: str, name: str, arguments: str) -> str:
    """Run the candidate's side. `code` is a whole function, or a body however it is indented."""
    for body in (code, f"    {code}", textwrap.indent(code, "    ")):
        try:
            program = compile(f"{prompt}\n{body}", "candidate.py", "exec")
            break
        except SyntaxError as error:
            fault = error
    else:
        raise fault
    names: dict[str, Any] = {"__name__": "candidate"}
    exec(program, names)
    return repr(_plain(names[name](*ast.literal_eval(arguments))))


def check(prompt: str, tests: str, name: str) -> bool:
    """Run the tests' side. The prompt is run for the helper functions that some tests use."""
    client = urllib.request.OpenerDirector()
    client.add_handler(urllib.request.HTTPHandler())
    last_call = ""

    def candidate(*arguments: object) -> object:
        nonlocal last_call
        headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        request = urllib.request.Request(
            os.environ["OPENAI_BASE_URL"], repr(arguments).encode(), headers
        )
        with client.open(request) as response:
            reply = json.load(response)
        last_call = f"{name}{arguments!r:.300} gave {reply['error'] or reply['value']!s:.300}"
        if reply["error"]:
            raise AssertionError
        return ast.literal_eval(reply["value"])

    names: dict[str, Any] = {}
    exec(f"{prompt}\n{tests}", names)
    names[name] = candidate
    try:
        names["check"](candidate)
    except Exception:
        raise AssertionError(last_call) from None
    return True


def _plain(value: object) -> object:
    """A Counter is a right answer where a dict is, but does not print as one."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    for kind in (list, tuple):
        if isinstance(value, kind):
            return kind(map(_plain, value))
    return value
