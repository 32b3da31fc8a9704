"""How each coding tool is started, and where it keeps its own settings."""

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from regraft.editors.reports import Report, read_claude, read_codex, read_command
from regraft.errors import InputError
from regraft.settings.spec import RunOptions

Job = Literal["edit", "review", "draft", "describe"]
KNOWN = ("claude", "codex")
TRY = ".briefing/try"
CLAUDE = "claude --print --output-format stream-json --verbose --no-session-persistence"
CODEX = "codex exec --json --ephemeral --skip-git-repo-check"
MOVED_BY = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}
# These begin a command line. What is in their settings would run outside any confinement.
NO_EDITORS = re.compile(r"(ba|z|fi|da|s)?sh|git|gh|docker|env|sudo|python[\d.]*|node|npm|uv|cargo")
A_PROGRAM = re.compile(r"(?:^|[|;&(\n])\s*(?:\w+=\S*\s+)*(?:(?:npx|uvx|exec)\s+)?(?:\S*/)?([\w-]+)")


@dataclass(frozen=True)
class Program:
    name: str
    command: str | None = None  # for bash, if it is not one of the known tools

    @classmethod
    def of(cls, options: RunOptions) -> "Program | None":
        if options.editor_command:
            return cls("--editor-command", options.editor_command)
        return cls(options.editor) if options.editor else None

    @property
    def title(self) -> str:
        return {"claude": "Claude Code", "codex": "Codex"}.get(self.name, "the coding tool")

    def require_installed(self) -> None:
        if not self.command and not shutil.which(self.name):
            raise InputError(f"`{self.name}` is not on the PATH. Install it, and log in to it.")

    def arguments(self, job: Job, *, is_confined: bool) -> list[str]:
        """Nobody is there to approve anything, so only confinement earns it a free shell."""
        writes = job in ("edit", "draft")
        if self.command:
            return ["bash", "-c", self.command]
        if self.name == "codex":  # Its own sandbox cannot start inside another.
            own = "workspace-write" if writes else "read-only"
            return [*CODEX.split(), "--sandbox", "danger-full-access" if is_confined else own, "-"]
        # A checkout's own settings can hold hooks, and an earlier editor may have written them.
        fixed = [*CLAUDE.split(), "--strict-mcp-config", "--setting-sources", "user"]
        if not writes:
            return [*fixed, "--tools", "Read,Glob,Grep"]
        allowed = "Bash,Read,Glob,Grep" if is_confined else f"Bash({TRY}),Bash({TRY} *)"
        sandbox = ["--settings", '{"sandbox": {"enabled": false}}'] if is_confined else []
        return [*fixed, *sandbox, "--permission-mode", "acceptEdits", "--allowedTools", allowed]

    @property
    def read(self) -> Callable[[str, str, int], Report]:
        return {"claude": read_claude, "codex": read_codex}.get(self.name, read_command)

    @property
    def advice(self) -> str:
        if self.command:
            return "Mend the command, or give another --editor-command."
        login = "claude auth login" if self.name == "claude" else "codex login"
        return f"See that `{self.name}` works in a terminal. If it is logged out: {login}"

    def own_settings(self) -> list[Path]:
        """Return the places that are named after it, where programs usually keep their state."""
        home, names = Path.home(), A_PROGRAM.findall(self.command or self.name)
        places = []
        for name in (name for name in names if not NO_EDITORS.fullmatch(name)):
            if name in KNOWN:
                own = Path(os.environ.get(MOVED_BY[name]) or home / f".{name}")
                own.mkdir(mode=0o700, parents=True, exist_ok=True)
                places.append(own)
            places += [home / f".{name}", home / f".{name}.json"]
            places += [home / each / name for each in (".config", ".cache", ".local/state")]
            if name not in KNOWN:  # Claude Code keeps the program itself there.
                places.append(home / ".local/share" / name)
        return [place.resolve() for place in places if place.exists()]


def installed() -> list[str]:
    return [name for name in KNOWN if shutil.which(name)]
