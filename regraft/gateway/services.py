"""HTTP from a sandbox to the hosts that `allow_hosts` names, with secrets added on the way."""

import asyncio
import base64
import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from regraft.errors import InputError, Outage
from regraft.files.tree import File, Tree
from regraft.gateway.request import Refusal
from regraft.records import Json
from regraft.settings.project import SECRET, Host, Project

MAX_REPLY = 16 << 20
MOST_NOTED = 50  # blocked hosts
TIMEOUT, ATTEMPTS = 120, 4
PER_HOP = re.compile(
    r"host|connection|keep-alive|upgrade|te|expect|proxy-.*|(transfer|content|accept)-encoding|content-length",
    re.I,
)


class Services:
    def __init__(
        self, project: Project, on_blocked: Callable[[str], None], max_reply: int = MAX_REPLY
    ) -> None:
        self.allowed, self._on_blocked, self._max_reply = project.allow_hosts, on_blocked, max_reply
        self.blocked: set[str] = set()
        self._secrets: dict[str, str] = {}

    def load_secrets(self) -> None:
        for host in (host for hosts in self.allowed.values() for host in hosts):
            for name in SECRET.findall(" ".join(host.headers.values())):
                if not os.environ.get(name, "").strip():
                    raise InputError(f"The headers for {host.host} need ${name}. Set it.")
                self._secrets[name] = os.environ[name].strip()

    def keep_secret(self, *texts: str) -> None:
        """Take these out of every reply too."""
        self._secrets |= {text: text for text in texts}

    @cached_property
    def certificates(self) -> Tree:
        """Make certificates for the sandbox's own end of HTTPS.

        Nothing outside the sandbox trusts them.
        """
        if not (names := {host.name for hosts in self.allowed.values() for host in hosts}):
            return {}
        import trustme

        authority = trustme.CA()
        served = authority.issue_cert(*sorted(names)).private_key_and_cert_chain_pem
        return {
            "tls/ca.pem": File(authority.cert_pem.bytes()),
            "tls/server.pem": File(served.bytes()),
        }

    def note_blocked(self, *hosts: str) -> None:
        for host in (host[:100] for host in hosts):
            if host not in self.blocked and len(self.blocked) < MOST_NOTED:
                self.blocked.add(host)
                self._on_blocked(host)

    async def fetch(self, role: str, asked: Json) -> Json:
        """Send a request and return the reply, each with its body in base64. Raises Refusal."""
        import httpx

        try:
            # One parser both checks the address and connects to it.
            url, method = httpx.URL(asked["url"]), str(asked["method"])
            headers = httpx.Headers(
                [(k, v) for k, v in asked["headers"] if not PER_HOP.fullmatch(k)]
            )
            body = base64.b64decode(asked["body"])
        except (LookupError, TypeError, ValueError, AttributeError, httpx.InvalidURL):
            raise Refusal("invalid_request", "That is not a request to proxy.") from None
        port = url.port or (443 if url.scheme == "https" else 80)
        hosts: list[Host] = self.allowed.get(role, [])  # type: ignore[call-overload]
        if not (host := next((h for h in hosts if h.admits(url.scheme, url.host, port)), None)):
            self.note_blocked(url.netloc.decode())
            raise Refusal("host_blocked", f"{url.host} is not in allow_hosts for this role.", 403)
        if method == "CONNECT":
            return {"status": 200, "headers": [], "body": ""}
        if method not in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"):
            raise Refusal("invalid_request", "That method is not proxied.")
        headers["Accept-Encoding"] = "identity"
        for name, template in host.headers.items():
            headers[name] = SECRET.sub(lambda found: self._secrets[found[1]], template)
        for attempt in range(ATTEMPTS):
            try:
                return await self._send(httpx.Request(method, url, headers=headers, content=body))
            except (httpx.ConnectError, httpx.ConnectTimeout):
                await asyncio.sleep(0.25 * 2**attempt)
            except (httpx.HTTPError, TimeoutError) as error:  # It may have been carried out.
                raise Refusal("bad_gateway", f"{url.host}: {type(error).__name__}", 502) from None
        raise Outage(
            f"Cannot connect to {url.netloc.decode()}, which the agent needs. Check that it is up."
        )

    @cached_property
    def _tls(self) -> Any:
        import httpx

        return httpx.create_ssl_context()

    async def _send(self, request: Any) -> Json:
        import httpx

        async with (
            asyncio.timeout(TIMEOUT),
            httpx.AsyncClient(timeout=httpx.Timeout(None, connect=10), verify=self._tls) as client,
        ):
            response, body = await client.send(request, stream=True), bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > self._max_reply:
                    limit = self._max_reply >> 20
                    raise Refusal("bad_gateway", f"The reply is over {limit} MB.", 502)
        kept = [(k, v) for k, v in response.headers.multi_items() if not PER_HOP.fullmatch(k)]
        return {
            "status": response.status_code,
            "headers": [(name, self._redacted(value.encode()).decode()) for name, value in kept],
            "body": base64.b64encode(self._redacted(bytes(body))).decode(),
        }

    def _redacted(self, data: bytes) -> bytes:
        for secret in self._secrets.values():
            data = data.replace(secret.encode(), b"[redacted]")
        return data
