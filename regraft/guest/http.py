"""HTTP/1.1 for the relay, with one request on each connection. h11 parses it."""

import asyncio
from typing import NamedTuple

import h11

MAX_BODY = 16 << 20


class TooLarge(Exception):
    pass


class Head(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]  # by lower-case name
    parser: h11.Connection  # which has read this head, and expects its body

    def encode(self) -> bytes:
        lines = [f"{self.method} {self.target} HTTP/1.1", *map(": ".join, self.headers.items())]
        return "\r\n".join([*lines, "", ""]).encode("latin-1")


async def read_head(reader: asyncio.StreamReader) -> Head:
    """Read no further than the head, since a tunnel may follow it."""
    parser = h11.Connection(h11.SERVER)
    parser.receive_data(await reader.readuntil(b"\r\n\r\n"))
    request = parser.next_event()
    if not isinstance(request, h11.Request):
        raise ValueError("this is not an HTTP request")
    headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
    return Head(request.method.decode(), request.target.decode(), headers, parser)


async def read_body(reader: asyncio.StreamReader, head: Head, keep: bool = True) -> bytes:
    """It is always read to its end: a client that is still sending would miss the reply."""
    body, total = bytearray(), 0
    while not isinstance(event := head.parser.next_event(), h11.EndOfMessage):
        if isinstance(event, h11.Data):
            total += len(event.data)
            if keep and total <= MAX_BODY:
                body += event.data
        else:
            # If the client has gone, this is empty, and the parser raises an error.
            head.parser.receive_data(await reader.read(1 << 16))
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
