"""Run one command, and report its time, its memory and the numbers that it printed."""

import contextlib
import os
import re
import select
import subprocess
import sys
import tempfile
import threading
import time
from typing import IO, Any

from . import confine, file_list, usage
from .benchmark_results import benchmarks_in
from .crashes import report_of_a_crash
from .printed_forms import Output
from .printed_numbers import other_numbers, read_name, read_pattern
from .shell_line import arguments_for

LOOK_EVERY = 0.05  # seconds
PIPE_HOLDS = 1 << 20  # bytes, at most
LARGEST_REPORT = 64 << 20  # bytes
RUSAGE_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes


def measure(line: str, wanted: dict[str, str | None], watch_memory: bool) -> dict[str, Any]:
    """`wanted` are the names of numbers, each with the pattern that finds it if there is one.

    The command cannot reach this process's memory or pipes, so it cannot change the report.
    """
    confine.become_unreadable()
    reading, writing = os.pipe()
    with tempfile.TemporaryFile() as output:
        watcher = _Watcher(reading, output, watch_memory)
        watcher.start()
        began, started_at = time.perf_counter(), time.time()
        # Python would hold its stdout back, which would then seem to come after its stderr.
        env = {"PYTHONUNBUFFERED": "1", **os.environ}
        process = subprocess.Popen(arguments_for(line), stdout=writing, stderr=writing, env=env)
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        os.close(writing)
        watcher.has_ended.set()
        watcher.join()
        if watcher.error:
            raise OSError(f"its output could not be kept: {watcher.error}")
        output.seek(0)
        printed = Output(text := output.read().decode(errors="replace"))
    return {
        "code": os.waitstatus_to_exitcode(status),
        "seconds": seconds,
        "memory": max(used.ru_maxrss * RUSAGE_UNIT, watcher.most_memory),
        "crash": report_of_a_crash(text),
        "others": other_numbers(printed),
        "benchmarks": {
            name: benchmarks_in(printed.text, _reports_of(line, started_at), name.lower())
            for name, pattern in list(wanted.items())[:1]
            if not pattern
        },
        "readings": {
            name: read_pattern(printed, pattern, name) if pattern else read_name(printed, name)
            for name, pattern in wanted.items()
        },
    }


def _reports_of(line: str, started_at: float) -> list[str]:
    """Return the JSON files that the line names, and that its command has written."""
    texts = []
    for path in re.findall(r"[\w./-]+\.json\b", line):
        with contextlib.suppress(OSError), file_list.open_file(path) as file:
            if os.fstat(file.fileno()).st_mtime > started_at - 1:
                texts.append((file.read(LARGEST_REPORT) or b"").decode(errors="replace"))
    return texts


class _Watcher(threading.Thread):
    """It keeps the output, and passes it on so that a job that is stopped has some to show.

    The kernel knows the peak memory of the largest process only, so their sum is sampled too.
    """

    def __init__(self, pipe: int, output: IO[bytes], watch_memory: bool) -> None:
        super().__init__()
        self.pipe, self.output, self.watch_memory = pipe, output, watch_memory
        self.has_ended = threading.Event()
        self.most_memory = 0
        self.error: OSError | None = None

    def run(self) -> None:
        is_last_look, next_sample = False, 0.0
        while not is_last_look:
            is_last_look = self.has_ended.is_set()  # A daemon may hold the pipe open for ever.
            if select.select([self.pipe], [], [], 0 if is_last_look else LOOK_EVERY)[0]:
                self._keep(os.read(self.pipe, PIPE_HOLDS))
            if self.watch_memory and time.monotonic() > next_sample:
                in_use = sum(map(usage.memory_share, usage.families().values()))
                self.most_memory = max(self.most_memory, in_use)
                next_sample = time.monotonic() + LOOK_EVERY

    def _keep(self, chunk: bytes) -> None:
        try:
            self.output.write(chunk)
        except OSError as error:
            self.error = error
        os.write(1, chunk)
