"""Just enough HTTP/1.1 for the relay: one request on each connection."""

import asyncio
from typing import NamedTuple

MAX_BODY = 16 << 20


class TooLarge(Exception):
    pass


class Head(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]  # by lower-case name

    def encode(self) -> bytes:
        lines = [f"{self.method} {self.target} HTTP/1.1", *map(": ".join, self.headers.items())]
        return "\r\n".join([*lines, "", ""]).encode("latin-1")


async def read_head(reader: asyncio.StreamReader) -> Head:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    method, target, _ = first.split(" ", 2)
    fields = (line.partition(":") for line in lines)
    return Head(method, target, {name.lower(): value.strip() for name, _, value in fields})


async def read_body(reader: asyncio.StreamReader, head: Head, keep: bool = True) -> bytes:
    """It is always read to its end: a client that is still sending would miss the reply."""
    body, total = bytearray(), 0
    chunked = "chunked" in head.headers.get("transfer-encoding", "")
    while True:
        size = (
            int(await reader.readline(), 16)
            if chunked
            else int(head.headers.get("content-length", 0))
        )
        total += size
        for start in range(0, size, 1 << 16):
            piece = await reader.readexactly(min(size - start, 1 << 16))
            body += piece if keep and total <= MAX_BODY else b""
        if chunked:
            await reader.readline()
        if not chunked or not size:
            break
    if keep and total > MAX_BODY:
        raise TooLarge
    return bytes(body)


def response(status: int, headers: list[tuple[str, str]], body: bytes) -> bytes:
    headers = [*headers, ("Connection", "close"), ("Content-Length", str(len(body)))]
    lines = [f"HTTP/1.1 {status} -", *map(": ".join, headers), "", ""]
    return "\r\n".join(lines).encode(errors="replace") + body


async def splice(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()
