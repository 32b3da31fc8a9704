"""What a job can be asked to do. These run in a fork, and are where agent code starts."""

import asyncio
import base64
import contextlib
import dataclasses
import enum
import functools
import importlib
import inspect
import json
import os
import subprocess
import sys
import tempfile
import types
from collections.abc import Callable
from typing import Any

from . import confine, surroundings
from .shell_line import arguments_for
from .workspace import Ages, files_read, set_ages


def _build(module: str, name: str) -> Any:
    history = os.path.join(os.environ.get("TMPDIR", "/tmp"), "chat_history.md")
    agent_class = getattr(importlib.import_module(module), name)
    return agent_class(model=os.environ["REGRAFT_MODEL"], chat_history_file=history)


def _export_python_path() -> list[str]:
    """Return the folders of the project's own PYTHONPATH, and its src/, for subprocesses too."""
    named = [*os.environ.get("PYTHONPATH", "").split(":"), "src"]
    named += surroundings.import_folders(_given())
    folders = list(dict.fromkeys(os.path.abspath(name) for name in named if os.path.isdir(name)))
    if folders:
        os.environ["PYTHONPATH"] = ":".join(folders)
    return folders


def _given() -> str:
    return os.path.join(os.path.dirname(os.environ["REGRAFT_WORKSPACE"]), "given")


@functools.cache
def _entry_point() -> Any:
    module, _, name = os.environ["REGRAFT_ENTRY"].partition(":")
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    sys.path[1:1] = _export_python_path() + surroundings.mounted_packages(_given(), version)
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def import_task_agent() -> None:
    """Import what `task` will call, and call nothing."""
    if os.environ.get("REGRAFT_ENTRY"):
        _entry_point()
    else:
        importlib.import_module("task_agent")


def check(agent: str) -> None:
    if agent == "meta":
        start = _build("meta_agent", "MetaAgent").forward
    elif os.environ.get("REGRAFT_COMMAND"):
        return
    else:
        start = (
            _entry_point()
            if os.environ.get("REGRAFT_ENTRY")
            else _build("task_agent", "TaskAgent").forward
        )
    if not callable(start):
        raise TypeError(f"the {agent} agent cannot be called")


def task(inputs: dict[str, Any], files: dict[str, str] | None = None) -> str:
    paths = [_saved(name, files[name]) for name in inputs["files"]] if files else []
    if paths:
        inputs["files"] = paths
    texts = {k: v for k, v in inputs.items() if isinstance(v, str)}
    extra = [f"{k}:\n{v}" for k, v in texts.items() if k not in ("id", "domain", "input")]
    text = "\n\n".join(filter(None, [inputs["input"], *extra, "\n".join(paths)]))
    messages = None if "messages" in texts else inputs.get("messages")
    if messages and (added := text.removeprefix(inputs["input"]).strip()):
        messages = [*messages, {"role": "user", "content": added}]
    if os.environ.get("REGRAFT_COMMAND"):
        stdin = json.dumps(messages, ensure_ascii=False) if messages else text
        return command(os.environ["REGRAFT_COMMAND"], stdin).strip()
    if os.environ.get("REGRAFT_ENTRY"):
        entry = _entry_point()
        answer = entry(messages if messages and not _takes_text(entry) else text)
        answer = asyncio.run(answer) if asyncio.iscoroutine(answer) else answer
    else:
        result = _build("task_agent", "TaskAgent").forward(inputs)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("TaskAgent.forward must return (prediction, history)")
        answer = result[0]
    if isinstance(answer, str | int | float):
        return str(answer.value if isinstance(answer, enum.Enum) else answer)
    if answer is None:
        raise TypeError("the prediction must be text or data, not NoneType")
    return json.dumps(answer, ensure_ascii=False, default=_as_data)


def _saved(name: str, encoded: str) -> str:
    """Put a task's file in the folder that is that task's alone, and return its path."""
    path = os.path.join(os.environ["TMPDIR"], name)
    with open(path, "wb") as file:
        file.write(base64.b64decode(encoded))
    return path


def _takes_text(entry: Any) -> bool:
    """An entry whose parameter is annotated as text gets a chat's transcript."""
    try:
        first, *_ = inspect.signature(entry).parameters.values()
    except (TypeError, ValueError):
        return False
    return first.annotation in (str, "str")


def _as_data(value: Any) -> Any:
    """Return what stands for a value in JSON."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"the prediction must be text or data, not {type(value).__name__}")


def command(line: str, stdin: str = "", ages: Ages | None = None) -> str:
    """Return what the command prints.

    Files take its output, since a daemon would hold a pipe open.
    """
    _export_python_path()
    set_ages(ages or Ages())
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as complaints:
        done = subprocess.run(
            arguments_for(line), input=stdin.encode(), stdout=output, stderr=complaints
        )
        printed, said = (
            os.pread(f.fileno(), 1 << 20, 0).decode(errors="replace") for f in (output, complaints)
        )
    if done.returncode:
        raise ChildProcessError(f"exit code {done.returncode}: {(printed + said).strip()[-800:]}")
    return printed


def measure(
    line: str, wanted: dict[str, str | None], watch_memory: bool, ages: Ages
) -> dict[str, Any]:
    from . import measurement  # Its patterns are slow to compile, and most jobs need none.

    _export_python_path()
    set_ages(ages)
    return measurement.measure(line, wanted, watch_memory)


def files_used() -> list[str]:
    """Return the workspace's files that earlier jobs have read."""
    return files_read(os.path.abspath("../given"), os.getcwd())


def meta(eval_path: str, iterations_left: int | None) -> None:
    _export_python_path()
    agent = _build("meta_agent", "MetaAgent")
    agent.forward(repo_path=os.getcwd(), eval_path=eval_path, iterations_left=iterations_left)


def call(module: str, function: str, arguments: list[Any]) -> Any:
    return getattr(importlib.import_module(module), function)(*arguments)


def script(source: str, function: str, arguments: list[Any]) -> Any:
    module = sys.modules["script"] = types.ModuleType("script")
    module.__file__ = os.path.abspath("script.py")
    exec(compile(source, "script.py", "exec"), vars(module))
    return getattr(module, function)(*arguments)


def shell() -> None:
    """Run the runner's commands for as long as it sends them. No command inherits the token."""
    confine.become_unreadable()
    url, token = os.environ.pop("OPENAI_BASE_URL"), os.environ.pop("REGRAFT_SHELL_KEY")
    del os.environ["OPENAI_API_BASE"], os.environ["ANTHROPIC_BASE_URL"]
    del os.environ["GOOGLE_GEMINI_BASE_URL"]
    reply = b""
    while True:
        asked = _ask_the_runner(url, token, reply)
        with contextlib.suppress(OSError):
            os.makedirs(asked["cwd"], exist_ok=True)
        done = subprocess.run(
            asked["argv"],
            input=base64.b64decode(asked.get("input", "")),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=asked["cwd"],
            env=os.environ | asked["env"],
            start_new_session=True,
        )
        reply = json.dumps([done.returncode, done.stdout.decode(errors="replace")]).encode()


def visit() -> str:
    """Have the runner start the agent's command, with this job's variables, and await its end."""
    url, token = os.environ["OPENAI_BASE_URL"], os.environ.pop("REGRAFT_SHELL_KEY")
    ended = _ask_the_runner(url, token, json.dumps(dict(os.environ)).encode())
    return str(ended["printed"]).strip()


def _ask_the_runner(url: str, token: str, body: bytes) -> Any:
    import urllib.request

    client = urllib.request.OpenerDirector()  # It has no handler for a proxy.
    client.add_handler(urllib.request.HTTPHandler())
    request = urllib.request.Request(url, body, {"Authorization": f"Bearer {token}"})
    with client.open(request) as response:
        return json.load(response)


ENTRIES: dict[str, Callable[..., Any]] = {
    entry.__name__: entry
    for entry in (check, task, command, measure, files_used, meta, call, script, shell, visit)
}
