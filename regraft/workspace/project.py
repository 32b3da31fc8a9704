"""Read a repository's regraft.yaml, and lend it a meta agent if it has none."""

import re
import tomllib

from packaging.requirements import InvalidRequirement, Requirement

from regraft.errors import InputError
from regraft.files.tree import File, Tree, under
from regraft.settings.project import Project
from regraft.settings.schema import parse_yaml, validated
from regraft.workspace.rules import PROTECTED, Rules, matches
from regraft.workspace.seed import packaged_seed

FILE = "regraft.yaml"
BORROWED = ".regraft"  # where a meta agent that is not the repository's own lives
BUILD_SCRIPT = "build_agent.py"
META_AGENT = ("meta_agent.py", "agent", "program.md")


def read_project(tree: Tree, more_requirements: list[str]) -> Project:
    """Return the project with its requirements spelt out, so that no later edit can change them."""
    project = validated(Project, parse_yaml(tree[FILE].data, FILE) if FILE in tree else {}, FILE)
    lines = [line for item in project.requirements for line in _listed(item, tree)]
    files = [item for item in project.requirements if item in tree]
    packages = sorted({plain_requirement(line) for line in lines + more_requirements})
    return project.model_copy(
        update={"requirements": packages, "protected": project.protected + files}
    )


def rules_for(base: Tree, project: Project) -> Rules:
    protected = (*PROTECTED, f"{BORROWED}/program.md", *project.protected)
    return Rules(base, protected, (*project.editable, BORROWED))


def build_command(tree: Tree, configured: str | None) -> str | None:
    """regraft.yaml is protected, so an editor adds a build step by writing the script."""
    return configured or (f"python {BUILD_SCRIPT}" if BUILD_SCRIPT in tree else None)


def meta_agent_of(tree: Tree) -> Tree:
    """Return its files, to go under BORROWED in another tree."""
    if lent := {p: f for p, f in tree.items() if matches(p, [BORROWED])}:
        return lent
    return under(BORROWED, {p: f for p, f in tree.items() if not matches(p, ["domains", FILE])})


def with_meta_agent(tree: Tree) -> Tree:
    if "meta_agent.py" in tree or f"{BORROWED}/meta_agent.py" in tree:
        return tree
    ours = packaged_seed(META_AGENT)
    if "agent/config.yaml" not in tree:
        del ours["agent/tools/configure.py"]
    return tree | under(BORROWED, ours)


def with_directions(tree: Tree, directions: str) -> Tree:
    """Add them to program.md, which every meta agent reads, and which is reset after its edit."""
    if not directions:
        return tree
    program = tree.get("program.md") or tree.get(f"{BORROWED}/program.md") or File(b"")
    added = f"\n\nNewer directions, which win where they differ:\n\n{directions}\n"
    return tree | {"program.md": File(program.data.rstrip() + added.encode())}


def meta_folder(tree: Tree) -> str:
    """Within the tree."""
    return f"/{BORROWED}" if f"{BORROWED}/meta_agent.py" in tree else ""


def plain_requirement(line: str) -> str:
    """Paths, URLs and options are refused: installing from them would run code on the host."""
    try:
        if not (requirement := Requirement(line)).url and not requirement.name.endswith(
            (".txt", ".whl", ".gz", ".zip")
        ):
            return str(requirement)
    except InvalidRequirement:
        pass
    raise InputError(
        f"The requirement {line!r} is not a file in the repository, "
        "or a package such as openai>=1.0. Fix it."
    )


def _listed(item: str, tree: Tree, depth: int = 0) -> list[str]:
    if item not in tree or depth > 5:
        return [item]
    text = tree[item].data.decode(
        "utf-16" if tree[item].data[:2] == b"\xff\xfe" else "utf-8-sig", "replace"
    )
    if item.endswith(".toml"):
        try:
            return list(map(str, tomllib.loads(text).get("project", {}).get("dependencies", [])))
        except ValueError as error:
            raise InputError(f"{item} is not valid TOML: {error}") from None
    found = []
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        if named := re.sub(r"^\s*-r|(^|\s)(#|--hash).*", "", line).strip():
            found += _listed(named, tree, depth + 1)
    return found
