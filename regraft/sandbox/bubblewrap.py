"""Isolation by Linux namespaces, through bubblewrap.

The agent sees system folders read-only, its own files, and no network or other process. It
shares the host's kernel, so this is no defence against a kernel exploit: use a VM for that.
"""

import contextlib
import os
import secrets
import shutil
import signal
import site
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import regraft
from regraft.files.outside import SYSTEM, Bind
from regraft.files.tree import File, Tree
from regraft.guest.confine import NOBODY
from regraft.sandbox import cgroup, environment, gpu, process
from regraft.sandbox.base import BLOBS, MB, Channel, Sandbox, Spec, Unavailable
from regraft.sandbox.folders import Encoding, MountedFolders
from regraft.sandbox.portable_python import HOME, PYTHON

SYSTEM_CONFIG = ["/etc/alternatives", "/etc/ld.so.cache", "/sys/devices/system/cpu"]
OWN_CONFIG = {
    "etc/hosts": File(b"127.0.0.1 localhost sandbox\n::1 localhost\n"),
    "etc/nsswitch.conf": File(b"hosts: files\n"),
    "etc/passwd": File(
        "".join(
            f"{environment.USER}:x:{number}:{number}::/tmp:/bin/bash\n"
            for number in sorted({NOBODY, 1000, os.getuid()} - {0})
        ).encode()
    ),
    "etc/empty": File(b""),
}
PROBE_TIMEOUT = 30  # seconds
JOIN_CGROUPS = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"'

ISOLATION = [
    *(f"--unshare-{kind}" for kind in ("pid", "net", "ipc", "uts", "cgroup-try")),
    *("--hostname", "sandbox", "--as-pid-1", "--die-with-parent", "--new-session"),
]
AS_USER = ["--unshare-user"]
# A user namespace would leave the agent as the host's root. The guest becomes nobody instead.
AS_ROOT = [
    "--cap-drop",
    "ALL",
    *(f for c in ("SETUID", "SETGID", "CHOWN") for f in ("--cap-add", f"CAP_{c}")),
]
# For a root that cannot become another user, as in some containers.
AS_LONE_ROOT = [
    *AS_USER,
    *("--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--ro-bind", "/proc/sys", "/proc/sys"),
]
CAN_LEAVE_ROOT = '[ "$(id -u)" != 0 ] || chown 65534:65534 /tmp'

INSTALL = "Install it: `sudo apt-get install bubblewrap` (or dnf, pacman, zypper)."
APPARMOR = """AppArmor blocks it, as on stock Ubuntu 24.04. ./start offers to allow it, as does:
  echo 'abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}' |
    sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"""
CONTAINER = """In a container, run as an ordinary user, and start the container with
  --security-opt seccomp=unconfined --security-opt apparmor=unconfined \\
  --security-opt systempaths=unconfined
On a host, allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`."""


class Bubblewrap(Sandbox):
    name = "bubblewrap"

    def __init__(self, requirements: tuple[str, ...] = ()) -> None:
        self.requirements = requirements
        self.folders = MountedFolders()

    def prepare(self, say: Callable[[str], None]) -> None:
        if sys.platform != "linux":
            raise Unavailable("bubblewrap needs Linux.")
        if not (bwrap := shutil.which("bwrap")):
            raise Unavailable(f"bubblewrap is not installed. {INSTALL}")
        self.bwrap = bwrap
        for identity in [AS_ROOT, AS_LONE_ROOT] if os.getuid() == 0 else [AS_USER]:
            mounts = ["--ro-bind", "/", "/", "--proc", "/proc", "--tmpfs", "/tmp"]
            tried = _run([bwrap, *ISOLATION, *mounts, *identity, "/bin/sh", "-c", CAN_LEAVE_ROOT])
            if not tried.returncode:
                self.identity = identity
                break
        else:
            restriction = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
            apparmor = restriction.exists() and restriction.read_text().strip() == "1"
            fix = APPARMOR.format(bwrap=bwrap) if apparmor else CONTAINER
            raise Unavailable(f"bubblewrap cannot start a sandbox: {tried.stdout.strip()}\n{fix}")
        self.sizes_tmpfs = "--size" in _run([bwrap, "--help"]).stdout
        self.environment = environment.virtual_environment(self.requirements, say)

    async def start(self, spec: Spec) -> Channel:
        devices = _gpu_mounts() if spec.gpu else []
        with contextlib.ExitStack() as stack:
            files = self._file_mounts(spec, stack)
            name = f"regraft-{spec.owner}-{secrets.token_hex(8)}"
            stack.callback(cgroup.remove, name)
            limits = {"memory": spec.total_memory, "pids": spec.total_processes}
            groups = cgroup.create(name, limits)
            clean_up = stack.pop_all().close
        argv = [
            *("/bin/sh", "-c", JOIN_CGROUPS, "sh", *map(str, groups), "--"),
            *(self.bwrap, *ISOLATION, *_system_mounts(spec.hidden)),
            *files,
            *self._own_mounts(spec),
            *devices,
            *self.identity,
            *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"),
            *(PYTHON, *environment.GUEST_ARGUMENTS),
        ]
        variables = environment.variables(f"{HOME}/bin")
        if spec.gpu:
            variables = gpu.with_variables(variables)
        return await process.spawn(argv, variables, clean_up)

    def sweep(self, owner: str) -> None:
        self.release()
        process.sweep_stages(owner)
        cgroup.remove(f"regraft-{owner}-*")

    def release(self) -> None:
        self.folders.remove_idle()

    def installed(self) -> tuple[str, ...]:
        return self.requirements

    def fingerprint(self) -> str:
        return f"{self.name} {self.environment.name}"

    def enforcement(self) -> dict[str, str]:
        grouped = dict.fromkeys(cgroup.homes(), "cgroup, ")
        sized = "tmpfs size, " if self.sizes_tmpfs else ""
        return {
            "network": "none",
            "memory": f"{grouped.get('memory', '')}rlimit and watchdog",
            "processes": f"{grouped.get('pids', '')}rlimit and watchdog",
            "disk": f"{sized}rlimit and watchdog",
        }

    def _file_mounts(self, spec: Spec, stack: contextlib.ExitStack) -> list[str]:
        def folder_of(tree: Tree, encode: Encoding | None = None) -> Path:
            return stack.enter_context(self.folders.holding(spec.owner, tree, encode))

        places = {spec.workspace_path: folder_of(spec.workspace)}
        if spec.blobs:
            places[BLOBS] = folder_of(spec.blobs, File.as_git_object)
        places |= {mount.place: Path(mount.source) for mount in spec.mounts}
        given = dict(spec.given)
        for place, source in places.items():  # A thing can be mounted only where its like is.
            if (inside := place.removeprefix("given/")) != place:
                given[f"{inside}/.keep" if source.is_dir() else inside] = File(b"")
        config = folder_of(OWN_CONFIG)
        places = {"given": folder_of(given), **places, **{p: config / p for p in OWN_CONFIG}}
        own = [flag for place, path in places.items() for flag in _bind(path, Path("/", place))]
        return _outside_mounts(spec.binds, config / "etc/empty") + own

    def _own_mounts(self, spec: Spec) -> list[str]:
        def tmpfs(path: str, size: int) -> list[str]:
            sized = ["--size", str(size)] if self.sizes_tmpfs else []
            return [*sized, "--tmpfs", path, "--chmod", "1777", path]

        disk = spec.limits.disk_mb * MB
        return [
            *_bind(self.environment, Path(HOME)),
            *(tmpfs("/workspace", spec.writable_size) if spec.writable else []),
            *(flag for folder in spec.folders for flag in tmpfs(folder, disk)),
            *("--proc", "/proc", "--dev", "/dev"),
            *tmpfs("/dev/shm", disk),
            *tmpfs("/tmp", spec.tmp_size),
        ]


def _system_mounts(hidden: tuple[Path, ...]) -> list[str]:
    """System folders and the interpreter, less whatever of the runner's lies inside them."""
    flags: list[str] = []
    mounted: list[Path] = []
    python = [Path(sys.base_prefix, "lib").resolve(), environment.INTERPRETER]
    headers = Path(sys.base_prefix, "include").resolve()  # for extensions, and torch.compile
    java = sorted(Path("/etc").glob("java-*-openjdk"))  # Debian's cannot start without these.
    for path in [*map(Path, SYSTEM + SYSTEM_CONFIG), *java, *python, headers]:
        if path.is_symlink():
            flags += ["--symlink", os.readlink(path), str(path)]
        elif path.exists() and not any(map(path.is_relative_to, mounted)):
            flags += _bind(path, path)
            mounted.append(path)
    packages = [*site.getsitepackages(), *site.getsitepackages([sys.base_prefix])]
    private = [*hidden, *map(Path, packages), Path(regraft.__file__).parent.parent, Path.cwd()]
    covered: list[Path] = []
    for path in sorted({path.resolve() for path in private if path.exists()}):
        needed = any(mount.is_relative_to(path) for mount in [*mounted, *python])
        visible = any(map(path.is_relative_to, mounted))
        if visible and not needed and not any(map(path.is_relative_to, covered)):
            empty = ["--tmpfs", str(path), "--remount-ro"]
            flags += [*(empty if path.is_dir() else ["--ro-bind", os.devnull]), str(path)]
            covered.append(path)
    return flags


def _outside_mounts(binds: tuple[Bind, ...], empty_file: Path) -> list[str]:
    """A cover is sealed last, since another mount may need a place inside it."""
    flags, seals = [], []
    for source, target, is_folder in binds:
        if source or not is_folder:
            flags += _bind(Path(source or empty_file), Path(target))
        else:
            flags += ["--tmpfs", target]
            seals += ["--remount-ro", target]
    return flags + seals


def _gpu_mounts() -> list[str]:
    """The driver finds its devices through /sys."""
    flags = [word for path in gpu.devices() for word in _bind(path, path, "--dev-bind")]
    return [*flags, "--ro-bind", "/sys", "/sys"]


def _bind(source: Path, target: Path, how: str = "--ro-bind") -> list[str]:
    """Left to itself, bubblewrap would make the parent folders private to root."""
    folders = [word for parent in target.parents[-2::-1] for word in ("--dir", str(parent))]
    return [*folders, how, str(source), str(target)]


def _run(argv: list[str]) -> subprocess.CompletedProcess[str]:
    """Its output goes to a file, since a child that it strands would hold a pipe open for ever."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        running = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
        try:
            running.wait(PROBE_TIMEOUT)
        except subprocess.TimeoutExpired:
            print(f"It did not finish within {PROBE_TIMEOUT} s.", file=output, flush=True)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(running.pid, signal.SIGKILL)
        output.seek(0)
        return subprocess.CompletedProcess(argv, running.wait(), output.read())
