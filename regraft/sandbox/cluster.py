"""Sandboxes on the nodes of a Ray cluster. Each is an ordinary one, at the end of a longer pipe.

Nodes need regraft and a sandbox of their own, but no key and no shared disk. A Ray cluster
trusts whoever can reach it, and its nodes see the inputs of held-out tasks.
"""

import asyncio
import contextlib
import importlib.util
import itertools
import os
import socket
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from regraft.errors import InputError, Outage
from regraft.records import Json
from regraft.sandbox import environment
from regraft.sandbox.base import Channel, Sandbox, Spec, Unavailable
from regraft.sandbox.transfer import Contents, Sender, SpecOutline

ANSWER_WITHIN = 120  # seconds, for a node to take some files or to start a sandbox


class NodeWorker:
    """A Ray actor, one on each node. It dies with the runner, and its sandboxes with it."""

    def __init__(self, find_sandbox: Callable[[], Sandbox]) -> None:
        self.find_sandbox = find_sandbox
        self.sandbox: Sandbox | None = None
        self.channels: dict[int, Channel] = {}
        self.contents: Contents = {}

    async def ready(self, fingerprint: str) -> dict[str, str] | str:
        """Return how limits are enforced here, or why this node cannot serve."""
        if fingerprint != environment.fingerprint():
            return "It has another version of regraft, PyYAML or h11. Install the runner's."
        try:
            self.sandbox = self.sandbox or self.find_sandbox()
        except InputError as problem:
            return str(problem)
        return self.sandbox.enforcement()

    async def receive(self, contents: Contents) -> None:
        self.contents |= contents

    async def start(self, number: int, outline: SpecOutline) -> str:
        assert self.sandbox
        binds, mounts = outline.spec.binds, outline.spec.mounts
        for source in [*(bind.source for bind in binds), *(mount.source for mount in mounts)]:
            if source and not os.path.exists(source):
                raise OSError(f"It lacks {source}. Large data and mounts must be on every node.")
        self.channels[number] = await self.sandbox.start(outline.filled_from(self.contents))
        return self.channels[number].root

    async def write(self, number: int, data: bytes) -> None:
        self.channels[number].write(data)

    async def read(self, number: int) -> bytes:
        return await self.channels[number].reader.read(1 << 20)

    async def close(self, number: int) -> str:
        return await self.channels.pop(number).close()

    async def sweep(self, owner: str) -> None:
        assert self.sandbox
        self.sandbox.sweep(owner)

    async def release(self) -> None:
        self.contents = {}
        if self.sandbox:
            self.sandbox.release()


class Cluster(Sandbox):
    name = "ray"

    def __init__(
        self,
        address: str,
        find_sandbox: Callable[[], Sandbox],
        requirements: tuple[str, ...],
        resource: str,
    ) -> None:
        """Each node with that `resource` calls `find_sandbox`, to install the `requirements`."""
        self.resource = resource
        self.address, self.find_sandbox, self.requirements = address, find_sandbox, requirements
        self.nodes: Json = {}  # actors, by node id
        self.senders: dict[str, Sender] = {}  # by node id
        self.lost: set[str] = set()
        self.load: Counter[str] = Counter()
        self.gpu_load: Counter[str] = Counter()
        self.numbers = itertools.count()

    def prepare(self, say: Callable[[str], None]) -> None:
        if not importlib.util.find_spec("ray"):
            raise Unavailable(
                "--ray needs Ray: install regraft with its `ray` extra (`pip install '.[ray]'` "
                "in its checkout), here and on every node."
            )
        self.say = say
        self._connect()
        self._enlist()
        answers = {node: self._ask_if_ready(node) for node in self.nodes}
        working = [answer for answer in answers.values() if isinstance(answer, dict)]
        if not working:
            why = next(iter(answers.values()), f"None has a {self.resource}.")
            raise Unavailable(f"No Ray node can run a sandbox. {why}")
        self.held = working[0]
        for node, answer in answers.items():
            if isinstance(answer, str):
                self._lose(node, answer)

    async def start(self, spec: Spec) -> Channel:
        import ray

        self._enlist()
        while self.nodes:
            # A free GPU, the fewest sandboxes for its size, and then the longest wait decide.
            node = min(self.nodes, key=lambda n: (self.gpu_load[n], self.load[n] / self.cpus[n]))
            actor = self.nodes[node] = self.nodes.pop(node)
            pipe = _Pipe(actor, next(self.numbers), partial(self._count, node, spec, -1))
            self._count(node, spec, 1)
            try:
                if isinstance(problem := await _ask(actor.ready, environment.fingerprint()), str):
                    raise OSError(problem)
                sender = self.senders.setdefault(node, Sender(partial(_ask, actor.receive)))
                return await pipe.open(await sender.send(spec))
            except (ray.exceptions.RayError, OSError) as error:
                self._lose(node, str(error))
            except asyncio.CancelledError:
                await pipe.close()
                raise
        raise Outage("No Ray node is left to run a sandbox on. Bring one back.")

    def sweep(self, owner: str) -> None:
        self._on_every_node(lambda actor: actor.sweep.remote(owner))

    def release(self) -> None:
        self.senders.clear()
        self._on_every_node(lambda actor: actor.release.remote())

    def machines(self) -> int:
        return max(1, len(self.nodes))

    def installed(self) -> tuple[str, ...]:
        return self.requirements

    def fingerprint(self) -> str:
        """The nodes are taken to be alike."""
        return f"{self.name} {self.address} {environment.fingerprint()}"

    def enforcement(self) -> dict[str, str]:
        return self.held

    def _count(self, node: str, spec: Spec, change: int) -> None:
        self.load[node] += change
        if spec.gpu and spec.writable:
            self.gpu_load[node] += change

    def _on_every_node(self, call: Callable[[Any], Any]) -> None:
        import ray

        if calls := list(map(call, self.nodes.values())):
            ray.wait(calls, num_returns=len(calls), timeout=60)

    def _connect(self) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        import ray

        host, _, port = self.address.removeprefix("ray://").rpartition(":")
        try:
            if host:  # Ray itself would keep trying for minutes.
                socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
            if not ray.is_initialized():
                quiet: Json = {"log_to_driver": False, "logging_level": "ERROR"}
                own = {"include_dashboard": False} if self.address == "local" else {}
                ray.init(self.address, **quiet | own)
        except (OSError, ValueError, RuntimeError, OverflowError) as error:
            raise Unavailable(
                f"Cannot join the Ray cluster at {self.address}: {str(error)[:300]}\n"
                "Give the head's HOST:PORT, `auto` on one of its nodes, or `local`."
            ) from error

    def _enlist(self) -> None:
        """Nodes that have joined since the last look are used too."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        alive = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
        self.cpus = {node: resources.get("CPU", 0) for node, resources in alive.items()}
        for node in self.cpus.keys() - self.nodes.keys() - self.lost:
            if self.cpus[node] and alive[node].get(self.resource):
                there = NodeAffinitySchedulingStrategy(node, soft=False)
                actor: Any = ray.remote(NodeWorker)
                placed = actor.options(
                    num_cpus=0, max_concurrency=10_000, scheduling_strategy=there
                )
                self.nodes[node] = placed.remote(self.find_sandbox)
        for node in self.nodes.keys() - self.cpus.keys():
            self._lose(node, "It has left the cluster.")

    def _ask_if_ready(self, node: str) -> dict[str, str] | str:
        import ray

        try:
            answer: Any = ray.get(
                self.nodes[node].ready.remote(environment.fingerprint()), timeout=900
            )
        except ray.exceptions.RayError as error:
            return f"Is regraft installed on it? {str(error).strip()[-300:]}"
        return answer  # type: ignore[no-any-return]

    def _lose(self, node: str, why: str) -> None:
        if self.nodes.pop(node, None):
            self.lost.add(node)
            self.say(f"Going on without Ray node {node[:8]}: {' '.join(why.split())[:200]}")


async def _ask(method: Any, *arguments: object) -> Any:
    async with asyncio.timeout(ANSWER_WITHIN):
        return await method.remote(*arguments)


class _Pipe:
    """Calls to an actor may overtake each other, so each direction has one in flight at most."""

    def __init__(self, actor: Any, number: int, on_close: Callable[[], None]) -> None:
        self.actor, self.number, self.on_close = actor, number, on_close
        self.reader = asyncio.StreamReader()
        self.outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self.pumps: list[asyncio.Task[None]] = []

    async def open(self, outline: SpecOutline) -> Channel:
        root = await _ask(self.actor.start, self.number, outline)
        self.pumps = [asyncio.create_task(pump()) for pump in (self._receive, self._send)]
        return Channel(self.reader, self.outbox.put_nowait, self.close, root)

    async def close(self) -> str:
        self.on_close()
        for pump in self.pumps:
            pump.cancel()
        with contextlib.suppress(Exception):  # The node may be gone.
            return str(await asyncio.wait_for(self.actor.close.remote(self.number), 15))
        return ""

    async def _receive(self) -> None:
        with contextlib.suppress(Exception):  # However the stream ends, it is an end of file.
            while chunk := await self.actor.read.remote(self.number):
                self.reader.feed_data(chunk)
        self.reader.feed_eof()

    async def _send(self) -> None:
        with contextlib.suppress(Exception):  # `_receive` notices too.
            while True:
                chunks = [await self.outbox.get()]
                chunks += [self.outbox.get_nowait() for _ in range(self.outbox.qsize())]
                await self.actor.write.remote(self.number, b"".join(chunks))
