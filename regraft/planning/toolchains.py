"""Find what a project's commands need from outside the repository, and name the mount for it."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from regraft.files.outside import holds_logins, is_a_system_path
from regraft.sandbox.interpreters import is_a_python_environment

# The first word of each command in a line, past its variables and the words that only wrap it.
PROGRAM = re.compile(
    r"""(?:^|[;&|(\n])\s*@?(?:(?:\w+=\S*|exec|time|env|nice|source|\.|timeout\s+\S+)\s+)*
    ([\w~./+-][\w./+-]*)""",
    re.X,
)
OF_PYTHON = re.compile(r"(python|pip|pytest)[\d.]*")
OF_THE_SANDBOX = re.compile(rf"{OF_PYTHON.pattern}|uv|poetry|bash|sh")
USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin")  # of a sandbox
# Where these programs keep their compilers and their downloads: a variable, and its default.
RUST = {"CARGO_HOME": "~/.cargo", "RUSTUP_HOME": "~/.rustup"}
HOMES = {"cargo": RUST, "rustc": RUST, "go": {"GOMODCACHE": "~/go/pkg/mod"}}
NOT_FOUND = re.compile(r"([\w./+-]+): (?:command not found|not found|No such file)")
NO_MODULE = re.compile(r"No module named '?(\w+)")
MISSING = re.compile(
    r"No such file|NotFound|not found|not exist|[Cc](an|ould) ?not|ENOENT|[Nn]o \w+ files"
)
A_PATH = re.compile(r"""[\w~./@+-]*[/.][\w./@+-]*\w""")
IN_A_JOBS_HOME = re.compile(r"(?:~|.*?/tmp(?:/job-\d+)?)/(.+)")
IN_THE_WORKSPACE = re.compile(r"(?:.*?/workspace/)?([^/~].*)")


def programs_in(lines: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(word for line in lines for word in PROGRAM.findall(line)))


def located(program: str, repository: Path) -> Path | None:
    """Return the file that the user's own shell would run."""
    found = repository / os.path.expanduser(program) if "/" in program else shutil.which(program)
    return Path(os.path.abspath(found)) if found and os.path.isfile(found) else None


def toolchain_of(program: Path) -> list[Path]:
    """Return what has to be mounted for it to run, its own folder first."""
    roots = dict.fromkeys(map(_installation_of, (program, program.resolve())))
    return [root for root in roots if not is_a_system_path(root)]


def named_toolchains(lines: Iterable[str], repository: Path) -> Iterator[tuple[str, Path]]:
    """Yield each program that a sandbox would lack, or would have another version of.

    An environment of Python's counts only where a command spells out its path.
    """
    for name in programs_in(lines):
        if OF_THE_SANDBOX.fullmatch(name) or not (program := located(name, repository)):
            continue
        root = _installation_of(program)
        is_python = is_a_python_environment(root) or root.name == ".pyenv"
        is_usual = str(program.parent) in USUAL_PATH
        if program.is_relative_to(repository) and not (
            is_python or "node_modules" in program.parts
        ):
            continue
        if ("/" in name or not is_python) and (
            name in HOMES or not is_usual or toolchain_of(program)
        ):
            yield name, program


def environment_in_use(
    lines: Sequence[str], repository: Path, *, lists_packages: bool
) -> Path | None:
    """Return the virtual environment in which the user's own shell would run these.

    A runner takes the repository's. An active one counts only if no list of packages says more.
    """
    programs = programs_in(lines)
    if {"uv", "poetry"} & set(programs):
        return repository / ".venv" if is_a_python_environment(repository / ".venv") else None
    named = [located(name, repository) for name in programs if OF_PYTHON.fullmatch(name)]
    roots = [program.parents[1] for program in named if program and not lists_packages]
    return next((r for r in roots if (r / "pyvenv.cfg").is_file() and r != Path(sys.prefix)), None)


def homes_of(program: str) -> dict[str, Path]:
    places = {
        v: Path(os.environ.get(v) or usual).expanduser()
        for v, usual in HOMES.get(program, {}).items()
    }
    return {variable: place for variable, place in places.items() if place.is_dir()}


def mount_advice(error: str, repository: Path) -> str | None:
    """If the error is about something that this machine has, say which flag brings it in."""
    repository = Path(os.path.abspath(repository.expanduser()))
    for folder, where in (
        *_environments(error, repository),
        *_programs(error, repository),
        *_files(error, repository),
    ):
        if folder not in (Path.home(), repository, *Path.home().parents) and not holds_logins(
            folder
        ):
            flag = _as_typed(folder, repository) + (f":{where}" if where else "")
            return f"That is in {folder}, which a sandbox does not have. Add: --mount {flag}"
    return None


def _environments(error: str, repository: Path) -> Iterator[tuple[Path, str]]:
    active = [os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    on_the_path = [python and Path(python).parents[1] for python in [shutil.which("python3")]]
    places = [repository / ".venv", repository / "venv", *active, *on_the_path]
    for module in NO_MODULE.findall(error):
        for place in map(Path, filter(None, places)):
            has_it = any(
                any(place.glob(f"lib*/python3*/site-packages/{module}{end}")) for end in ("", ".*")
            )
            if has_it:
                yield place, ""


def _programs(error: str, repository: Path) -> Iterator[tuple[Path, str]]:
    for name in NOT_FOUND.findall(error):
        if "/" not in name and (program := located(name, repository)):
            yield from ((root, "") for root in toolchain_of(program)[:1])


def _files(error: str, repository: Path) -> Iterator[tuple[Path, str]]:
    lines = [line for line in error.splitlines() if MISSING.search(line) and "`" not in line]
    for text in (path for line in lines for path in A_PATH.findall(line)):
        if (own := IN_THE_WORKSPACE.fullmatch(text)) and own[1].startswith("../"):
            if os.path.exists(beside := Path(os.path.normpath(repository / own[1]))):
                inside = Path(os.path.normpath(f"/workspace/{own[1]}"))
                yield (
                    (beside, str(inside))
                    if inside.parent == Path("/")
                    else (beside.parent, str(inside.parent))
                )
            continue
        in_home = IN_A_JOBS_HOME.fullmatch(text)
        places = [
            own and repository / own[1],
            in_home and Path.home() / in_home[1],
            text[0] == "/" and Path(text),
        ]
        for place in places:
            if isinstance(place, Path) and os.path.exists(place) and not is_a_system_path(place):
                yield _widened(place, repository), ""


def _widened(place: Path, repository: Path) -> Path:
    """A command that needs one file of a folder is likely to need the others."""
    for cache in (Path.home() / ".cache", repository):
        if place.is_relative_to(cache) and place != cache:
            return cache / place.relative_to(cache).parts[0]
    is_too_wide = place.parent in (Path.home(), Path("/tmp"), *repository.parents)
    return place if place.is_dir() or is_too_wide else place.parent


def _installation_of(program: Path) -> Path:
    """A folder such as ~/.local holds far more than one program needs."""
    if "node_modules" in (parts := program.parts):
        return Path(*parts[: parts.index("node_modules") + 1])
    root, home = program.parents[min(1, len(program.parents) - 1)], Path.home()
    is_shared = root in (home, home / ".local", Path("/tmp"), Path("/opt"), *home.parents)
    return root if program.parent.name in ("bin", "shims") and not is_shared else program


def _as_typed(folder: Path, repository: Path) -> str:
    if folder.is_relative_to(repository) and repository == Path.cwd():
        return shlex.quote(str(folder.relative_to(repository)))
    if folder.is_relative_to(Path.home()):
        return f"~/{shlex.quote(str(folder.relative_to(Path.home())))}"
    return shlex.quote(str(folder))
