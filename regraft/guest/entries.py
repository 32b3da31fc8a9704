"""What a job can be asked to do. These run in a fork, and are where agent code starts."""

import base64
import contextlib
import importlib
import json
import os
import subprocess
import sys
import tempfile
import types
import urllib.request
from collections.abc import Callable
from typing import Any

from . import confine


def _build(module: str, name: str) -> Any:
    history = os.path.join(tempfile.gettempdir(), "chat_history.md")
    agent_class = getattr(importlib.import_module(module), name)
    return agent_class(model=os.environ["REGRAFT_MODEL"], chat_history_file=history)


def check(agents: list[list[str]]) -> None:
    for module, name in agents:
        if not callable(_build(module, name).forward):
            raise TypeError(f"{name}.forward is not a method")


def task(inputs: dict[str, str]) -> str:
    result = _build("task_agent", "TaskAgent").forward(inputs)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("TaskAgent.forward must return (prediction, history)")
    if not isinstance(result[0], str | int | float):
        raise TypeError(f"the prediction must be text, not {type(result[0]).__name__}")
    return str(result[0])


def meta(eval_path: str, iterations_left: int | None) -> None:
    agent = _build("meta_agent", "MetaAgent")
    agent.forward(repo_path=os.getcwd(), eval_path=eval_path, iterations_left=iterations_left)


def call(module: str, function: str, arguments: list[Any]) -> Any:
    return getattr(importlib.import_module(module), function)(*arguments)


def script(source: str, function: str, arguments: list[Any]) -> Any:
    module = sys.modules["script"] = types.ModuleType("script")
    exec(compile(source, "script.py", "exec"), vars(module))
    return getattr(module, function)(*arguments)


def shell() -> None:
    """Run the runner's commands for as long as it sends them. No command inherits the token."""
    confine.become_unreadable()
    url, token = os.environ.pop("OPENAI_BASE_URL"), os.environ.pop("REGRAFT_SHELL_KEY")
    client, reply = urllib.request.OpenerDirector(), b""
    client.add_handler(urllib.request.HTTPHandler())
    while True:
        request = urllib.request.Request(url, reply, {"Authorization": f"Bearer {token}"})
        with client.open(request) as response:
            order = json.load(response)
        with contextlib.suppress(OSError):
            os.makedirs(order["cwd"], exist_ok=True)
        done = subprocess.run(
            order["argv"],
            input=base64.b64decode(order.get("input", "")),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=order["cwd"],
            env=os.environ | order["env"],
            start_new_session=True,
        )
        reply = json.dumps([done.returncode, done.stdout.decode(errors="replace")]).encode()


ENTRIES: dict[str, Callable[..., Any]] = {
    entry.__name__: entry for entry in (check, task, meta, call, script, shell)
}
