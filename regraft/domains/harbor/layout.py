"""The environments that need no image: a Dockerfile of FROM, WORKDIR and COPY alone."""

import re
import shlex
from dataclasses import dataclass
from pathlib import PurePosixPath

from regraft.files.tree import File, Tree

PLAIN_IMAGE = re.compile(r"(ubuntu|debian|python)(:[\w.-]+)?")
FREE_FOLDER = re.compile(r"/(?!(bin|dev|etc|given|lib|lib64|opt|proc|sbin|tmp|usr)$)\w+")


@dataclass(frozen=True)
class Layout:
    workdir: str
    files: Tree  # by path from the root

    @property
    def folders(self) -> tuple[str, ...]:
        tops = {path.split("/")[0] for path in (*self.files, self.workdir.lstrip("/"))}
        return tuple(f"/{top}" for top in sorted(tops | {"logs", "tests", "solution"}))


def plain_layout(environment: Tree, final_workdir: str | None) -> Layout | None:
    """Return None if the Dockerfile does more than lay out files, or writes to a system folder."""
    context = dict(environment)
    default = b"COPY . ." if context else b""
    script = context.pop("Dockerfile", File(default)).data.decode(errors="replace")
    workdir = "/app"
    files: Tree = {}
    for line in filter(None, (line.strip() for line in script.splitlines())):
        verb, _, rest = line.partition(" ")
        plain = not re.search(r"""[\[$*?"'\\]|--|\.\.""", rest)
        words = shlex.split(rest) if plain else []
        if line.startswith("#") or (verb == "FROM" and PLAIN_IMAGE.fullmatch(rest)):
            continue
        if verb == "WORKDIR" and len(words) == 1:
            workdir = str(PurePosixPath(workdir, words[0]))
        elif verb == "COPY" and len(words) > 1:
            for source in words[:-1]:
                files |= _copied(context, source, words[-1], workdir)
        else:
            return None
    layout = Layout(final_workdir or workdir, files)
    return layout if all(map(FREE_FOLDER.fullmatch, layout.folders)) else None


def _copied(context: Tree, source: str, destination: str, workdir: str) -> Tree:
    origin, place = PurePosixPath(source), PurePosixPath(workdir, destination)
    if str(origin) in context:
        into_folder = destination.endswith(("/", ".")) or str(place) == workdir
        return {str(place / origin.name if into_folder else place)[1:]: context[str(origin)]}
    below = [path for path in map(PurePosixPath, context) if path.is_relative_to(origin)]
    return {str(place / path.relative_to(origin))[1:]: context[str(path)] for path in below}
