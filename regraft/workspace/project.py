"""Read a repository's regraft.yaml, and lend it a meta agent if it has none."""

import re
from pathlib import Path
from posixpath import dirname

from regraft.errors import InputError
from regraft.files.tree import File, Tree, text_at, under
from regraft.settings.project import Project, plain_requirement
from regraft.settings.schema import parse_yaml, validated
from regraft.workspace.indexes import sources_in
from regraft.workspace.packages import files_behind, packages_in
from regraft.workspace.patterns import matches
from regraft.workspace.rules import PROTECTED, Rules
from regraft.workspace.seed import packaged_seed

FILE = "regraft.yaml"
BORROWED = ".regraft"  # where a meta agent that is not the repository's own lives
INSTRUCTIONS = f"{BORROWED}/instructions.md"  # which a coding tool has in a meta agent's place
BUILD_SCRIPT = "build_agent.py"
NODE_FILES = ("package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock")
PACKAGING_FILES = ("pyproject.toml", "setup.py")
TOP_MODULE = re.compile(r"(\w+)\.py")
TOP_PACKAGE = re.compile(r"((lib|python|source|src|(libs|packages)/[\w.-]+(/src)?)/)?\w+")
SIGNS_OF_A_LOOP = (
    r"git (reset|revert|checkout|stash)",
    r"git commit|commit (it|the|your)",
    r"\bresults?\.(tsv|csv|jsonl)\b",
    r"\b(loop|repeat|run|continue)\b.{0,20}\b(forever|indefinitely)|never stop",
)
META_AGENT = ("meta_agent.py", "agent", "program.md")


def parse_project(tree: Tree) -> Project:
    return validated(Project, parse_yaml(tree[FILE].data, FILE) if FILE in tree else {}, FILE)


def read_project(tree: Tree, more_requirements: list[str]) -> Project:
    return resolved(parse_project(tree), tree, more_requirements)


def resolved(project: Project, tree: Tree, more_requirements: list[str]) -> Project:
    """Return the project with its requirements spelt out, so that no later edit can change them."""
    lines = [line for item in project.requirements for line in packages_in(item, tree)]
    packages = sorted({plain_requirement(line) for line in lines + more_requirements})
    fixed = [path for item in project.requirements for path in files_behind(item, tree)]
    sources = sources_in(fixed, tree) if fixed else project.sources
    fixed += project.include + project.hidden + project.writable + submodules_of(tree)
    if path := project.dockerfile:
        if path not in tree:
            raise InputError(
                f"{FILE} has `image: {project.image}`, and the agent's files have no {path}. "
                "Correct the path, or `git add` the file."
            )
        fixed.append(path)
    if project.setup:  # It runs for generation 0 alone, so a package that an edit lists is absent.
        fixed += [path for path in NODE_FILES if path in tree]
    found = {"requirements": packages, "protected": project.protected + fixed, "sources": sources}
    if project.own_packages is None:
        found["own_packages"] = _own_packages(tree)
    return project.model_copy(update=found)


def _own_packages(tree: Tree) -> list[str]:
    """Return the paths, without .py, of what installing the project would make importable."""
    packaging = [tree[name].data for name in PACKAGING_FILES if name in tree]
    declared = b"".join(packaging).decode(errors="replace")
    modules = [
        found[1]
        for path, file in tree.items()
        if (found := TOP_MODULE.fullmatch(path))
        and (b"__main__" not in file.data or f'"{found[1]}"' in declared)  # No script is.
    ]
    packages = {path.removesuffix("/__init__.py") for path in tree if path.endswith("/__init__.py")}
    quoted = {name.strip("./") for name in re.findall(r"""["']([\w./-]+)["']""", declared)}
    tops = [
        path
        for path in sorted(packages)
        if dirname(path) not in packages
        and (TOP_PACKAGE.fullmatch(path) or quoted & {path, dirname(path)})
    ]
    return tops + modules


def users_own_files(tree: Tree) -> Tree:
    """Return the tree without what regraft has added to it."""
    return {path: file for path, file in tree.items() if not matches(path, ["domains", BORROWED])}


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


def with_editor(tree: Tree, *, is_a_tool: bool) -> Tree:
    """Lend it what its editor needs. What another run lent to the other kind of editor goes."""
    if is_a_tool != (INSTRUCTIONS in tree) and has_a_lent_editor(tree):
        tree = {p: f for p, f in tree.items() if not matches(p, [BORROWED])}
    if not is_a_tool:
        return with_meta_agent(tree)
    return (
        under(BORROWED, packaged_seed(["program.md"])) | {INSTRUCTIONS: first_instructions()} | tree
    )


def first_instructions() -> File:
    return File(Path(__file__).with_name("instructions.md").read_bytes())


def has_a_lent_editor(tree: Tree) -> bool:
    """Say whether its improver has the folder BORROWED to itself."""
    return bool(meta_folder(tree)) or INSTRUCTIONS in tree


def with_meta_agent(tree: Tree) -> Tree:
    if "meta_agent.py" in tree or meta_folder(tree):
        return tree
    return tree | todays_meta_agent(tree)


def todays_meta_agent(tree: Tree) -> Tree:
    """Return the packaged meta agent, to be lent to this tree in place of any that it has."""
    ours = packaged_seed(META_AGENT)
    if "agent/config.yaml" not in tree:
        del ours["agent/tools/configure.py"]
    return under(BORROWED, ours)


def is_for_another_loop(tree: Tree) -> bool:
    """Say whether program.md tells its reader to commit, log and repeat, which the runner does."""
    text = text_at(tree, "program.md")
    return sum(bool(re.search(sign, text, re.I)) for sign in SIGNS_OF_A_LOOP) >= 2


def with_directions(tree: Tree, directions: str) -> Tree:
    """Add them to program.md, which every meta agent reads, and which is reset after its edit."""
    if is_for_another_loop(tree) and (ours := tree.get(f"{BORROWED}/program.md")):
        tree = tree | {"program.md": ours}
    if not directions:
        return tree
    program = tree.get("program.md") or tree.get(f"{BORROWED}/program.md") or File(b"")
    added = f"\n\nNewer directions, which win where they differ:\n\n{directions}\n"
    return tree | {"program.md": File(program.data.rstrip() + added.encode())}


def meta_folder(tree: Tree) -> str:
    """Return where the meta agent lives, as a path to add to the tree's own."""
    return f"/{BORROWED}" if f"{BORROWED}/meta_agent.py" in tree else ""


def submodules_of(tree: Tree) -> list[str]:
    return re.findall(r"^\s*path\s*=\s*(.*\S)", text_at(tree, ".gitmodules"), re.M)
