"""The OpenAI-compatible endpoint on the sandbox's loopback. It only passes requests on."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Callable
from typing import Any

MAX_REQUEST = 16 << 20
CALLS_AT_ONCE = 16  # for each token, which bounds what a job can make the runner hold


class Relay:
    def __init__(self, send: Callable[[dict[str, Any], bytes], None]) -> None:
        self.send = send
        self.tokens: dict[str, asyncio.Semaphore] = {}
        self.waiting: dict[int, asyncio.Future[tuple[dict[str, Any], bytes]]] = {}
        self.numbers = itertools.count()

    async def start(self) -> str:
        self.server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        return f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}/v1"

    def admit(self, token: str) -> None:
        self.tokens[token] = asyncio.Semaphore(CALLS_AT_ONCE)

    def deliver(self, header: dict[str, Any], body: bytes) -> None:
        self.waiting.pop(header["call"]).set_result((header, body))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        errors = (OSError, EOFError, ValueError, IndexError, asyncio.LimitOverrunError)
        with contextlib.closing(writer), contextlib.suppress(*errors):
            status, kind, body = await self._answer(reader)
            head = f"HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\nConnection: close\r\n"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            await writer.drain()

    async def _answer(self, reader: asyncio.StreamReader) -> tuple[int, str, bytes]:
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")
        fields = (line.partition(":") for line in lines)
        headers = {name.lower(): value.strip() for name, _, value in fields}
        token = headers.get("authorization", "").removeprefix("Bearer ")
        size = int(headers.get("content-length", 0))
        if token not in self.tokens or size > MAX_REQUEST:
            while size > 0:  # A client that is still sending would see a reset, not the error.
                size -= len(await reader.readexactly(min(size, 1 << 16)))
            if token in self.tokens:
                return _refuse(400, "context_length_exceeded", "The request is too large.")
            return _refuse(401, "invalid_api_key", "Send $OPENAI_API_KEY as the bearer token.")
        async with self.tokens[token]:
            body = await reader.readexactly(size)
            call = next(self.numbers)
            self.waiting[call] = asyncio.get_running_loop().create_future()
            self.send({"op": "call", "call": call, "token": token, "path": first.split()[1]}, body)
            header, reply = await self.waiting[call]
        return header["status"], header["type"], reply


def _refuse(status: int, code: str, message: str) -> tuple[int, str, bytes]:
    body = json.dumps({"error": {"message": message, "code": code}}).encode()
    return status, "application/json", body
