"""Run a profiler on a parent, once, so that its editors see where the time goes."""

import re
import shlex
import sys
import sysconfig
from collections import Counter
from dataclasses import replace
from pathlib import Path

from regraft.domains.base import CommandsRun, Pipeline
from regraft.engine.measurer import Measurer
from regraft.files.tree import File, Tree
from regraft.gateway.transcript import fenced
from regraft.guest.file_list import EXECUTABLE
from regraft.progress.text import one_line
from regraft.workspace.data import Data

NONE = "none"
SPY, SAMPLES, IDLER = ".cache/py-spy", "regraft-profile.folded", "regraft_idler.py"
RUNS_PYTHON = re.compile(r"(?<![\w.-])(python[\d.]*|pytest)(?![\w.-])|\.py\b")
FRAME = re.compile(r"(?P<function>.*) \((?P<file>.*):(?P<line>\d+)\)")
MOST_ROWS, FEWEST_SAMPLES = 12, 10
START, END = 4500, 1200  # bytes of a profiler's output


async def profile_of(parent: int, measurer: Measurer) -> str:
    """Return the briefing's section, which is stored, or "" if there is none."""
    store, project = measurer.run.store, measurer.run.spec.project
    own_lines = project.eval[:-1] or project.eval  # A separate grader is not the parent's work.
    is_python = sys.platform == "linux" and RUNS_PYTHON.search("\n".join(own_lines))
    has_a_default = is_python and measurer.search.sampling.is_a_time
    if project.profile == NONE or not (project.profile or has_a_default):
        return ""
    if (text := store.note(name := f"profile/{parent}")) is None:
        measurer.progress.stage(parent, "profile")
        if project.profile:
            text = _quoted(
                project.profile, await _run(parent, measurer, _ends_of(project.profile), {})
            )
        else:
            text = await _with_py_spy(parent, measurer, own_lines)
        measurer.progress.leave(parent)
        store.set_notes(**{name: text})
    return str(text)


async def _run(parent: int, measurer: Measurer, line: str, tools: Tree) -> CommandsRun:
    """It has hidden files only where the parent's own code has them too."""
    async with measurer.open_for_a_trial(parent) as evaluation:
        (domain,) = measurer.evaluator.domains.values()
        runner = await evaluation.command_runner(0, 0, domain=domain)
        project = measurer.run.spec.project
        runner.built = runner.built._replace(tree=runner.built.tree | tools)
        if project.eval[1:]:
            runner.fixed = replace(runner.fixed, data=Data())
        pipeline = Pipeline(lines=[line], allowed_exits=project.allow_exit)
        async with evaluation.task_slots:
            ran = await runner.run(pipeline, evaluation.settings.eval_timeout, reports=(SAMPLES,))
    if ran.error and project.profile:
        warning = (
            f"Warning: --profile failed: {one_line(ran.output[-200:], 200) or 'it was silent'}"
        )
        measurer.evaluator.say_once("profile", warning)
    return ran


def _ends_of(command: str) -> str:
    """Most profilers put the costliest rows first, and only the end of an output is kept."""
    return (
        f'log=$(mktemp); bash -c {shlex.quote(command)} >"$log" 2>&1; code=$?; '
        f'head -c {START} "$log"; rest=$(tail -c +{START + 1} "$log" | tail -c {END}); '
        '[ -z "$rest" ] || printf "\\n[...]\\n%s" "$rest"; exit $code'
    )


def _quoted(command: str, ran: CommandsRun) -> str:
    ending = "failed" if ran.error else "printed"
    return f"On the parent, the profiler `{command}` {ending}:\n{fenced(ran.output, 'text')}"


async def _with_py_spy(parent: int, measurer: Measurer, lines: list[str]) -> str:
    program = File(Path(sysconfig.get_path("scripts"), "py-spy").read_bytes(), EXECUTABLE)
    tools = {SPY: program, f".cache/{IDLER}": File(b"import signal; signal.pause()\n")}
    ran = await _run(parent, measurer, _under_py_spy(lines), tools)
    # The samples count even if py-spy exits with an error, as it may when a process ends unnoticed.
    if samples := ran.reports.get(SAMPLES):
        if summary := summary_of(samples.data.decode(errors="replace")):
            return summary
        why = f"it took under {FEWEST_SAMPLES} samples of Python code"
    else:
        why = one_line(ran.output.rpartition("\n")[2] or str(ran.error), 200)
    advice = "--profile CMD names another, or none"
    measurer.evaluator.say_once("profile", f"py-spy gave no profile ({why}). {advice}.")
    return ""


def _under_py_spy(lines: list[str]) -> str:
    """Return a command that samples these lines from the first to the last.

    py-spy is slow to begin, gives up if no Python starts soon, and stops at any moment when none
    is running. So an idle Python runs throughout, and the lines wait for py-spy's first message.
    """
    # Without `exit`, a line's last command takes over its shell, which py-spy has given up on.
    work = " && ".join(shlex.join(["bash", "-c", f"{line}\n\nexit"]) for line in lines)
    script = (
        f'python3 -IS .cache/{IDLER} & until [ -s "$1" ]; do sleep 0.02; done; '
        f"({work}) >/dev/null; kill -INT $PPID; kill $!"
    )
    spy = f"{SPY} record --subprocesses --idle --nonblocking --format raw --output {SAMPLES} --"
    return f'log=$(mktemp); {spy} bash -c {shlex.quote(script)} bash "$log" >"$log"'


def summary_of(folded: str) -> str:
    """Each line of py-spy's raw format is a stack, from the outside in, and its count."""
    functions: Counter[str] = Counter()
    lines: Counter[str] = Counter()
    for stack, _, count in (line.rpartition(" ") for line in folded.splitlines()):
        frames = list(filter(None, map(FRAME.fullmatch, stack.split(";"))))
        is_the_parents = frames and not frames[0]["file"].endswith(IDLER)
        if is_the_parents and count.isdecimal() and len(count) < 10:
            named = [f"{each['function']} ({each['file']})" for each in frames]
            functions.update(dict.fromkeys((n for n in named if "(<frozen " not in n), int(count)))
            lines[frames[-1][0]] += int(count)
    if (total := lines.total()) < FEWEST_SAMPLES:
        return ""
    tables = {"In a function, with what it calls:": functions, "On a line itself:": lines}
    rows = []
    for title, counts in tables.items():
        top = counts.most_common(MOST_ROWS)
        rows += [title, *(f"{n / total:5.0%}  {one_line(name, 160)}" for name, n in top)]
    table = fenced("\n".join(rows), "text")
    return f"Where the parent's time goes, in {total:,} samples by py-spy:\n{table}"
