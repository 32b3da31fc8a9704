"""One shell command with which a reviewer measures a branch again, without regraft."""

import hashlib
import posixpath
import shlex
from collections.abc import Iterator

from regraft.files.tree import Tree
from regraft.guest.file_list import EXECUTABLE
from regraft.progress.text import printable
from regraft.records.metric import MEMORY, SECONDS
from regraft.settings.project import Project
from regraft.workspace.project import build_command

PAIRS = 5
MOST_QUOTED = 40_000  # characters. A pull request on GitHub holds 65,536.
SCRIPT = """\
work=$(mktemp -d)
for side in before:{base} after:{head}; do
  mkdir "$work/${{side%:*}}"
  git -C "$(git rev-parse --show-toplevel)" archive "${{side#*:}}" | tar -x -C "$work/${{side%:*}}"
done
{files}for side in before after; do (
  cd "$work/$side"{prefix}
{preparation}) done
for seed in {seeds}; do for side in before after; do (
  cd "$work/$side"{prefix}
  export {variables}
  printf '%-7s' $side
  {measure}
) done; done
"""


def command_for(
    project: Project, files: Tree, last: Tree, ends: tuple[str, str], prefix: str, line: str
) -> str:
    """`files` are the benchmark's, which neither commit has. `line` gave generation 0's number."""
    roots = dict.fromkeys(posixpath.dirname(path) for path in project.own_packages or [])
    variables = ["REGRAFT_SEED=$seed", *(f"{k}={shlex.quote(v)}" for k, v in project.env.items())]
    if roots:
        paths = ":".join('"$PWD"' + (root and shlex.quote(f"/{root}")) for root in roots)
        variables.append(f"PYTHONPATH={paths}")
    steps = ['cp -R "$work/files/." .'] if files else []
    steps += [
        f"bash -c {shlex.quote(each)} >&2 </dev/null"
        for each in (project.setup, build_command(last, project.build))
        if each
    ]
    script = SCRIPT.format(
        base=ends[0],
        head=ends[1],
        files="".join(_written(files)),
        prefix=prefix and shlex.quote(f"/{prefix}"),
        preparation="".join(f"  {step}\n" for step in steps),
        seeds=" ".join(map(str, range(1, PAIRS + 1))),
        variables=" ".join(variables),
        measure=_measure(project, line),
    )
    if not steps:
        before, _, rest = script.partition("for side in before after; do (")
        script = before + rest.partition(") done\n")[2]
    return _fed("bash", script).rstrip()


def can_be_quoted(files: Tree) -> bool:
    """They must be short, and text that a terminal shows as it is."""
    text = b"".join(file.data for file in files.values()).decode(errors="surrogateescape")
    return len(text) <= MOST_QUOTED and printable(text) == text


def _measure(project: Project, line: str) -> str:
    run = f"bash -c {shlex.quote(' && '.join(project.test_eval or project.eval))} </dev/null"
    if project.metric == SECONDS:
        return f"TIMEFORMAT='%R seconds'; {{ time {run} >/dev/null 2>&1; }} 2>&1"
    if project.metric == MEMORY:
        return f"/usr/bin/time -f '%M KB' {run} 2>&1 | tail -n 1"
    if project.metric and project.metric.lower() in line.lower():
        return f"{run} | grep -iF -e {shlex.quote(project.metric)} | tail -n 1"
    return f"echo; {run}"


def _written(files: Tree) -> Iterator[str]:
    folders = dict.fromkeys(posixpath.dirname(path) for path in files)
    for folder in folders:
        yield f'mkdir -p "$work"/files/{shlex.quote(folder)}\n'
    for path, file in files.items():
        place = f'"$work"/files/{shlex.quote(path)}'
        yield _fed(f"cat >{place}", file.data.decode())
        if file.mode == EXECUTABLE:
            yield f"chmod +x {place}\n"


def _fed(command: str, text: str) -> str:
    """No text can hold a mark that is made from its own hash, so none can end its document."""
    mark = f"END_{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    return f"{command} <<'{mark}'\n{text.removesuffix(chr(10))}\n{mark}\n"
