"""A run may be somebody else's, and it is not for them to start a program with our login."""

import hashlib
import json
import shlex
from pathlib import Path

from regraft.editors.programs import Program
from regraft.errors import InputError
from regraft.files.atomic import cache_dir


def allow(program: Program, run: Path) -> None:
    _ticket(program, run).touch()


def require_allowed(program: Program, run: Path) -> None:
    if not _ticket(program, run).exists():
        flag = (
            ["--editor-command", program.command] if program.command else ["--editor", program.name]
        )
        raise InputError(
            "This run is edited by a program of this machine's, and you have not allowed that for "
            f"it here. If it may run, give this to `regraft resume`: {shlex.join(flag)}"
        )


def _ticket(program: Program, run: Path) -> Path:
    named = json.dumps([str(run.resolve()), program.name, program.command])
    return cache_dir("editors") / hashlib.sha256(named.encode()).hexdigest()
