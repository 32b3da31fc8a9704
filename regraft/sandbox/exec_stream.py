"""Talk to the guest in a Docker container, over the stream of an exec."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from regraft.guest.confine import NOBODY
from regraft.sandbox import environment
from regraft.sandbox.portable_python import PYTHON


class GuestStream:
    """The SDK blocks, so threads carry the stream to and from the event loop."""

    def __init__(self, api: Any) -> None:
        self.api, self.loop = api, asyncio.get_running_loop()
        self.reader = asyncio.StreamReader()
        self._stream: Any = None
        self._stderr = b""
        self._writer = ThreadPoolExecutor(1)

    def start(self, container: str, variables: dict[str, str]) -> None:
        """This blocks, so call it in a thread."""
        from docker.utils.socket import frames_iter

        settings = [f"{name}={value}" for name, value in variables.items()]
        guest = ["env", "-i", *settings, PYTHON, *environment.GUEST_ARGUMENTS]
        self._stream = open_exec(self.api, container, f"{NOBODY}:{NOBODY}", guest)
        frames = frames_iter(self._stream, tty=False)
        threading.Thread(target=self._receive, args=[frames], daemon=True).start()

    def write(self, data: bytes) -> None:
        self._writer.submit(socket_of(self._stream).sendall, data)

    async def close(self) -> str:
        """Return what the guest said on stderr."""
        self._writer.shutdown(wait=False, cancel_futures=True)
        if self._stream:
            close_stream(self._stream)
        return self._stderr.decode(errors="replace")

    def _receive(self, frames: Iterator[tuple[int, bytes]]) -> None:
        with contextlib.suppress(Exception):  # However the stream ends, it is an end of file.
            for number, data in frames:
                if number == 1:
                    self.loop.call_soon_threadsafe(self.reader.feed_data, data)
                else:
                    self._stderr = (self._stderr + data)[-4000:]
        with contextlib.suppress(RuntimeError):  # The loop may have closed first.
            self.loop.call_soon_threadsafe(self.reader.feed_eof)


def open_exec(api: Any, container: str, user: str, argv: list[str]) -> Any:
    created = api.exec_create(container, argv, stdin=True, user=user, workdir="/")
    stream = api.exec_start(created, socket=True)
    socket_of(stream).settimeout(None)
    return stream


def close_stream(stream: Any) -> None:
    with contextlib.suppress(OSError, ValueError):
        # The SDK has no public way to release the HTTP response behind a stream.
        stream._response.close()
        socket_of(stream).close()


def socket_of(stream: Any) -> Any:
    """The SDK wraps a plain socket in a file object, and hands TLS and SSH ones over bare.

    That file object is read-only, and neither it nor the SDK has a public way to write to the
    stream or to lift its time-out.
    """
    return getattr(stream, "_sock", None) or stream
