"""Turn a run's surroundings into what each of its sandboxes is started with."""

import json
import secrets
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from regraft.errors import InputError
from regraft.files.atomic import cache_dir, write_atomically
from regraft.files.outside import Bind, to_cover
from regraft.files.tree import File, Tree, json_file, under
from regraft.guest.file_list import EXECUTABLE, LINK
from regraft.guest.surroundings import FILE, PROJECT
from regraft.sandbox import environment
from regraft.sandbox.interpreters import find_interpreter, folders_behind, is_a_python_environment
from regraft.sandbox.pool import Fittings
from regraft.sandbox.requirements import NoWheel, with_sources
from regraft.settings.spec import RunSpec
from regraft.settings.surroundings import Distribution, Outside, Surroundings

SCRIPT = """\
#!/usr/bin/env python
import sys
from importlib.metadata import EntryPoint
sys.exit(EntryPoint("script", {target!r}, "console_scripts").load()())
"""


def allowed(surroundings: Surroundings) -> Surroundings:
    """Remember that this machine's user has asked for these mounts."""
    if not surroundings.outside:
        return surroundings
    surroundings = surroundings.model_copy(update={"ticket": secrets.token_hex(16)})
    write_atomically(_ticket_of(surroundings), _what_is_opened(surroundings))
    return surroundings


def is_allowed(surroundings: Surroundings) -> bool:
    """A run may be somebody else's, and it is not for them to say what of ours an agent reads."""
    if not surroundings.outside:
        return True
    ticket = _ticket_of(surroundings)
    return ticket.is_file() and ticket.read_bytes() == _what_is_opened(surroundings)


def flags_for(outside: Sequence[Outside]) -> str:
    def spelt(each: Outside) -> str:
        home = each.in_home and Path.home() / each.in_home
        where = each.place if not home or str(home) == each.place else f"~/{each.in_home}"
        is_in_place = Path(each.place).resolve() == Path(each.source) and where == each.place
        return each.place if is_in_place else f"{each.source}:{where}"

    return " ".join(f"--mount {shlex.quote(spelt(each))}" for each in outside)


def require_allowed(surroundings: Surroundings) -> None:
    if not is_allowed(surroundings):
        raise InputError(
            "This run reads folders outside its repository, and you have not allowed that on this "
            "machine. If agents may read them, give these to `regraft resume`, with your own "
            f"paths: {flags_for(surroundings.outside)}"
        )


def fittings_of(spec: RunSpec, hidden: Sequence[Path], say: Callable[[str], None]) -> Fittings:
    """`hidden` are the run and its data. Raises InputError."""
    require_allowed(surroundings := spec.surroundings)
    outside, path = list(surroundings.outside), list(surroundings.path)
    if surroundings.python:
        made = _environment_for(surroundings.python, spec, say)
        outside += [
            Outside(source=str(p.resolve()), place=str(p)) for p in (made, *folders_behind(made))
        ]
        path.append(str(made / "bin"))
    mounted = [Path(e.source) for e in outside if is_a_python_environment(Path(e.source))]
    packages = []
    if mounted and spec.project.requirements and spec.project.eval and not surroundings.python:
        python = (mounted[0] / "bin" / "python").resolve()
        added = str(environment.packages_alone(with_sources(spec.project), say, python))
        outside.append(Outside(source=added, place=added))
        path, packages = [*path, f"{added}/bin"], [added]
    private = [p.resolve() for p in (*hidden, *map(Path, surroundings.private), cache_dir(""))]
    binds: list[Bind] = []

    def seen_as(place: str) -> str:
        """Many containers keep the user's own files in a /workspace, and a sandbox has its own."""
        is_in_the_way = place.startswith("/workspace/") and spec.sandbox != "none"
        return f"/outside{place}" if is_in_the_way else place

    links, in_workspace = [], Tree()
    for each in outside:
        if not (source := Path(each.source)).exists():
            raise InputError(f"The mount {source} is gone. Put it back, or `resume` with --mount.")
        # Each job has a /tmp of its own, so what belongs there is mounted elsewhere and linked.
        is_temporary = each.place.startswith("/tmp/")
        target = f"/outside{each.place}" if is_temporary else seen_as(each.place)
        binds.append(Bind(each.source, target, source.is_dir()))
        covered = to_cover(source, private)
        binds += [Bind(None, f"{target}/{p.relative_to(source)}", p.is_dir()) for p in covered]
        places = [each.place] * is_temporary + [f"~/{each.in_home}"] * bool(each.in_home)
        links += [(place, target, each.source) for place in places]
        if each.in_workspace:
            in_workspace[each.in_workspace] = File(seen_as(each.place).encode(), LINK)
    given = under(PROJECT, _installed(surroundings))
    if outside or path or surroundings.variables:
        variables = {name: seen_as(value) for name, value in surroundings.variables.items()}
        described = {
            "path": list(map(seen_as, path)),
            "variables": variables,
            "links": sorted(links),
        }
        of_python = {"has_its_own_python": bool(mounted), "packages": packages}
        given[FILE] = json_file(described | of_python)
    in_order = sorted(
        dict.fromkeys(binds), key=lambda bind: (Path(bind.target).parts, not bind.source)
    )
    return Fittings(tuple(in_order), given, in_workspace)


def _environment_for(version: str, spec: RunSpec, say: Callable[[str], None]) -> Path:
    if not (interpreter := find_interpreter(version, say)):
        raise InputError(f"This run needs Python {version}. Install it, with uv or pyenv.")
    try:
        return environment.virtual_environment(with_sources(spec.project), say, interpreter)
    except NoWheel as error:
        raise InputError(
            f"{error}\nMake an environment for Python {version} yourself, and give it with --mount."
        ) from None


def _installed(surroundings: Surroundings) -> Tree:
    """Return what an editable install would leave, less the pointer to the code."""
    runner = File(Path(__file__).with_name("runner.sh").read_bytes(), EXECUTABLE)
    files = {f"bin/{name}": runner for name in surroundings.runners}
    if project := surroundings.distribution:
        files |= _records_of(project)
        for name, target in project.entry_points.get("console_scripts", {}).items():
            if "/" not in name and name.strip("."):
                files[f"bin/{name}"] = File(SCRIPT.format(target=target).encode(), EXECUTABLE)
    return files


def _records_of(project: Distribution) -> Tree:
    groups = [
        "\n".join([f"[{group}]", *(f"{name} = {target}" for name, target in points.items())])
        for group, points in project.entry_points.items()
    ]
    metadata = f"Metadata-Version: 2.1\nName: {project.name}\nVersion: {project.version}\n"
    records = {"METADATA": metadata, "entry_points.txt": "\n\n".join(groups)}
    folder = f"{project.name.replace('-', '_').replace('.', '_')}-{project.version}.dist-info"
    return under(folder, {name: File(text.encode()) for name, text in records.items()})


def _ticket_of(surroundings: Surroundings) -> Path:
    return cache_dir("mounts") / str(surroundings.ticket)


def _what_is_opened(surroundings: Surroundings) -> bytes:
    return json.dumps(surroundings.model_dump(include={"outside", "private"})).encode()
