"""Frames on the pipe between runner and sandbox: two lengths, a JSON header, a binary body."""

import asyncio
import json
import struct
from typing import Any

LENGTHS = struct.Struct(">II")
MAX_HEADER = 1 << 20


def pack(header: dict[str, Any], body: bytes = b"") -> bytes:
    encoded = json.dumps(header).encode()
    return LENGTHS.pack(len(encoded), len(body)) + encoded + body


async def unpack(reader: asyncio.StreamReader, max_body: int) -> tuple[dict[str, Any], bytes]:
    """Raises EOFError when the pipe has closed, and ValueError for anything malformed."""
    header_size, body_size = LENGTHS.unpack(await reader.readexactly(LENGTHS.size))
    if header_size > MAX_HEADER or body_size > max_body:
        raise ValueError("oversized frame")
    header = json.loads(await reader.readexactly(header_size))
    if not isinstance(header, dict):
        raise ValueError("malformed frame")
    return header, await reader.readexactly(body_size)
