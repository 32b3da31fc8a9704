"""Guess a regraft.yaml from the code of an agent that has none."""

import ast
import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from regraft.errors import InputError
from regraft.files.tree import Tree
from regraft.records.direction import directions_in
from regraft.workspace import needs
from regraft.workspace.commands import with_all_they_run
from regraft.workspace.distribution import node_setup
from regraft.workspace.imports import statements_in
from regraft.workspace.needs import CALLS_A_MODEL
from regraft.workspace.packages import LOCK, POETRY_LOCK, PYPROJECT, packages_in

HEADING = "# How regraft runs this agent. This is a guess: `regraft check` tries it.\n"
MORE = """\
# eval: pytest evals  # to be judged by a command, and not on rows. With `metric`, by its number
# editable: [src, prompts]  # by default, all the rest
# writable: [checkpoints]  # empty and private for each task
# allow_hosts:
#   task:
#     - host: https://api.example.com
#       headers: {Authorization: Bearer $REGRAFT_SECRET_API}
"""
MEASURES = re.compile(r"(train|bench)\w*\.py")
PRINTED_NAME = re.compile(r"""print\(f?["'](?:\\n)?(\w+) *[:=]""")
NO_ENTRY = "module:function"
MEASURES_IT = re.compile(r"^def (eval|score|grade|measure|verify|check)\w*\(", re.M)


class Line(NamedTuple):
    key: str
    value: str
    comment: str
    is_known: bool = True  # If not, it is commented out.


class Draft(NamedTuple):
    text: str
    unknown: list[str]  # what could not be guessed, in sentences
    needs_rows: bool = True


def draft_project(tree: Tree, ignored: list[str]) -> Draft:
    """`ignored` are the files and folders at the root that are on disk, but not in the tree."""
    sources = needs.sources_in(tree)
    text, entry = "\n".join(sources.values()), _likeliest_entry(sources)
    if not CALLS_A_MODEL.search(text) and (script := next(filter(MEASURES.fullmatch, sources), "")):
        return _for_a_metric(script, sources, tree)
    is_node = "package.json" in tree and entry == NO_ENTRY
    lines = list(_for_node(tree) if is_node else _for_python(tree, entry, text))
    models = needs.models_in(sources)
    lines.append(Line("models", _listed(models), "that it may call, by litellm's names"))
    variables = needs.variables_in(sources)
    example = ", ".join(f"{name}: VALUE" for name in variables or ["REGION"])
    lines.append(Line("env", f"{{{example}}}", "plain values, and no secret", False))
    needed = needs.files_named(ignored, sources)
    lines.append(
        Line("include", _listed(needed or ["index"]), "needed, though git ignores them", False)
    )

    unknown = []
    if any(line.key in ("entry", "command") and NO_ENTRY in line.value for line in lines):
        unknown.append("how the agent is called. Set `entry` or `command`.")
    if not models:
        unknown.append(
            "which models it calls. List them under `models`, unless it uses $REGRAFT_MODEL."
        )
    if variables:
        unknown.append(f"the value of {', '.join(variables)}. Give any that it needs under `env`.")
    if needed:
        unknown.append(
            f"whether it needs {', '.join(needed)}, which git ignores. If so, and if that holds no "
            "secret, use `include`."
        )
    written = [
        f"{'' if ln.is_known else '# '}{ln.key}: {ln.value}  # {ln.comment}\n" for ln in lines
    ]
    return Draft(HEADING + "".join(written) + MORE, unknown)


def _for_a_metric(script: str, sources: needs.Sources, tree: Tree) -> Draft:
    """A benchmark measures what it imports. A training script is measured by what it imports."""
    printed, used = PRINTED_NAME.findall(sources[script]), with_all_they_run([script], tree)[1:]
    if script.startswith("bench"):
        measuring = [script] if used or len(sources) > 1 else []
    else:
        measuring = [path for path in used if MEASURES_IT.search(sources.get(path, ""))]
    metric = next((name for name in printed if re.search("val|test|eval", name)), None)
    metric = metric or (printed[-1] if printed else "seconds")
    direction = {"lower": "minimize: true", "higher": "maximize: true"}
    known = [direction[sign] for sign in directions_in(metric)]
    lines = [
        f"eval: python {script}  # the command that is measured",
        f"metric: {metric}  # a number that it prints, or seconds, or memory",
        known[0] if len(known) == 1 else "# minimize: true  # if a lower number is better",
        f"protected: {_listed(measuring)}  # what does the measuring, which no child may change",
        "# editable: [model.py]  # by default, all",
        "# include: [data]  # needed, though git ignores it",
        "# check: python -m pytest -q  # that a child must pass",
    ]
    unknown = [] if measuring else ["which file does the measuring. List any under `protected`."]
    return Draft(HEADING + "".join(f"{line}\n" for line in lines), unknown, needs_rows=False)


def _for_python(tree: Tree, entry: str, text: str) -> Iterator[Line]:
    yield Line("entry", entry, "text in, text or data out. Or `command`: stdin to stdout")
    files = [PYPROJECT] if {LOCK, POETRY_LOCK} & tree.keys() else ["requirements.txt", PYPROJECT]
    listed = [name for name in files if name in tree][:1]
    sdks = [name for name in ("openai", "anthropic") if re.search(rf"(import|from) {name}\b", text)]
    sdks += ["google-genai"] if re.search(r"from google import genai|google\.genai", text) else []
    is_tested = any(path.startswith("tests/") for path in tree)
    tools = ["pytest"] if is_tested and not _has_pytest(listed, tree) else []
    yield Line("requirements", _listed((listed or sdks) + tools), "installed once")
    yield Line("protected", _listed(["tests"] if is_tested else []), "reset after every edit")
    yield Line("check", "python -m pytest -q", "that a child must pass", is_tested)


def _for_node(tree: Tree) -> Iterator[Line]:
    scripts: dict[str, str] = {}
    with contextlib.suppress(ValueError, AttributeError, TypeError):
        scripts = dict(json.loads(tree["package.json"].data).get("scripts", {}))
    start = str(scripts.get("start", ""))
    if not start.startswith("node "):  # npm puts the packages' programs on the PATH, but is slow.
        start = "npm start --silent" if start else f"node {NO_ENTRY}"
    yield Line("command", json.dumps(start), "the task on stdin, the answer on stdout")
    yield Line("setup", node_setup(tree), "runs once")
    yield Line("build", "npm run build", "runs once for each child", "build" in scripts)
    tests = sorted({path.partition("/")[0] for path in tree if re.match(r"(__)?tests?\b", path)})
    yield Line("protected", _listed(tests), "reset after every edit")
    is_tested = "no test specified" not in str(scripts.get("test", "no test specified"))
    yield Line("check", "npm test", "that a child must pass", is_tested)


def _listed(names: Iterable[str]) -> str:
    return f"[{', '.join(names)}]"


def _has_pytest(files: list[str], tree: Tree) -> bool:
    with contextlib.suppress(InputError):
        lines = [line for name in files for line in packages_in(name, tree)]
        return any(re.match(r"pytest(?![\w-])", line) for line in lines)
    return False


def _likeliest_entry(sources: dict[str, str]) -> str:
    """Find a public function of one argument that nothing calls, in a file that calls a model.

    A decorated function is more often a tool or a route.
    """
    calls_any_model = any(map(CALLS_A_MODEL.search, sources.values()))
    guesses = [((False, False, False, 0), NO_ENTRY)]
    for path, source in sources.items():
        module = needs.module_of(path)
        statements = statements_in(source) if path.endswith(".py") else []
        functions = [s for s in statements if isinstance(s, ast.FunctionDef | ast.AsyncFunctionDef)]
        nodes = [node for statement in statements for node in ast.walk(statement)]
        within = [node for function in functions for node in ast.walk(function)]
        called = {getattr(node.func, "id", "") for node in within if isinstance(node, ast.Call)}
        # A function that is handed to something, as a graph's node is, is not the way in.
        calls = {node.func for node in nodes if isinstance(node, ast.Call)}
        called |= {node.id for node in nodes if isinstance(node, ast.Name) and node not in calls}
        reached = needs.imported_from(module, sources)[0].values() if functions else []
        reaches_a_model = any(map(CALLS_A_MODEL.search, reached)) or not calls_any_model
        for function in functions:
            required = len(function.args.args) - len(function.args.defaults)
            if (
                required == 1
                and not function.name.startswith("_")
                and _may_answer(function)
                and reaches_a_model
            ):
                is_free = function.name not in called
                uses_model = bool(CALLS_A_MODEL.search(source))
                rank = (uses_model, is_free, not function.decorator_list, function.lineno)
                guesses.append((rank, f"{module}:{function.name}"))
    return max(guesses)[1]


def _may_answer(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """One that asks a person, or returns only yes or no, answers no task."""
    nodes = list(ast.walk(function))
    asks = any(isinstance(n, ast.Call) and getattr(n.func, "id", "") == "input" for n in nodes)
    results = [node.value for node in nodes if isinstance(node, ast.Return) and node.value]
    is_a_test = all(isinstance(result, ast.Compare) for result in results)
    return not (asks or is_a_test or getattr(function.returns, "id", "") == "bool")
