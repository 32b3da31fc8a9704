"""Read a Harbor task: instruction.md, task.toml, environment/, tests/ and solution/."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from regraft.datasets.task import Task
from regraft.datasets.text import MAX_BYTES, read_text
from regraft.domains.harbor.layout import Layout, plain_layout
from regraft.errors import InputError
from regraft.files.tree import File, Tree, from_tar, to_tar
from regraft.guest import file_list
from regraft.records import Json
from regraft.settings.schema import validated

TARGET = "(decided by the task's tests)"
COMPOSE_FILE = re.compile(r"(docker-)?compose(\.[\w-]+)*\.ya?ml")
MB_IN = {"K": 1 / 1024, "M": 1, "G": 1024}


class _Section(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True)

    network_mode: Literal["no-network", "public", "allowlist"] | None = None
    env: dict[str, str] = {}


class Phase(_Section):
    timeout_sec: float | None = Field(default=None, gt=0)
    user: str | None = None


class Healthcheck(_Section):
    command: str
    interval_sec: float = Field(default=5, ge=0)
    timeout_sec: float = Field(default=30, gt=0)
    start_period_sec: float = 0
    start_interval_sec: float = Field(default=5, ge=0)
    retries: int = 3


class Machine(_Section):
    build_timeout_sec: float = Field(default=600, gt=0)
    docker_image: str | None = None
    cpus: float | None = Field(default=None, gt=0)
    memory_mb: int | None = Field(default=None, ge=64)
    storage_mb: int | None = Field(default=None, gt=0)
    workdir: str | None = None
    allow_internet: bool | None = None
    healthcheck: Healthcheck | None = None


class TaskFile(BaseModel):
    model_config = ConfigDict(extra="allow")

    agent: Phase = Phase()
    verifier: Phase = Phase()
    solution: Phase = Phase()
    environment: Machine = Machine()


class HarborTask:
    def __init__(self, name: str, files: Tree) -> None:
        self.name, self.files = name, files
        try:
            values = tomllib.loads(files.get("task.toml", File(b"")).data.decode("utf-8-sig"))
        except ValueError as error:
            raise InputError(f"{name}/task.toml is not valid TOML: {error}") from None
        self.config = validated(TaskFile, _with_sizes_in_mb(values), f"{name}/task.toml")

    @classmethod
    def unpack(cls, name: str, packed: bytes) -> "HarborTask":
        return cls(name, {p: f for p, f in from_tar(packed).items() if f.mode != file_list.LINK})

    def folder(self, name: str) -> Tree:
        inside = {path: file for path, file in self.files.items() if path.startswith(f"{name}/")}
        return {path.removeprefix(f"{name}/"): file for path, file in inside.items()}

    def network(self, phase: Phase) -> bool | None:
        """Return None where the task does not say. Harbor then allows the network."""
        machine = self.config.environment
        mode = phase.network_mode or machine.network_mode
        return machine.allow_internet if mode is None else mode == "public"

    def unsupported(self) -> str | None:
        config, machine = self.config, self.config.environment
        sections = (config.agent, config.verifier, config.solution, machine)
        verifier, extra = config.verifier.model_extra or {}, machine.model_extra or {}
        found = {
            "several steps": (config.model_extra or {}).get("steps"),
            "several containers": any(map(COMPOSE_FILE.fullmatch, self.folder("environment"))),
            "a separate verifier image": verifier.get("environment_mode") == "separate"
            or "environment" in verifier,
            "a network allow-list": any(
                section.network_mode == "allowlist" for section in sections
            ),
            "variables from your environment": any(
                "${" in v for s in sections for v in s.env.values()
            ),
            "an accelerator": extra.get("gpus") or extra.get("tpu"),
            "MCP servers": extra.get("mcp_servers"),
            "Windows": extra.get("os", "linux") != "linux",
        }
        return next((feature for feature, needed in found.items() if needed), None)

    def layout(self) -> Layout | None:
        """Return None if the task needs an image."""
        config, machine = self.config, self.config.environment
        if machine.docker_image or config.agent.user or config.verifier.user:
            return None
        return plain_layout(self.folder("environment"), machine.workdir)


def is_task_folder(folder: Path) -> bool:
    return bool(_task_folders(folder))


def read_task_folders(folder: Path, say: Callable[[str], None]) -> list[Task]:
    tasks = []
    for home in _task_folders(folder):
        entries = file_list.list_files(str(home))
        if sum(size for _, _, size in entries) > MAX_BYTES:
            raise InputError(f"{home} is over {MAX_BYTES >> 20} MB. Put its data in an image.")
        if odd := [
            path for path, mode, _ in entries if mode in (file_list.LINK, file_list.SPECIAL)
        ]:
            raise InputError(f"{home / odd[0]} is not a plain file. Replace it with one.")
        files = {
            path: File(file_list.read_file(str(home), path), mode) for path, mode, _ in entries
        }
        if feature := HarborTask(str(home), files).unsupported():
            say(f"Left out {home.name}: it needs {feature}, which regraft does not provide.")
            continue
        for needed in ("instruction.md", "tests/test.sh"):
            if not files.get(needed, File(b"")).data.strip():
                raise InputError(f"{home / needed} is missing or empty. A Harbor task needs it.")
        instruction = read_text(home / "instruction.md", say=say)
        tasks.append(Task(home.name, instruction.strip(), TARGET, hidden=to_tar(files)))
    if not tasks:
        raise InputError(f"None of the tasks in {folder} can run here.")
    return tasks


def _task_folders(folder: Path) -> list[Path]:
    for depth in ("", "*/", "*/*/"):
        if found := {
            p.parent for name in ("task.toml", "instruction.md") for p in folder.glob(depth + name)
        }:
            return sorted(found)
    return []


def _with_sizes_in_mb(values: Json) -> Json:
    """Older tasks say `memory = "2G"`."""
    machine = values.get("environment")
    if not isinstance(machine, dict):
        return values
    for name in ("memory", "storage"):
        if size := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([KMG])B?", str(machine.get(name)).upper()):
            machine.setdefault(f"{name}_mb", int(float(size[1]) * MB_IN[size[2]]))
    return values
