"""One shell command with which a reviewer measures an export again, without regraft."""

import base64
import hashlib
import posixpath
import shlex
from collections.abc import Iterator

from regraft.files.tree import Tree
from regraft.gateway.transcript import fenced
from regraft.guest.file_list import EXECUTABLE
from regraft.progress.figures import some_of
from regraft.progress.markdown import as_code
from regraft.progress.text import printable
from regraft.records.metric import MEMORY, SECONDS
from regraft.results.export import Branch, Export
from regraft.results.measurements import form_of
from regraft.settings.project import Project
from regraft.workspace.benchmark import HOME, without_benchmark
from regraft.workspace.git import Objects
from regraft.workspace.project import FILE, build_command

MOST_QUOTED = 40_000  # characters. A pull request on GitHub holds 65,536.
SCRIPT = """\
set -eo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
{files}for side in before:{base} after:{head}; do (
  commit=$(git rev-parse "${{side#*:}}")
  git clone -q --shared --no-checkout "$(git rev-parse --show-toplevel)" "$work/${{side%:*}}"
  cd "$work/${{side%:*}}"
  git checkout -q "$commit"
{preparation}) done
{check}for seed in 1 2 3 4 5 6 7 8 9 10; do for side in before after; do (
  cd "$work/$side"{prefix}
  export {variables}
  printf '%-7s' $side
  {measure}
) done; done
"""


def how_to_measure_again(export: Export, branch: Branch | None) -> Iterator[str]:
    run, project = export.run, export.run.spec.project
    if not project.eval:
        replay = as_code(shlex.join(["regraft", "replay", run.path.resolve().name, "--rerun"]))
        yield f"Beside the run's folder, this scores both sides again, on its replies: {replay}"
        return
    if export.solution:
        solution = some_of(list(map(as_code, export.solution)))
        yield f"These changes include {solution}. {as_code(project.eval[-1])} grades it again."
        return
    whole = Objects(run.objects).read(str(export.line[0].commit_id)) | run.store.hidden_files()
    drafted = whole.keys() - without_benchmark(whole).keys() - {f"{HOME}/{FILE}"}
    files = {path: whole[path] for path in sorted(drafted)}
    needs = [*project.requirements, *project.include]
    has = "this branch" if branch else "these changes committed"
    also = f" It needs {some_of(list(map(as_code, needs)), 8)}." if needs else ""
    if len(written := "".join(_written(files))) > MOST_QUOTED:
        written = f'mkdir "$work/files"; cp -R {HOME} "$work/files"\n'
        also += f" The benchmark is too large to quote: ask its sender, and save it as `{HOME}`."
    base = (run.header.get("origin") or {}).get("commit", "HEAD~")
    script = _script(export, branch or Branch(base, "HEAD", ""), written)
    yield "<details><summary>One command to measure it again</summary>"
    yield f"Run it in a clone that has {has}. It uses a temporary folder.{also}"
    yield fenced(_fed("bash", script).rstrip(), "sh")
    yield "</details>"


def _script(export: Export, branch: Branch, files: str) -> str:
    """`files` are the lines that write the benchmark."""
    run, project = export.run, export.run.spec.project
    variables = ["REGRAFT_SEED=$seed", *(f"{k}={shlex.quote(v)}" for k, v in project.env.items())]
    if roots := dict.fromkeys(map(posixpath.dirname, project.own_packages or [])):
        paths = ":".join('"$PWD"' + (root and shlex.quote(f"/{root}")) for root in roots)
        variables.append(f"PYTHONPATH={paths}")
    steps = [f"cd ./{shlex.quote(branch.prefix)}"] if branch.prefix else []
    steps += ['cp -R "$work/files/." .'] if files else []
    builds = filter(None, [project.setup, build_command(export.last, project.build)])
    steps += [f"{_in_bash(line)} >&2" for line in builds]
    prefix, check = branch.prefix and shlex.quote(f"/{branch.prefix}"), ""
    if project.check:
        setting = f"export {' '.join(variables).replace('=$seed', '=0', 1)}"
        check = f'(cd "$work/after"{prefix}; {setting}; {_in_bash(project.check)} >&2)\n'
    return SCRIPT.format(
        check=check,
        base=shlex.quote(branch.base),
        head=branch.head,
        files=files,
        preparation="".join(f"  {step}\n" for step in steps),
        prefix=prefix,
        variables=" ".join(variables),
        measure=_measure(project, form_of(run).line) + " || true" * bool(project.allow_exit),
    )


def _measure(project: Project, line: str) -> str:
    """`line` is the one that gave generation 0's number."""
    run = _in_bash("\n".join(project.test_eval or project.eval))
    if project.metric == SECONDS:
        return f"TIMEFORMAT='%R seconds'; {{ time {run} >/dev/null 2>&1; }} 2>&1"
    if project.metric == MEMORY:
        return f"/usr/bin/time -f '%M KB' {run} 2>&1 | tail -n 1"
    if project.metric and project.metric.lower() in line.lower():
        return f"{run} | grep -iF -e {shlex.quote(project.metric)} | tail -n 1"
    return f"echo; {run}"


def _in_bash(line: str) -> str:
    """The script itself comes on stdin, which the command must not swallow."""
    return f"bash -ec {shlex.quote(line)} </dev/null"


def _written(files: Tree) -> Iterator[str]:
    for folder in dict.fromkeys(map(posixpath.dirname, files)):
        yield f'mkdir -p "$work"/files/{shlex.quote(folder)}\n'
    for path, file in files.items():
        place = f'"$work"/files/{shlex.quote(path)}'
        text = file.data.decode(errors="surrogateescape")
        if text.endswith("\n") and printable(text) == text:
            yield _fed(f"cat >{place}", text)
        else:
            yield _fed(f"base64 -d >{place}", base64.encodebytes(file.data).decode())
        if file.mode == EXECUTABLE:
            yield f"chmod +x {place}\n"


def _fed(command: str, text: str) -> str:
    """No text can hold a mark that is made from its own hash, so none can end its document."""
    mark, lines = f"END_{hashlib.sha256(text.encode()).hexdigest()[:12]}", text.removesuffix("\n")
    return f"{command} <<'{mark}'\n{lines}\n{mark}\n"
