"""A request as the model sees it, its size in tokens, and the cache of its prefixes."""

import base64
import hashlib
import itertools
import json
import math
import re
from dataclasses import dataclass, field
from typing import Literal

from tests.scripted import Json

BYTES_PER_TOKEN = 4
CACHE_STEP = 128  # An automatic cache matches prefixes in steps of this many tokens.
LOOKBACK = 20  # A marked cache searches this many blocks, back from each mark.

Lifetime = Literal["short", "long"]


@dataclass(frozen=True)
class Price:
    """List prices are in dollars per million tokens. A write price of 0 means there is none."""

    input: float
    output: float = 0.0
    read: float = 0.0
    write: float = 0.0
    long_write: float = 0.0


@dataclass(frozen=True)
class Model:
    """A model has prices and limits. Prompts above `tier[0]` tokens are billed at `tier[1]`."""

    price: Price
    max_input: int
    max_output: int = 0
    tier: tuple[int, Price] | None = None
    min_cached: int = 1024
    efforts: tuple[str, ...] = ()


@dataclass
class Block:
    """A block is one piece of a prompt, which may carry a cache mark."""

    role: str
    text: str
    tokens: int
    mark: Lifetime | None = None


@dataclass
class Prompt:
    """A provider reads each request into this common form."""

    name: str
    model: Model
    request: Json
    limit: int
    thinks: bool
    automatic_cache: bool = True
    choices: int = 1
    reasoning_lost: bool = False
    system: list[str] = field(default_factory=list)
    turns: list[tuple[str, str]] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    def add_text(self, role: str, text: str) -> None:
        self.blocks.append(Block(role, text, count_tokens(text)))

    def add_tool(self, name: str, definition: Json) -> None:
        self.tools.append(name)
        self.add_text("tools", json.dumps(definition))

    def add_media(self, role: str, data: str, tokens: int, pdf: bool = False) -> None:
        """Add an image, or a base64 PDF that costs `tokens` for each page."""
        pages = 1
        if pdf:
            content = base64.b64decode(data.rpartition(",")[2])
            pages = len(re.findall(rb"/Type\s*/Page\b", content)) or 1
        self.blocks.append(Block(role, digest(data), tokens * pages))

    def add_turn(self, role: str, texts: list[str]) -> None:
        """Record a message for the script. Its blocks are added separately."""
        if role in ("system", "developer"):
            self.system += texts
        else:
            self.turns.append((role, "\n".join(texts)))

    def fingerprints(self) -> list[str]:
        """Return the digest of the first N blocks for each N from 0, ignoring cache marks."""
        return list(
            itertools.accumulate(
                self.blocks, lambda before, b: digest(before, b.role, b.text), initial=""
            )
        )


@dataclass
class CacheUse:
    """A request reads some tokens and writes others. Written tokens include the long-lived."""

    read: int = 0
    written: int = 0
    written_long: int = 0
    entries: list[str] = field(default_factory=list)


def automatic_cache_use(prompt: Prompt, cache: set[str]) -> CacheUse:
    """Read the longest prefix that was seen before, and store every prefix."""
    stream = b"".join(
        block.text.encode(errors="replace").ljust(size)[:size]
        for block in prompt.blocks
        for size in [block.tokens * BYTES_PER_TOKEN]
    )
    use, key, stored = CacheUse(), prompt.name, 0
    for end in range(CACHE_STEP, prompt.tokens + 1, CACHE_STEP):
        key = digest(
            key, stream[(end - CACHE_STEP) * BYTES_PER_TOKEN : end * BYTES_PER_TOKEN].hex()
        )
        if end >= prompt.model.min_cached:
            use.entries.append(key)
            stored = end
            if key in cache:
                use.read = end
    if prompt.model.price.write:
        use.written = stored - use.read
    if any(block.mark == "long" for block in prompt.blocks):
        use.written_long = use.written
    return use


def marked_cache_use(prompt: Prompt, cache: set[str]) -> CacheUse:
    """Read the longest entry within reach of a mark, and store entries only at marks."""
    keys = [prompt.name + fingerprint for fingerprint in prompt.fingerprints()[1:]]
    ends = list(itertools.accumulate(block.tokens for block in prompt.blocks))
    marks = [
        n
        for n, block in enumerate(prompt.blocks)
        if block.mark and ends[n] >= prompt.model.min_cached
    ]
    reachable = [n for mark in marks for n in range(max(0, mark + 1 - LOOKBACK), mark + 1)]
    read = max([0] + [ends[n] for n in reachable if keys[n] in cache])
    written = max([read] + [ends[n] for n in marks]) - read
    long = max([read] + [ends[n] for n in marks if prompt.blocks[n].mark == "long"]) - read
    return CacheUse(read=read, written=written, written_long=long, entries=[keys[n] for n in marks])


def lifetime(cache_control: Json | None) -> Lifetime | None:
    """Translate an Anthropic `cache_control` value into a cache mark."""
    if not cache_control:
        return None
    return "long" if cache_control.get("ttl") == "1h" else "short"


def count_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
