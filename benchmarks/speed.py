"""What regraft adds to the time and memory of its model calls, against a scripted endpoint.

python -m benchmarks.speed [PART]..., with the parts that `main` lists
"""

import asyncio
import contextlib
import multiprocessing
import operator
import os
import random
import shutil
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import aiohttp
from playwright.sync_api import sync_playwright

from regraft.archive.directory import hold_run
from regraft.domains.loader import load_tasks
from regraft.engine.start import start_run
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
ROUNDS = 30  # of tasks, for each of those that run at once
OPENAI_AGENT = """\
from openai import OpenAI

client = OpenAI()


def ask(task):
    messages = [{"role": "system", "content": "Solve the task."}, {"role": "user", "content": task}]
    return client.chat.completions.create(model="x", messages=messages).choices[0].message.content


def answer(task):
"""
TIME_OWN_WORK = """\
import time
ask(task)
began = time.process_time()
for _ in range(20):
    ask(task)
return (time.process_time() - began) / 20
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
    arrivals = []

    def script(request: Json) -> str | list[ToolCall]:
        arrivals.append(time.monotonic())
        time.sleep(delay)
        turn = len(request["messages"]) // 2
        if not is_meta(request) or turn >= tool_calls:
            return "0"
        # A new prompt each time, so that no child's calls can be answered from the record.
        edit = f"sed -i '1s/.*/system_prompt: v{time.time_ns()}/' agent/config.yaml"
        return [bash("true" if turn else edit)]

    with serving(script, keep_requests=False) as endpoint:
        pipe.send(endpoint.url)
        while pipe.recv():  # It is asked how long its calls took, from the first to the last.
            pipe.send(max(arrivals) + delay - min(arrivals))
            arrivals.clear()


class Server(NamedTuple):
    pid: int | None
    pipe: Connection

    def seconds_of_calls(self) -> float:
        """Return the time from the first request to the last reply, since this was last asked."""
        self.pipe.send(True)
        return float(self.pipe.recv())


@contextlib.contextmanager
def endpoint_process(delay: float = 0, tool_calls: int = 1) -> Iterator[Server]:
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(
        target=_serve, args=[theirs, delay, tool_calls]
    )
    server.start()
    os.environ |= {"OPENAI_BASE_URL": ours.recv(), "OPENAI_API_KEY": "key"}
    try:
        yield Server(server.pid, ours)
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


def openai_agent(folder: Path, answer: str = "return ask(task)") -> str:
    """Write a repository whose agent has a module-level client, and return its path."""
    repository = Path(tempfile.mkdtemp(dir=folder))
    (repository / "assistant.py").write_text(OPENAI_AGENT + textwrap.indent(answer, "    "))
    (repository / "regraft.yaml").write_text("entry: assistant:answer\nrequirements: [openai]\n")
    return str(repository)


def throughput(folder: Path) -> None:
    """Compare tasks a second with a bare client's. The sandbox's start and the import count."""
    agents = {"openai agent": openai_agent(folder), "seed agent": None}
    with endpoint_process(delay=1) as server:
        for at_once, names in ((32, ["openai agent"]), (64, ["openai agent", "seed agent"])):
            tasks, began = ROUNDS * at_once, time.monotonic()
            asyncio.run(bare_client(tasks, at_once))
            bare = time.monotonic() - began
            print(f"{tasks:,} tasks at 1 s, {at_once} at once: bare client {bare:.1f} s")
            for name in names:
                with memory_samples(except_for=server.pid) as samples:
                    watch, run = timed_run(
                        folder, tasks, generations=0, parallel_tasks=at_once, repo=agents[name]
                    )
                predictions_of(run)
                ours = watch.ends[0] - watch.stages[0, "val"]
                print(
                    f"  {name}: {ours:.1f} s, {bare / ours:.0%} of its throughput, "
                    f"{max(samples) / 1024:.0f} MB"
                )


def evaluation(folder: Path) -> None:
    """Time run_eval.py by the endpoint's clock, and as a whole command."""
    tasks, at_once = 1280, 64
    data = write_sums(folder / "sums.jsonl", train=3, val=tasks, test=1)
    flags = [f"--domain={data}", "--model=openai/x", f"--parallel-tasks={at_once}"]
    with endpoint_process(delay=1) as server:
        asyncio.run(bare_client(tasks, at_once))
        bare, began = server.seconds_of_calls(), time.monotonic()
        script = Path(__file__).parent.parent / "run_eval.py"
        subprocess.run([sys.executable, script, *flags], check=True, capture_output=True)
        whole, ours = time.monotonic() - began, server.seconds_of_calls()
    print(
        f"run_eval.py, {tasks:,} tasks at 1 s, {at_once} at once: {ours:.1f} s, {bare / ours:.0%} "
        f"of a bare client's rate. With its start, {whole:.1f} s and {bare / whole:.0%}"
    )


def predictions_of(path: Path) -> list[str]:
    """Return generation 0's predictions. A task that failed would make any timing meaningless."""
    with hold_run(path) as run:
        results = run.store.results(0, "val")
    if errors := [result.error for result in results if result.error]:
        raise RuntimeError(f"{len(errors)} tasks failed: {errors[0]}")
    return [result.prediction for result in results]


def cpu_of_a_run(folder: Path, tasks: int, repository: str) -> tuple[float, float]:
    """Return the CPU-seconds of the runner's descendants, and of the runner itself."""
    before = os.times()
    _, run = timed_run(folder, tasks, generations=0, parallel_tasks=8, repo=repository)
    after = os.times()
    predictions_of(run)
    user, system, children_user, children_system, _ = map(operator.sub, after, before)
    return children_user + children_system, user + system


def overhead(folder: Path) -> None:
    """Print the CPU that a task costs beyond the agent's own work, for an agent on openai.

    The agent's own work is one call in a process that has made that call before, as in a server.
    It is measured in the sandbox, as the mean of many such calls. The cost of a task is the
    difference between a run of 500 tasks and one of 100, over 400, by the kernel's count of user
    and system time. For the sandbox that covers every process in it, the supervisor too. What is
    left of the shorter run is the cost of starting, which is printed apart.
    """
    few, many, repository = 100, 500, openai_agent(folder)
    with endpoint_process():
        _, run = timed_run(folder, 5, generations=0, repo=openai_agent(folder, TIME_OWN_WORK))
        own = fmean(map(float, predictions_of(run)))
        short, long = (cpu_of_a_run(folder, tasks, repository) for tasks in (few, many))
    sandbox, runner = ((b - a) / (many - few) for a, b in zip(short, long, strict=True))
    print(f"CPU for each task of an agent on openai, whose own work is {own * 1000:.1f} ms:")
    print(f"  in the sandbox, beyond that work: {(sandbox - own) * 1000:.1f} ms")
    print(f"  in the runner, with its model call: {runner * 1000:.1f} ms")
    print(f"  once for the run, in its sandboxes: {short[0] - few * sandbox:.1f} s")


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
        real = replace(real, status="evaluated", objections=[])  # Its answers were all alike.
        for number in range(2, 1001):
            scores = [float(rng.random() < 0.3 + number / 2500) for _ in results]
            parent = rng.randrange(max(0, number - 30), number)
            mean = fmean(scores)
            run.store.save_generation(
                replace(real, id=number, parent=parent, val=mean, estimate=mean)
            )
            pairs = zip(results, scores, strict=True)
            run.store.save_results("val", [(number, r._replace(score=s)) for r, s in pairs])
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
    forms = ("Où est ma commande {}", "Re: Où est ma commande {}", "Ou est ma commande {} ?")
    lines = (f"{forms[n % 3].format(n // 3)},label {n // 3 % 77}\n" for n in range(10**6))
    (folder / "million.csv").write_text("text,label\n" + "".join(lines))
    with timing("The same, with accents, and two thirds of the rows near-copies"):
        load_tasks(Settings(domain=[str(folder / "million.csv")]), lambda _: None)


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
            page.get_by_role("button", name="Validation", exact=True).click()
            page.wait_for_selector("th[aria-sort=ascending]")
        with timing("Opening a generation"):
            page.locator("tbody a").first.click()
            page.wait_for_selector("nav.tabs")


def main() -> None:
    parts: list[Callable[[Path], None]] = [
        throughput,
        evaluation,
        overhead,
        generation,
        scaling,
        commands,
        loading,
    ]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in parts:
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(folder))


if __name__ == "__main__":
    main()
