"""Fill in what a repository's commands need, where the user has not said. One line should do."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from regraft.files.tree import File, Tree
from regraft.planning.mounts import Mounts
from regraft.planning.toolchains import programs_in
from regraft.settings.project import Project
from regraft.workspace.commands import files_run_by, scripts_named
from regraft.workspace.distribution import node_setup, toml_in
from regraft.workspace.packages import PYPROJECT

OF_NODE = {"node", "npm", "npx", "pnpm", "yarn"}
A_RUNNER = re.compile(r"\b(uv|poetry) run\b")
UV_OPTIONS = re.compile(r"\buv run((?: +-[\w-]+(?:[ =]+(?!-)\S+)?)*)")
INLINE_NEEDS = re.compile(rb"(?ms)^# /// script$(.*?)^# ///$")
COMPILES = re.compile(rb"\b(ext_modules|cythonize)\b")
USES_THE_FIXTURE = re.compile(rb"def test\w*\([^)]*\bbenchmark\b")


def with_usual_needs(
    project: Project, tree: Tree, has_packages: bool, mounts: Mounts, say: Callable[[str], None]
) -> Project:
    """`has_packages` says whether the user has named some with a flag."""
    if project.image or project.setup:
        return project
    found: dict[str, object] = {}
    lines, mounted = project.command_lines, {each.in_workspace for each in mounts.outside}
    has_modules = "node_modules" in (*mounted, *project.include)
    if OF_NODE & set(programs_in(lines)) and not has_modules and _needs_node_packages(tree):
        found["setup"] = node_setup(tree)
    builds_itself = COMPILES.search(tree.get("setup.py", File(b"")).data) and not project.build
    if builds_itself and "setup.py" not in " ".join(lines):
        found["build"] = "python setup.py --quiet build_ext --inplace"
        say(f"Each child's extensions are compiled first: {found['build']}")
    listed = list(project.requirements)
    is_open = "requirements" not in project.model_fields_set and not mounts.has_python
    if is_open and (not has_packages or _has_a_runner(lines)):
        listed = _files_of_packages(lines, tree)
        if listed:
            say(f"The packages in {listed[0]} are installed for the commands.")
    if "build" in found:
        listed += [
            "setuptools",
            *toml_in(tree, PYPROJECT).get("build-system", {}).get("requires", []),
        ]
    listed += [] if mounts.has_python else _tools_named(lines, tree)
    return project.model_copy(update=found | {"requirements": listed})


def _has_a_runner(lines: list[str]) -> bool:
    return any(map(A_RUNNER.search, lines))


def _files_of_packages(lines: list[str], tree: Tree) -> list[str]:
    has_some = re.search(rb"dependenc", tree.get(PYPROJECT, File(b"")).data)
    options = " ".join(found for line in lines for found in UV_OPTIONS.findall(line))
    wanted = re.findall(r"--(?:extra|group|only-group)[ =]+([\w.-]+)", options)
    if "--all-extras" in options:
        wanted += toml_in(tree, PYPROJECT).get("project", {}).get("optional-dependencies", {})
    own = [PYPROJECT + (f"[{','.join(wanted)}]" if wanted else "")] if has_some else []
    plain = ["requirements.txt"] if "requirements.txt" in tree else []
    return (own + plain if _has_a_runner(lines) else plain + own)[:1]


def _tools_named(lines: list[str], tree: Tree) -> list[str]:
    text, tools = " ".join(lines), []
    if re.search(r"\bpytest\b", text):
        named = [*files_run_by(lines, tree), *(path for path in tree if "bench" in path)]
        is_benchmarked = any(USES_THE_FIXTURE.search(tree[path].data) for path in named)
        tools += ["pytest", *(["pytest-benchmark"] * (is_benchmarked or "--benchmark" in text))]
    if re.search(r"(^|\s)pyperf\s", text):
        tools.append("pyperf")
    for options in UV_OPTIONS.findall(text):
        added = re.findall(r"(?:-w|--with|--with-requirements)[ =]+(\S+)", options)
        tools += [name.strip("'\"") for name in added]
    for path in scripts_named(lines, tree) if _has_a_runner(lines) else []:
        for block in INLINE_NEEDS.findall(tree[path].data):
            needs = {path: File(re.sub(rb"(?m)^# ?", b"", block))}
            tools += toml_in(needs, path).get("dependencies", [])
    return tools


def _needs_node_packages(tree: Tree) -> bool:
    with suppress(KeyError, ValueError, AttributeError):
        listed = json.loads(tree["package.json"].data)
        return bool(listed.get("dependencies") or listed.get("devDependencies"))
    return False
