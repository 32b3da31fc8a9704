"""Read a repository's regraft.yaml, lend it a meta agent, and draft the file for it."""

import ast
import re
import tomllib

from packaging.requirements import InvalidRequirement, Requirement

from regraft.errors import InputError
from regraft.project import Project
from regraft.schema import parse_yaml, validated
from regraft.tree import Tree, under
from regraft.workspace.rules import PROTECTED, Rules, matches
from regraft.workspace.seed import packaged_seed

FILE = "regraft.yaml"
BORROWED = ".regraft"  # where a meta agent that is not the repository's own lives
META_AGENT = ("meta_agent.py", "agent", "program.md")
DRAFT = """\
# How regraft runs this agent. This is a guess: check it. All but the entry is optional.
entry: {entry}  # text in, text out. Or `command: ...`, which reads stdin and prints the answer.
requirements: [{requirements}]  # installed once, from wheels
models: [{models}]  # that it may call, by litellm's names
protected: [{protected}]  # there to read, and reset after every edit
# editable: [src, prompts]  # by default, all the rest
{check}check: python -m pytest -q  # that a child must pass
# allow_hosts:
#   task:
#     - host: https://api.example.com
#       headers: {{Authorization: Bearer $REGRAFT_SECRET_API}}
"""


def read_project(tree: Tree, more_requirements: list[str]) -> Project:
    """With its requirements spelt out, so that no later edit can change them."""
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


def meta_agent_of(tree: Tree) -> Tree:
    """Its files, to go under BORROWED in another tree."""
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


def draft_project(tree: Tree) -> str:
    sources = {
        p: f.data.decode(errors="replace")
        for p, f in tree.items()
        if p.endswith(".py") and not re.search(r"(^|/)(tests?[/_]|conftest|setup)", p)
    }
    text = "\n".join(sources.values())
    prefixes = {"claude": "anthropic", "gpt": "openai", "gemini": "gemini"}
    found = re.findall(r"""["']((claude|gpt|gemini)-[\w.-]+)["']""", text)
    tested = any(path.startswith("tests/") for path in tree)
    listed = [name for name in ("requirements.txt", "pyproject.toml") if name in tree][:1]
    sdks = [name for name in ("openai", "anthropic") if re.search(rf"(import|from) {name}\b", text)]
    return DRAFT.format(
        entry=_likeliest_entry(sources),
        requirements=", ".join((listed or sdks) + ["pytest"] * tested),
        models=", ".join(dict.fromkeys(f"{prefixes[family]}/{name}" for name, family in found)),
        protected="tests" * tested,
        check="" if tested else "# ",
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
    lines = [
        re.sub(r"(^|\s)(#|--hash).*", "", line).strip()
        for line in re.sub(r"\\\r?\n", " ", text).splitlines()
    ]
    return [
        found
        for line in filter(None, lines)
        for found in _listed(
            line.removeprefix("-r").strip() if line.startswith("-r") else line, tree, depth + 1
        )
    ]


def _likeliest_entry(sources: dict[str, str]) -> str:
    """A public function of one argument, in a file that calls a model, that nothing there calls."""
    guesses = [((False, False, 0), "module:function")]
    for path, source in sources.items():
        try:
            functions = [
                n
                for n in ast.parse(source).body
                if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)
            ]
        except (SyntaxError, ValueError):
            continue
        module = (
            path.removeprefix("src/")
            .removesuffix(".py")
            .removesuffix("/__init__")
            .replace("/", ".")
        )
        calls = {
            getattr(node.func, "id", "")
            for f in functions
            for node in ast.walk(f)
            if isinstance(node, ast.Call)
        }
        for function in functions:
            required = len(function.args.args) - len(function.args.defaults)
            if required == 1 and not function.name.startswith("_"):
                uses_model = bool(re.search("openai|anthropic|litellm", source, re.I))
                guesses.append(
                    (
                        (uses_model, function.name not in calls, function.lineno),
                        f"{module}:{function.name}",
                    )
                )
    return max(guesses)[1]
