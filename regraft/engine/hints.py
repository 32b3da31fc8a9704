"""An agent stops at its first error. Read in its code which ones would come after that."""

import re
from collections.abc import Iterator
from functools import partial

from regraft.files.tree import Tree
from regraft.planning.origin import repository_of
from regraft.progress.figures import some_of
from regraft.sandbox.pool import SandboxLauncher
from regraft.sandbox.session import Job
from regraft.settings.spec import RunSpec
from regraft.workspace import needs
from regraft.workspace.project import users_own_files

FIND_MISSING = """\
from importlib.util import find_spec
def missing(names):
    return [name for name in names if not find_spec(name)]
"""


async def likely_next(
    launcher: SandboxLauncher, spec: RunSpec, tree: Tree, already_said: str
) -> list[str]:
    """Return a sentence for each kind of thing that the code names and regraft.yaml does not."""
    project, packages = spec.project, list[str]()
    if not (project.entry or project.command):
        return []
    sources = needs.sources_in(users_own_files(tree))
    if project.entry:
        sources, packages = needs.imported_from(project.entry.partition(":")[0], sources)
    script = {"source": FIND_MISSING, "function": "missing", "arguments": [packages]}
    asking = partial(Job, "script", script, spec.build_timeout)
    missing = (await launcher.run_alone({}, asking)).value or []

    def unmet() -> Iterator[tuple[str, list[str], str]]:
        yield "imports", [name for name in packages if name in missing], "requirements"
        yield "reads", [n for n in needs.variables_in(sources) if n not in project.env], "env"
        allowed = {name.rpartition("/")[2] for name in [*project.models, str(spec.task_model)]}
        models = needs.models_in(sources)
        yield "names", [name for name in models if name.partition("/")[2] not in allowed], "models"
        if (folder := repository_of(spec)) and not (project.build or project.setup):
            absent = set(needs.left_out_of(tree, folder)) - {p.strip("/") for p in project.writable}
            yield "names", needs.files_named(sorted(absent), sources), "include"

    return [
        f"Probably next: its code {verb} {some_of(new)}, which `{key}` in regraft.yaml lacks."
        + (" A secret goes under `allow_hosts` instead." if key == "env" else "")
        for verb, names, key in unmet()
        if (new := [name for name in names if not _is_in(name, already_said)])
    ]


def _is_in(name: str, error: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name.rpartition('/')[2])}(?!\w)", error, re.I))
