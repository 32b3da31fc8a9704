"""Start and stop a llama.cpp server for one model."""

import asyncio
import importlib.util
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from regraft.errors import InputError
from regraft.gateway.local.weights import find_weights

SMALL_BYTES = 600 * 10**6
SERVE = Path(__file__).with_name("serve.py")


def require_llama_cpp() -> None:
    if not importlib.util.find_spec("xllamacpp"):
        raise InputError(
            "With no key, local models serve, and they need llama.cpp: install regraft with its "
            "`local` extra (`pip install '.[local]'` in its checkout). "
            "Or set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY."
        )


class LocalServer:
    """A llama.cpp server for a chat model or, with `embeds`, for an embedding model.

    Most runs never embed, so an embedding model is not downloaded until it first has to run.
    """

    def __init__(
        self, name: str, context: int, say: Callable[[str], None], *, embeds: bool = False
    ) -> None:
        self.name = name
        self.context = context
        self.embeds = embeds
        self.weights: Path | None = None
        if embeds:
            # Texts that share a pass shift each other's vectors a little, and are hardly faster.
            self.slots = 1
        else:
            self.weights = find_weights(name, say)
            # Each slot takes memory for a whole context, which only a small model can spare.
            self.slots = 4 if self.weights.stat().st_size < SMALL_BYTES else 1
        self.key = secrets.token_hex(16)
        self.address = ""
        self._say = say
        self._process: subprocess.Popen[str] | None = None
        self._starting = asyncio.Lock()

    async def ensure_running(self) -> None:
        async with self._starting:
            if not self.weights:
                self.weights = await asyncio.to_thread(find_weights, self.name, self._say)
            if not self._process or self._process.poll() is not None:
                await asyncio.to_thread(self._start)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def _start(self) -> None:
        self.stop()
        kind = "embedding" if self.embeds else "chat"
        arguments = [str(self.weights), str(self.context), str(self.slots), kind]
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", str(SERVE), *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
                # Threads that spin for long stall each other whenever a sandbox takes a core.
                env={"GOMP_SPINCOUNT": "2000", **os.environ},
            )
            assert process.stdin and process.stdout
            print(self.key, file=process.stdin, flush=True)
            self.address = process.stdout.readline().strip()
            if not self.address.startswith("http"):
                log.seek(0)
                raise InputError(
                    f"llama.cpp could not load {self.weights}: {log.read().strip()[-300:]}\n"
                    f"Check that it is a whole GGUF {kind} model, and that it fits in memory."
                )
