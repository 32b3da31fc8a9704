"""Count a PDF's pages and text, which its price depends on and its size does not tell.

The file is an agent's, so it is read in a process of its own, with limits on time and memory.
"""

import asyncio
import base64
import hashlib
import io
import resource
import subprocess
import sys
from typing import NamedTuple

SECONDS, MEMORY = 60, 1 << 30


class PdfSize(NamedTuple):
    pages: int
    text_bytes: int


_measured: dict[bytes, PdfSize | None] = {}


async def measure_pdf(data_url: str) -> PdfSize | None:
    """Return None if the PDF cannot be read."""
    encoded = data_url.partition(",")[2].encode()
    if (key := hashlib.sha256(encoded).digest()) not in _measured:
        _measured[key] = await asyncio.to_thread(_measure_apart, encoded)
    return _measured[key]


def _measure_apart(encoded: bytes) -> PdfSize | None:
    command = [sys.executable, "-P", __file__]
    try:
        done = subprocess.run(command, input=encoded, capture_output=True, timeout=SECONDS, env={})
        return PdfSize(*map(int, done.stdout.split())) if done.returncode == 0 else None
    except subprocess.TimeoutExpired:
        return None


def main() -> None:
    from pypdf import PdfReader

    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    pages = PdfReader(io.BytesIO(base64.b64decode(sys.stdin.buffer.read()))).pages
    print(len(pages), sum(len(page.extract_text().encode(errors="replace")) for page in pages))


if __name__ == "__main__":
    main()
