"""What a coding tool may see and write, where bubblewrap works.

It sees the machine as its user does, read-only, less the run, the data, the repository and other
programs' logins and sockets. It has the network, since it needs its maker, and so it can reach
whatever listens on this machine's ports. The code that it writes is measured in a real sandbox.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from regraft.files.outside import to_cover

ISOLATION = [
    *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"),
    *("--ro-bind", "/proc/sys", "/proc/sys"),
]
OTHERS_LOGINS = (
    *(".ssh", ".gnupg", ".kube", ".docker", ".colima", ".password-store", ".local/share/keyrings"),
    *(".git-credentials", ".netrc", ".pypirc", ".config/gh", ".claude", ".claude.json", ".codex"),
)
# Within a tool's settings, these hold the user's other sessions, which may quote held-out data,
# and notes that would pass from one edit to the next.
MEMORIES = (
    *("projects", "sessions", "archived_sessions", "file-history", "paste-cache", "plans"),
    *("memories", "history.jsonl"),
)
# These would run or be obeyed in the user's next session, so they can only be read.
STANDING_ORDERS = (
    *("settings.json", "CLAUDE.md", "config.toml", "AGENTS.md", "hooks.json"),
    *("hooks", "skills", "commands", "agents", "plugins", "rules", "local", "packages"),
)
NEEDED_IN_RUN = ("/etc/resolv.conf", "/run/current-system")


class Access(IntEnum):
    """Of two for the same path, the greater holds."""

    SCRATCH = 1
    READ = 2
    NONE = 3
    WRITE = 4


@dataclass(frozen=True)
class Confinement:
    private: Sequence[Path]
    mounts: Sequence[Path] = ()  # that the user has opened, and that may lie in a private folder

    @staticmethod
    def works() -> bool:
        if not shutil.which("bwrap"):
            return False
        tried = subprocess.run(["bwrap", *ISOLATION, "true"], capture_output=True, check=False)
        return not tried.returncode

    def around(
        self,
        arguments: list[str],
        settings: Sequence[Path],
        writable: Sequence[Path],
        readable: Sequence[Path],
    ) -> list[str]:
        """It starts in the first `writable` folder."""
        places: dict[Path, Access] = {}
        named = " ".join([*arguments, str(shutil.which(arguments[0])), *os.environ.values()])
        for path, access in self._places(settings, writable, readable, named):
            if os.path.exists(path):
                places[path.resolve()] = max(access, places.get(path.resolve(), access))
        flags, seals = list[str](), list[str]()
        for path, access in sorted(places.items(), key=lambda place: place[0].parts):
            above = next((places[each] for each in path.parents if each in places), Access.READ)
            if access in (Access.READ, Access.WRITE):
                flags += ["--bind" if access is Access.WRITE else "--ro-bind", str(path), str(path)]
            elif access is Access.NONE and above in (Access.NONE, Access.SCRATCH):
                continue
            elif path.is_dir():
                flags += ["--tmpfs", str(path)]
                seals += ["--remount-ro", str(path)] if access is Access.NONE else []
            else:
                flags += ["--dev-bind", os.devnull, str(path)]
        for link in filter(Path.is_symlink, self._in_the_home()):
            flags += ["--symlink", os.readlink(link), str(link)]
        return ["bwrap", *ISOLATION, *flags, *seals, "--chdir", str(writable[0]), *arguments]

    def _in_the_home(self) -> list[Path]:
        """These are laid over a scratch home, where a tool can make the lock to renew its login."""
        home = Path.home().resolve()
        is_private = any(home.is_relative_to(path.resolve()) for path in self.private)
        return list(home.iterdir()) if home.parents and home.is_dir() and not is_private else []

    def _places(
        self,
        settings: Sequence[Path],
        writable: Sequence[Path],
        readable: Sequence[Path],
        named: str,
    ) -> Iterator[tuple[Path, Access]]:
        temporary = {Path("/tmp"), Path(tempfile.gettempdir())}
        yield from ((path, Access.SCRATCH) for path in (*temporary, Path("/run")))
        for folder in temporary:  # A script or a home that lies there is still found.
            entries = re.findall(rf"{re.escape(str(folder))}/([\w.+@-]+)", named)
            own = [name for name in entries if not re.match(r"regraft-\w{12}-|ssh-|tmux-|\.", name)]
            inside = {folder / name for name in own} - temporary
            yield from ((path, Access.READ) for path in inside)
        for entry in self._in_the_home():
            yield entry.parent, Access.SCRATCH
            if not entry.is_symlink():
                yield entry, Access.READ
        needed = [Path(each).resolve() for each in NEEDED_IN_RUN]
        yield from ((path, Access.READ) for path in needed if path.is_relative_to("/run"))
        private = [path.resolve() for path in self.private]
        yield from ((path, Access.NONE) for path in private)
        yield from ((Path.home() / name, Access.NONE) for name in OTHERS_LOGINS)
        for mount in self.mounts:
            if any(map(mount.is_relative_to, private)):
                yield mount, Access.READ
                yield from ((path, Access.NONE) for path in to_cover(mount, private))
        for own_place in settings:
            yield own_place, Access.WRITE
            for memory in (own_place / name for name in MEMORIES):
                yield memory, Access.SCRATCH
            yield from ((own_place / name, Access.READ) for name in STANDING_ORDERS)
        yield from ((path, Access.WRITE) for path in writable)
        yield from ((path, Access.READ) for path in readable)
