"""HTTP/1.1 for the relay, with one request on each connection.

The standard library parses the headers. It has no reader of request bodies, so that is here.
"""

import asyncio
import http.client
import io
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
    """Raises ValueError if the request is malformed."""
    lines = io.BytesIO(await reader.readuntil(b"\r\n\r\n"))
    method, target, _ = lines.readline().decode("latin-1").split()
    try:
        fields = http.client.parse_headers(lines).items()
    except http.client.HTTPException as error:
        raise ValueError("malformed headers") from error
    unfolded = {name.lower(): value.replace("\r\n", "").strip() for name, value in fields}
    return Head(method, target, unfolded)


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
            if keep and total <= MAX_BODY:
                body += piece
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
