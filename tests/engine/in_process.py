"""The real engine and archive, with a domain, an editor and a clock of the test's own.

An agent here is a file that holds its chance of passing a task. No sandbox is started.
"""

import asyncio
import random
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from regraft.archive.directory import hold_run, read_run
from regraft.domains.base import Domain, Grade
from regraft.engine.lifecycle import Lifecycle
from regraft.engine.run import Run
from regraft.engine.start import connect, new_run, spec_to_go_on
from regraft.files.tree import File
from regraft.planning.plan import ready_to_run
from regraft.progress import Progress
from regraft.proposers.base import Proposal
from regraft.results.status import run_status
from regraft.sandbox.session import Outcome
from regraft.settings import Settings
from regraft.workspace.edits import Edit
from tests.scripted import write_sums

FIRST_CHANCE = 0.3


@dataclass
class World:
    chances: list  # of each child in turn. None is an edit that never ends.
    is_lucky: bool = False  # Otherwise the same tasks are always the easiest.
    seconds_for_an_edit: float = 0.0
    seed: int = 0
    pace: random.Random | None = None  # It decides which work ends first.
    now: float = 0.0
    time_allowed: list = field(default_factory=list)  # for each edit

    def start(self, out="run", val=20, test=30, **settings):
        data = write_sums(Path("sums.jsonl"), train=5, val=val, test=test)
        settings = {"generations": len(self.chances), "seed": self.seed} | settings
        chosen = Settings(domain=[str(data)], model="openai/x", sandbox="none", **settings)
        plan, self.sandbox = ready_to_run(chosen, Progress())
        plan.tree = {"chance": File(str(FIRST_CHANCE).encode())}
        with new_run(Path(out), plan) as directory:
            self._go_on(directory)
        return status_of(out)

    def resume(self, out="run", **changes):
        with hold_run(Path(out)) as directory:
            directory.spec = spec_to_go_on(directory, changes)
            Lifecycle(directory).reopen_search()
            self._go_on(directory)
        return status_of(out)

    def _go_on(self, directory):
        runtime, began = connect(directory, self.sandbox, Progress()), self.now
        self.launcher = runtime.launcher
        runtime.domains = {name: Chances(d.spec) for name, d in runtime.domains.items()}
        runtime.evaluator = replace(runtime.evaluator, launcher=self, domains=runtime.domains)
        run = Run(directory, runtime, lambda: self.now - began)
        run.do(lambda: run.go_on(self))

    async def propose(self, request):
        self.time_allowed.append(request.seconds)
        if (chance := self.chances[request.generation - 1]) is None:
            self.now += request.seconds + 13  # Its child's evaluation would have had those.
            await asyncio.Event().wait()
        self.now += self.seconds_for_an_edit
        await self._dawdle(500)
        files = {"chance": str(chance), "number": str(request.generation)}
        return Proposal(Edit({path: File(text.encode()) for path, text in files.items()}))

    async def _dawdle(self, most_turns):
        for _ in range(self.pace.randrange(most_turns) if self.pace else 0):
            await asyncio.sleep(0)

    @asynccontextmanager
    async def pool(self):
        yield self

    async def run(self, name, tree, make_job):
        """Stand in for a sandbox. A task takes a second, and eight are done at once."""
        if (job := make_job()).entry != "task":
            return Outcome(None, None, "", 0.0)
        self.now += 1 / 8
        await self._dawdle(5)
        number = int(job.arguments["inputs"]["input"].split()[2])
        luck = random.Random(f"{job.seed} {tree.get('number')}").random()
        draw = luck if self.is_lucky else number % 10 / 10
        return Outcome(f"{number} {draw < float(tree['chance'].data)}", None, "", 1.0)


class Chances(Domain):
    async def grade(self, row, prediction, context):
        return Grade(float(str(prediction).endswith("True")))


def status_of(out):
    with read_run(Path(out)) as directory:
        return run_status(directory).as_json()
