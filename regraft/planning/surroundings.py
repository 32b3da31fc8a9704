"""Settle what a run's sandboxes have besides the project's files: mounts, a Python, scripts."""

import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from regraft.archive.directory import RunDirectory
from regraft.files.tree import File, Tree
from regraft.planning.mounts import Mounts
from regraft.planning.toolchains import programs_in
from regraft.records import Json
from regraft.runtime.sandboxes import first_tree_of
from regraft.runtime.surroundings import allowed
from regraft.sandbox.interpreters import find_interpreter
from regraft.settings import Settings
from regraft.settings.project import Project
from regraft.settings.spec import RunOptions
from regraft.settings.surroundings import Surroundings
from regraft.workspace.commands import recipes_of
from regraft.workspace.distribution import distribution_of
from regraft.workspace.patterns import find

VERSION = re.compile(r"^(?:c?python[-@]?)?(3\.\d+(?:\.\d+)?)\s*$", re.M)
RUNNERS = ("uv", "poetry")


def mounts_of(
    settings: Settings,
    project: Project,
    tree: Tree,
    folder: Path | None,
    data: Sequence[Path],
    say: Callable[[str], None],
) -> Mounts:
    """`folder` is the repository, if generation 0 comes from one. `data` are the tasks' files."""
    repository = folder or Path()
    hidden = [place for pattern in project.hidden for place in find(repository, pattern)]
    mounts = Mounts(repository, tree, [*hidden, *data], say)
    # The keys of a generation that is carried from another run are that run's word, not the user's.
    for written in settings.mount or (project.mount if folder else []):
        mounts.add_named(written, Path() if settings.mount else repository)
    if folder and _runs_this_machines_programs(settings, project):
        mounts.add_toolchains(_lines_of(project, tree))
        is_listed = {"requirements.txt", "pyproject.toml"} & tree.keys() or settings.requirement
        if project.eval and not (project.setup or "requirements" in project.model_fields_set):
            mounts.add_environment(_lines_of(project, tree), lists_packages=bool(is_listed))
    return mounts


def surroundings_of(
    options: RunOptions, project: Project, tree: Tree, mounts: Mounts, say: Callable[[str], None]
) -> Surroundings:
    # A `setup` that makes an environment with one of them goes on to need the real one.
    own_tools = RUNNERS if project.image else programs_in([project.setup or ""])
    planned = {
        "python": None if mounts.has_python else _python_for(options, project, tree, say),
        "distribution": distribution_of(tree, project.own_packages or []),
        "runners": [name for name in RUNNERS if name not in own_tools],
    }
    return allowed(mounts.as_surroundings().model_copy(update=planned))


def with_other_mounts(run: RunDirectory, written: Sequence[str]) -> Surroundings:
    """Return a stored run's surroundings, with these mounts in place of its own."""
    before, origin = run.spec.surroundings, run.header.get("origin") or {}
    repository, *hidden = map(Path, before.private or [origin.get("path", ".")])
    hidden += [*map(Path, run.store.note("sources", [])), run.path]
    hidden += [place for pattern in run.spec.project.hidden for place in find(repository, pattern)]
    mounts = Mounts(repository, first_tree_of(run), list(dict.fromkeys(hidden)), lambda _: None)
    for each in written:
        mounts.add_named(each, Path())
    new = mounts.as_surroundings()
    kept: Json = {
        "python": None if mounts.has_python else before.python,
        "variables": before.variables | new.variables,
    }
    kept |= {"distribution": before.distribution, "runners": before.runners}
    return allowed(new.model_copy(update=kept))


def _lines_of(project: Project, tree: Tree) -> list[str]:
    lines = project.command_lines
    return lines + [recipe for line in lines for recipe in recipes_of(line, tree).values()]


def _runs_this_machines_programs(options: RunOptions, project: Project) -> bool:
    has_an_image = project.image or options.docker_image or options.sandbox == "docker"
    return not (has_an_image or options.ray) and (
        sys.platform == "linux" or options.sandbox == "none"
    )


def _python_for(
    options: RunOptions, project: Project, tree: Tree, say: Callable[[str], None]
) -> str | None:
    """Return the version that the project asks for, if the runner's is another."""
    written = tree.get(".python-version", File(b"")).data.decode("utf-8-sig", "replace")
    asked = re.findall(
        r"\buv run\b.* (?:-p|--python)[ =](3[.\d]+)", " ".join(project.command_lines)
    )
    own = f"{sys.version_info.major}.{sys.version_info.minor}"
    version = next(iter(asked + VERSION.findall(written)), own)
    if project.image or version.split(".")[:2] == own.split("."):
        return None
    if not project.eval:
        why = "since an agent is run within regraft's own"
    elif not _runs_this_machines_programs(options, project):
        why = "in this kind of sandbox. Name an `image` that has it"
    elif not find_interpreter(version, say):
        why = "since it could not be found or fetched. Install it with uv or pyenv"
    else:
        say(f"The commands run on Python {version}, as the project asks.")
        return version
    say(f"Warning: the project asks for Python {version}, and does not get it, {why}.")
    return None
