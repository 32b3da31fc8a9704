"""Settle which folders of this machine a run's sandboxes may read."""

import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from regraft.errors import InputError
from regraft.files.outside import holds_logins, is_a_run, is_a_system_path
from regraft.files.tree import parents
from regraft.planning.toolchains import (
    USUAL_PATH,
    environment_in_use,
    homes_of,
    named_toolchains,
    toolchain_of,
)
from regraft.progress.figures import some_of
from regraft.sandbox.interpreters import folders_behind, is_a_python_environment
from regraft.settings.surroundings import Outside, Surroundings

OF_A_SANDBOX = ("/workspace", "/given", "/outside", "/opt/agent", "/proc", "/dev", "/sys")
HOLDING_OURS = ("/", "/etc", "/opt", "/tmp")


class Mounts:
    def __init__(
        self,
        repository: Path,
        taken: Collection[str],
        hidden: Sequence[Path],
        say: Callable[[str], None],
    ) -> None:
        """`taken` are the paths that a workspace has already. `hidden` is held-out data."""
        self.repository = Path(os.path.abspath(repository))
        self.hidden = [path.resolve() for path in hidden]
        self._taken, self._say = set(taken), say
        self._holding = {folder for path in taken for folder in parents(path)}
        self.outside: list[Outside] = []
        self.path: list[str] = []
        self.variables: dict[str, str] = {}

    def add_named(self, written: str, base: Path) -> None:
        """It is PATH or PATH:WHERE, and a relative PATH starts at `base`. Raises InputError."""
        name, _, where = (
            (written, "", "") if os.path.exists(base / written) else written.partition(":")
        )
        if not name:
            raise InputError("--mount needs the path of a folder or a file.")
        where = "" if where == "ro" else where.removesuffix(":ro")  # Every mount is read-only.
        source = Path(os.path.abspath(base / os.path.expanduser(name)))
        if not source.exists() and (self.repository / name).exists():
            source = self.repository / name
        if not source.exists():
            raise InputError(f"--mount {written}: there is no {source}. Correct the path.")
        if where and (not where.startswith(("/", "~/")) or ":" in where):
            raise InputError(f"--mount {written}: give one place after the colon, from / or ~/.")
        if problem := self._why_not(source):
            raise InputError(f"--mount {written} {problem}")
        before = len(self.outside)
        self._add(source, where)
        if added := [each.place for each in self.outside[before:]]:
            self._say(f"Mounted, for commands and editors to read: {some_of(added, 10)}")

    def add_toolchains(self, lines: Iterable[str]) -> None:
        for name, program in named_toolchains(lines, self.repository):
            homes, before = homes_of(name), len(self.outside)
            for root in [*toolchain_of(program), *homes.values()]:
                if not self._why_not(root):
                    self._add(root)
            if "/" not in name and str(program.parent) not in USUAL_PATH:
                self.path.append(str(program.parent))
            self.variables |= {variable: str(place) for variable, place in homes.items()}
            if added := [each.place for each in self.outside[before:]]:
                self._say(
                    f"Mounted read-only, since a command names `{name}`: {some_of(added, 10)}"
                )

    def add_environment(self, lines: Sequence[str], *, lists_packages: bool) -> None:
        found = environment_in_use(lines, self.repository, lists_packages=lists_packages)
        if found and not self.has_python and not self._why_not(found):
            self._add(found)
            self._say(f"Mounted read-only, since the commands would use it in your shell: {found}")

    @property
    def has_python(self) -> bool:
        return any(is_a_python_environment(Path(each.source)) for each in self.outside)

    def as_surroundings(self) -> Surroundings:
        private = [self.repository.resolve(), *self.hidden] if self.outside else []
        return Surroundings(
            outside=self.outside,
            private=list(map(str, private)),
            path=list(dict.fromkeys(self.path)),
            variables=self.variables,
        )

    def _why_not(self, source: Path) -> str | None:
        real, home = source.resolve(), Path.home().resolve()
        if real in (home, *home.parents, *map(Path, HOLDING_OURS)):
            return "would show agents far more than a command needs. Name the folders inside it."
        if holds_logins(real):
            return "holds saved logins, which no agent may read. Name another folder."
        if any(map(is_a_run, (real, *real.parents))) or any(map(real.is_relative_to, self.hidden)):
            return "is held-out data or a run, which no agent may read. Drop it."
        if real == self.repository.resolve():
            return "is the repository, of which each sandbox has the child's own copy. Drop it."
        needed = stat.S_IROTH | (stat.S_IXOTH if real.is_dir() else 0)
        if os.getuid() == 0 and real.stat().st_mode & needed != needed:
            return f"is not readable by a sandbox's user. Allow that: chmod -R o+rX {real}"
        return None

    def _add(self, source: Path, where: str = "") -> None:
        for part in [source] if where else self._apart_from_the_workspace(source):
            self._bind(part, where)
        place = Path(where) if where.startswith("/") else source
        if is_a_python_environment(source):
            if (source / "pyvenv.cfg").exists():
                self.variables["VIRTUAL_ENV"] = str(place)
            for base in folders_behind(source):
                if not self._why_not(base):
                    self._bind(base, "")
        if source.name == "bin" or (source / "bin").is_dir():
            self.path.append(str(place if source.name == "bin" else place / "bin"))
        elif source.is_file() and os.access(source, os.X_OK):
            self.path.append(str(place.parent))

    def _bind(self, source: Path, where: str) -> None:
        place = Path(os.path.normpath(where)) if where.startswith("/") else source
        is_moved_in = place != source and (is_a_system_path(place) or str(place) in HOLDING_OURS)
        is_taken = any(map(place.is_relative_to, OF_A_SANDBOX))
        if is_moved_in or (is_taken and (where or not str(place).startswith("/workspace/"))):
            raise InputError(
                f"A sandbox needs {place} itself. Give --mount {source}:WHERE another place."
            )
        as_seen = Path(os.path.normpath(os.path.expanduser(where))) if where else source
        in_home, in_workspace = (
            str(as_seen.relative_to(top))
            if as_seen.is_relative_to(top) and as_seen != top
            else None
            for top in (Path.home(), self.repository)
        )
        real = source.resolve()
        found = [
            Outside(source=str(real), place=str(place), in_home=in_home, in_workspace=in_workspace)
        ]
        # Its files may name it by the link, or by where that leads.
        if real != source and not where and not is_a_system_path(real):
            found.append(Outside(source=str(real), place=str(real)))
        self.outside += [each for each in found if each not in self.outside]

    def _apart_from_the_workspace(self, source: Path) -> Iterator[Path]:
        """A folder of the repository's is mounted without the files that each child has."""
        path = (
            source.relative_to(self.repository).as_posix()
            if source.is_relative_to(self.repository)
            else None
        )
        if path in self._holding:
            for part in sorted(source.iterdir()):
                if part.name != "__pycache__" and part.exists() and not self._why_not(part):
                    yield from self._apart_from_the_workspace(part)
        elif path not in self._taken:
            yield source
