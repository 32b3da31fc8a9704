"""What regraft adds to the time and memory of its model calls, against a scripted endpoint.

python -m benchmarks.speed [throughput] [generation] [scaling] [commands] [loading]
"""

import asyncio
import contextlib
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import fmean, median
from typing import Any

import aiohttp
from playwright.sync_api import sync_playwright

from regraft.archive.directory import hold_run
from regraft.evaluation.loading import load_tasks
from regraft.loop.start import start_run
from regraft.progress import Progress
from regraft.records import Generation
from regraft.settings import Settings
from regraft.viewer.page import write_report
from regraft.viewer.server import Viewer
from tests.scripted import Json, ToolCall, bash, is_meta, serving, write_sums

COPY_CALLS = """
INSERT INTO calls SELECT NULL, ?, step, digest, last_message, options, paid, tokens, cost, seconds,
    status, reply FROM calls WHERE generation = 1
"""


class Stopwatch(Progress):
    def __init__(self) -> None:
        self.stages: dict[tuple[int, str], float] = {}
        self.ends: list[float] = []

    def stage(self, generation: int, name: str) -> None:
        self.stages.setdefault((generation, name), time.monotonic())

    def finished(self, generation: Generation) -> None:
        self.ends.append(time.monotonic())


def _serve(pipe: Connection, delay: float, tool_calls: int) -> None:
    def script(request: Json) -> str | list[ToolCall]:
        time.sleep(delay)
        turn = len(request["messages"]) // 2
        if not is_meta(request) or turn >= tool_calls:
            return "0"
        # A new prompt each time, so that no child's calls can be answered from the record.
        edit = f"sed -i '1s/.*/system_prompt: v{time.time_ns()}/' agent/config.yaml"
        return [bash("true" if turn else edit)]

    with serving(script, keep_requests=False) as endpoint:
        pipe.send(endpoint.url)
        pipe.recv()


@contextlib.contextmanager
def endpoint_process(delay: float = 0, tool_calls: int = 1) -> Iterator[int | None]:
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(
        target=_serve, args=[theirs, delay, tool_calls]
    )
    server.start()
    os.environ |= {"OPENAI_BASE_URL": ours.recv(), "OPENAI_API_KEY": "key"}
    try:
        yield server.pid
    finally:
        server.kill()


def timed_run(
    folder: Path, val: int, model: str = "openai/x", **settings: Any
) -> tuple[Stopwatch, Path]:
    home, watch = Path(tempfile.mkdtemp(dir=folder)), Stopwatch()
    data = write_sums(home / "sums.jsonl", train=3, val=val, test=1)
    chosen = Settings(domain=[str(data)], model=model, out=f"{home}/run", **settings)
    return watch, start_run(chosen, watch)


def memory_below(pid: int, except_for: int | None) -> int:
    """Proportional set size of a process and its descendants, in kB."""
    with contextlib.suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        children = " ".join(p.read_text() for p in Path(f"/proc/{pid}/task").glob("*/children"))
        return own + sum(
            memory_below(c, except_for) for c in map(int, children.split()) if c != except_for
        )
    return 0


async def bare_client(tasks: int, at_once: int) -> None:
    queue, url = iter(range(tasks)), f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    async with aiohttp.ClientSession() as session:

        async def work() -> None:
            for n in queue:
                messages = [
                    {"role": "system", "content": "Solve the task."},
                    {"role": "user", "content": f"What is {n} plus 1000?"},
                ]
                async with session.post(url, json={"model": "x", "messages": messages}) as reply:
                    await reply.json()

        await asyncio.gather(*(work() for _ in range(at_once)))


@contextlib.contextmanager
def memory_samples(except_for: int | None) -> Iterator[list[int]]:
    samples, done = [0], threading.Event()

    def sample() -> None:
        while not done.wait(10):
            samples.append(memory_below(os.getpid(), except_for))

    threading.Thread(target=sample).start()
    try:
        yield samples
    finally:
        done.set()


def throughput(folder: Path) -> None:
    with endpoint_process(delay=1) as server:
        began = time.monotonic()
        asyncio.run(bare_client(2000, 64))
        bare = time.monotonic() - began
        print(f"2,000 tasks at 1 s, 64 at once: bare client {bare:.1f} s")
        for model in ("openai/x", "openai/gpt-4o"):  # litellm prices each call of the second.
            with memory_samples(except_for=server) as samples:
                watch, _ = timed_run(folder, 2000, model, generations=0, parallel_tasks=64)
            ours = watch.ends[0] - watch.stages[0, "val"]
            print(
                f"  {model}: {ours:.1f} s, {bare / ours:.0%} of its throughput, "
                f"{max(samples) / 1024:.0f} MB"
            )


def generation(folder: Path) -> None:
    with endpoint_process(tool_calls=40):
        watch, _ = timed_run(folder, 20, generations=7, select="latest", trace_rows=3)
    times = [end - start for start, end in zip(watch.ends, watch.ends[1:], strict=False)]
    print(
        f"A generation of 40 tool calls and 20 tasks: median {median(times):.2f} s, "
        f"slowest {max(times):.2f} s"
    )


def scaling(folder: Path) -> None:
    with endpoint_process():
        timed_run(folder, 10, generations=1)  # to warm the gateway
        for generations, tasks in ((4, 10), (40, 10), (0, 100), (0, 1000)):
            began = time.monotonic()
            _, run = timed_run(folder, tasks, generations=generations, select="latest")
            size = sum(path.stat().st_size for path in run.rglob("*") if path.is_file())
            print(
                f"{generations} generations, {tasks:,} tasks: "
                f"{time.monotonic() - began:.1f} s, {size / 1e6:.2f} MB"
            )


def long_run(folder: Path) -> Path:
    """1,000 generations: copies of a real one's 40 tool calls and 100 tasks, with random scores."""
    with endpoint_process(tool_calls=40):
        _, path = timed_run(folder, 100, generations=1)
    rng = random.Random(0)
    with hold_run(path) as run:
        real, results = run.store.generations()[1], run.store.results(1, "val")
        for number in range(2, 1001):
            scores = [float(rng.random() < 0.3 + number / 2500) for _ in results]
            parent = rng.randrange(max(0, number - 30), number)
            run.store.save_generation(replace(real, id=number, parent=parent, val=fmean(scores)))
            for result, score in zip(results, scores, strict=True):
                run.store.add_result(number, "val", result._replace(score=score))
            run.store.db.execute(COPY_CALLS, [number])
        run.store.db.commit()
    return path


def commands(folder: Path) -> None:
    path = long_run(folder)
    for arguments in (["--help"], ["status", str(path)]):
        times = []
        for _ in range(7):
            began = time.monotonic()
            subprocess.run(
                [Path(sys.executable).with_name("regraft"), *arguments],
                check=True,
                capture_output=True,
            )
            times.append(time.monotonic() - began)
        print(f"regraft {arguments[0]}: median {median(times):.2f} s")
    _time_the_page(path)


def loading(folder: Path) -> None:
    lines = (f"Message number {n} from a customer,label {n % 77}\n" for n in range(10**6))
    (folder / "million.csv").write_text("text,label\n" + "".join(lines))
    with timing("Reading and splitting a CSV of a million rows"):
        load_tasks(Settings(domain=[str(folder / "million.csv")]), print)


@contextlib.contextmanager
def timing(what: str) -> Iterator[None]:
    began = time.monotonic()
    yield
    print(f"{what}: {time.monotonic() - began:.2f} s")


def _time_the_page(run: Path) -> None:
    report = run / "report.html"
    with timing("Writing its report"):
        write_report([run], report)
    with Viewer([run], 0) as viewer, timing("A refresh of the live page"):
        viewer.data()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        with timing(f"Opening its {report.stat().st_size / 1e6:.0f} MB in Chromium"):
            page.goto(report.as_uri())
            page.wait_for_selector("tbody tr")
        with timing("Sorting the table"):
            page.locator("#sort-Validation").click()
            page.wait_for_selector("th[aria-sort=ascending]")
        with timing("Opening a generation"):
            page.locator("tbody a").first.click()
            page.wait_for_selector("nav.tabs")


def main() -> None:
    parts: list[Callable[[Path], None]] = [throughput, generation, scaling, commands, loading]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in parts:
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(folder))


if __name__ == "__main__":
    main()
