"""A benchmark that lives outside the repository, and is laid beside its files for a run."""

from pathlib import Path

from regraft.errors import InputError
from regraft.files.tree import Tree, under
from regraft.settings.project import EvalKeys, Project
from regraft.settings.schema import parse_yaml, validated
from regraft.workspace.folder import read_folder
from regraft.workspace.patterns import matches
from regraft.workspace.project import FILE
from regraft.workspace.rules import Rules, links_out

HOME = ".benchmark"  # in a run's trees, where it is protected
HELD_OUT = f"{HOME}/held_out"  # which only the verdict's attempts get
FAULTS = f"{HOME}/faults.yaml"  # with which it is tested, and which no run gets


def read_benchmark(folder: str) -> Tree:
    """Return its files, at their places in a tree."""
    if not (place := Path(folder).expanduser() / FILE).is_file():
        raise InputError(
            f"--benchmark {folder} has no {FILE}. `regraft improve` drafts such a folder."
        )
    files = under(HOME, read_folder(place.parent, Rules({}, protected=())))
    if escaping := links_out(files):
        raise InputError(
            f"In --benchmark {folder}, {escaping[0]} links out of the tree. Copy the file in."
        )
    return files


def with_benchmark(project: Project, files: Tree) -> Project:
    """Its keys take the place of the repository's, which still says what is out of reach."""
    name = f"{HOME}/{FILE}"
    own = validated(Project, parse_yaml(files[name].data, name), name)
    given = {key: getattr(own, key) for key in own.model_fields_set}
    for key in given.keys() & {"protected", "hidden", "requirements"}:
        given[key] = getattr(project, key) + given[key]
    return project.model_copy(update=EvalKeys().model_dump() | given)


def is_in(tree: Tree) -> bool:
    return f"{HOME}/{FILE}" in tree


def without_benchmark(tree: Tree) -> Tree:
    return {p: f for p, f in tree.items() if not matches(p, [HOME])} if is_in(tree) else tree
