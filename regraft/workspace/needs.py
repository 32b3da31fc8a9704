"""Read from an agent's code what it seems to need: models, variables, files and packages."""

import ast
import re
from pathlib import Path

from regraft.files.tree import Tree
from regraft.settings.project import RESERVED
from regraft.workspace.imports import files_of, imports_of, statements_in, with_parents

PROVIDERS = {"claude": "anthropic", "gpt": "openai", "gemini": "gemini", "text-embedding": "openai"}
MODEL = re.compile(rf"""["'`](?:\w+[/:])?(({"|".join(PROVIDERS)})-[\w.-]+)["'`]""")
A_FILES_NAME = re.compile(r"\.(jsonl?|csv|tsv|txt|md|ya?ml|log|pkl|parquet|html|png|py)$")
CALLS_A_MODEL = re.compile(
    r"openai|anthropic|litellm|dspy|langchain|pydantic_ai|genai|gemini|llama_index|REGRAFT_MODEL",
    re.I,
)
NEEDED_VARIABLE = re.compile(r"""environ\[["'](\w+)["']\](?!\s*=[^=])|process\.env\.(\w+)""")
NOT_THE_AGENT = re.compile(r"(^|/)(tests?[/_]|conftest|setup\.py)|\.(test|spec)\.")

Sources = dict[str, str]  # by path


def sources_in(tree: Tree) -> Sources:
    return {
        path: file.data.decode(errors="replace")
        for path, file in tree.items()
        if re.search(r"\.(py|[cm]?[jt]s)$", path) and not NOT_THE_AGENT.search(path)
    }


def may_call_a_model(tree: Tree) -> bool:
    """Look at its code and its lists of packages, and not at a meta agent that it has borrowed."""
    own = {p: f for p, f in tree.items() if not p.startswith(".regraft/") and not p.endswith(".md")}
    return any(CALLS_A_MODEL.search(file.data.decode(errors="replace")) for file in own.values())


def models_in(sources: Sources) -> list[str]:
    """Return them by litellm's names."""
    found = MODEL.findall("\n".join(sources.values()))
    found = [(name, family) for name, family in found if not A_FILES_NAME.search(name)]
    return list(dict.fromkeys(f"{PROVIDERS[family]}/{name}" for name, family in found))


def variables_in(sources: Sources) -> list[str]:
    """Find those that are read with no default, also as the fields of pydantic's settings."""
    names = []
    for source in sources.values():
        names += [python or node for python, node in NEEDED_VARIABLE.findall(source)]
        for statement in statements_in(source):
            if not isinstance(statement, ast.ClassDef):
                continue
            if "BaseSettings" in map(ast.unparse, statement.bases):
                fields = [f for f in statement.body if isinstance(f, ast.AnnAssign) and not f.value]
                names += [ast.unparse(field.target).upper() for field in fields]
    return [name for name in dict.fromkeys(names) if not RESERVED.fullmatch(name)]


def left_out_of(tree: Tree, folder: Path) -> list[str]:
    """Return the files and folders at the root that are on disk, but not in the tree."""
    others = {path.name for path in folder.iterdir()} - {path.partition("/")[0] for path in tree}
    return sorted(name for name in others if not name.startswith((".env", ".git")))


def files_named(names: list[str], sources: Sources) -> list[str]:
    text = "\n".join(sources.values())
    return [name for name in names if re.search(rf"""["']{re.escape(name)}["'/]""", text)]


def imported_from(module: str, sources: Sources) -> tuple[Sources, list[str]]:
    """Return the agent's own files that importing this module runs, and the packages they need."""
    reached = [path for name in with_parents(module) for path in files_of(name) if path in sources]
    own, packages = {module_of(path).partition(".")[0] for path in sources}, set()
    for path in reached:
        for name, places in imports_of(path, sources[path], top_level=True):
            reached += [place for place in places if place in sources and place not in reached]
            packages.add(name.partition(".")[0])
    return {path: sources[path] for path in reached}, sorted(packages - own - {""})


def module_of(path: str) -> str:
    return re.sub(r"^src/|(/__init__)?\.py$", "", path).replace("/", ".")
