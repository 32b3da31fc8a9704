"""Have a long reply streamed, and hand it to litellm whole.

A proxy drops a connection that stays silent, and Anthropic wants long replies streamed. litellm's
own streaming reads replies by other code, which cannot take a plain JSON body. So the stream
begins and ends underneath litellm, and there is one way to read, price and check every reply.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import httpx

from regraft.gateway.catalogue import load_litellm
from regraft.gateway.stream_formats import FORMATS, StreamFormat, events_in, refusal_in

# A slow model writes this many tokens in the 350 seconds for which AWS keeps a silent connection.
LONGEST_UNSTREAMED = 8192
MOST_TIMEOUTS = 6  # A stream that never ends is given up after this many times the timeout.
ABOUT_STREAMS = re.compile(rb"\bstream", re.I)
ABOUT_THE_BODY = ("content-length", "content-encoding", "transfer-encoding")

Send = Callable[[httpx.Request], Awaitable[httpx.Response]]
_on_progress: ContextVar[Callable[[], None] | None] = ContextVar("on_progress", default=None)


@asynccontextmanager
async def awaiting_reply(max_tokens: int, timeout: float) -> AsyncIterator[None]:
    """Limit the litellm call that is made inside. A stream's timeout runs from its latest part."""
    _wrap_transport()
    now = asyncio.get_running_loop().time
    latest = now() + MOST_TIMEOUTS * timeout
    async with asyncio.timeout(timeout) as deadline:

        def extend() -> None:
            if not deadline.expired():
                deadline.reschedule(min(now() + timeout, latest))

        token = _on_progress.set(extend if max_tokens > LONGEST_UNSTREAMED else None)
        try:
            yield
        finally:
            _on_progress.reset(token)


@cache
def _wrap_transport() -> None:
    """litellm makes a different client for each provider, and this is what they all share."""
    load_litellm()
    from litellm.llms.custom_httpx.aiohttp_transport import LiteLLMAiohttpTransport

    transport: Any = LiteLLMAiohttpTransport
    original = transport.handle_async_request

    async def handle(self: Any, request: httpx.Request) -> httpx.Response:
        send: Send = partial(original, self)
        on_progress, form = _on_progress.get(), _format_of(request)
        if on_progress and form:
            return await _through_a_stream(send, request, form, on_progress)
        return await send(request)

    transport.handle_async_request = handle


def _format_of(request: httpx.Request) -> StreamFormat | None:
    """A request that is signed, as those to AWS are, cannot be changed."""
    if not request.headers.get("authorization", "Bearer").startswith("Bearer"):
        return None
    return next((form for form in FORMATS if request.url.path.endswith(form.route)), None)


async def _through_a_stream(
    send: Send, request: httpx.Request, form: StreamFormat, on_progress: Callable[[], None]
) -> httpx.Response:
    response, body = await send(_asking_for_a_stream(request, form)), bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if b"data:" in chunk and b'"ping"' not in chunk:
                on_progress()
    finally:
        await response.aclose()
    status, content = response.status_code, bytes(body)
    if status in (404, 405, 501) or (status in (400, 403, 422) and ABOUT_STREAMS.search(content)):
        return await send(request)  # This server, or this account, may not stream.
    headers = _without_sizes(response.headers)
    if status == 200 and not content.lstrip().startswith(b"{"):
        try:
            events = events_in(content)
            status, whole = refusal_in(events) or (status, form.join(events))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise httpx.RemoteProtocolError(f"The reply's stream broke off: {error}") from None
        content, headers["content-type"] = json.dumps(whole).encode(), "application/json"
    return httpx.Response(status, headers=headers, content=content, request=request)


def _asking_for_a_stream(request: httpx.Request, form: StreamFormat) -> httpx.Request:
    url = request.url
    if form.streamed_route:
        path = url.path.removesuffix(form.route) + form.streamed_route
        url = url.copy_with(path=path).copy_add_param("alt", "sse")
    return httpx.Request(
        request.method,
        url,
        headers=_without_sizes(request.headers),
        content=json.dumps(json.loads(request.content) | form.fields).encode(),
        extensions=request.extensions,
    )


def _without_sizes(headers: httpx.Headers) -> httpx.Headers:
    return httpx.Headers([pair for pair in headers.multi_items() if pair[0] not in ABOUT_THE_BODY])
