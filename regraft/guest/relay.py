"""The model endpoint and the HTTP proxy on the sandbox's loopback. It only passes requests on."""

import asyncio
import base64
import contextlib
import itertools
import json
import os
import ssl
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import h11

from . import http
from .peers import Address

CALLS_AT_ONCE = 16  # for each token, which bounds what a job can make the runner hold
LOOPBACK = ("127.0.0.1", "localhost")
KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")
Reader = asyncio.StreamReader
Writer = asyncio.StreamWriter


class Relay:
    def __init__(
        self,
        send: Callable[[dict[str, Any], bytes], None],
        root: str,
        token_behind: Callable[[str, Address, Address], str],
    ) -> None:
        """`token_behind` is asked about a key that is no job's, with its connection's two ends."""
        self.send, self.root, self.token_behind = send, root, token_behind
        self.tokens: dict[str, asyncio.Semaphore] = {}
        self.waiting: dict[int, asyncio.Future[tuple[dict[str, Any], bytes]]] = {}
        self.numbers = itertools.count()

    async def start(self) -> dict[str, str]:
        """Returns the variables by which clients find it."""
        self.server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        self.port = self.server.sockets[0].getsockname()[1]
        url, authority = f"http://127.0.0.1:{self.port}", f"{self.root}/given/tls/ca.pem"
        found = {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_BASE": f"{url}/v1",
            "ANTHROPIC_BASE_URL": url,
            "GOOGLE_GEMINI_BASE_URL": url,
        }
        trusting = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
        if os.path.exists(authority):
            found |= dict.fromkeys(trusting, authority)
        return found

    def admit(self, token: str) -> None:
        self.tokens[token] = asyncio.Semaphore(CALLS_AT_ONCE)

    def deliver(self, header: dict[str, Any], body: bytes) -> None:
        self.waiting.pop(header["call"]).set_result((header, body))

    async def _serve(self, reader: Reader, writer: Writer) -> None:
        errors = (OSError, EOFError, ValueError, LookupError, asyncio.LimitOverrunError)
        with contextlib.closing(writer), contextlib.suppress(*errors, h11.ProtocolError):
            head = await http.read_head(reader)
            if head.method == "CONNECT" and self._is_own(f"//{head.target}"):
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                head = await http.read_head(reader)
            try:
                if head.target.startswith("/"):
                    writer.write(await self._for_gateway(head, reader, writer))
                elif self._is_own(head.target):
                    direct = head._replace(target=_path_of(head.target))
                    writer.write(await self._for_gateway(direct, reader, writer))
                else:
                    writer.write(await self._as_proxy(head, reader, writer))
            except http.TooLarge:
                writer.write(_refusal(400, "context_length_exceeded", "The request is too large."))
            await writer.drain()

    def _is_own(self, url: str) -> bool:
        """Clients send everything to a proxy, even what is for this relay."""
        parts = urlsplit(url)
        return parts.hostname in LOOPBACK and parts.port == self.port

    def _token(self, key: str, writer: Writer) -> str:
        if key in self.tokens:
            return key
        return self.token_behind(key, *map(writer.get_extra_info, ("peername", "sockname")))

    async def _for_gateway(self, head: http.Head, reader: Reader, writer: Writer) -> bytes:
        bearer = head.headers.get("authorization", "").removeprefix("Bearer ")
        key = head.headers.get("x-api-key") or head.headers.get("x-goog-api-key") or bearer
        if not (token := self._token(key, writer)):
            await http.read_body(reader, head, keep=False)
            return _refusal(401, "invalid_api_key", f"Use ${' or $'.join(KEYS)}.")
        async with self.tokens[token]:
            header, reply = await self._ask(token, head.target, await http.read_body(reader, head))
        return http.response(header["status"], [("Content-Type", header["type"])], reply)

    async def _as_proxy(self, head: http.Head, reader: Reader, writer: Writer) -> bytes:
        tunnel = head.method == "CONNECT"
        url = f"https://{head.target}" if tunnel else head.target
        if await self._passed_within_sandbox(url, head, reader, writer):
            return b""
        login = base64.b64decode(head.headers.get("proxy-authorization", "").removeprefix("Basic "))
        if not (token := self._token(login.decode().partition(":")[0], writer)):
            return _refusal(407, "invalid_api_key", "Use the proxy in $HTTP_PROXY.")
        async with self.tokens[token]:
            if tunnel:
                status, refusal = await self._forward(token, url, head, b"")
                if status != 200:
                    return refusal
                # HTTPS ends here, so that the runner can check each request and add its headers.
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(f"{self.root}/given/tls/server.pem")
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await writer.start_tls(context)
                head = await http.read_head(reader)
                url += head.target
            return (await self._forward(token, url, head, await http.read_body(reader, head)))[1]

    async def _passed_within_sandbox(
        self, url: str, head: http.Head, reader: Reader, writer: Writer
    ) -> bool:
        """Pass on what is for a job's own server. With no isolation, loopback is the host's."""
        parts = urlsplit(url)
        if parts.hostname not in LOOPBACK or self.root:
            return False
        try:
            from_server, to_server = await asyncio.open_connection("127.0.0.1", parts.port or 80)
        except OSError:
            return False
        with contextlib.closing(to_server):
            if head.method == "CONNECT":
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                headers = head.headers | {"connection": "close"}
                to_server.write(head._replace(target=_path_of(url), headers=headers).encode())
            sending = asyncio.ensure_future(http.splice(reader, to_server))
            try:
                await http.splice(from_server, writer)
            finally:
                sending.cancel()
        return True

    async def _forward(
        self, token: str, url: str, head: http.Head, body: bytes
    ) -> tuple[int, bytes]:
        asked = {"method": head.method, "url": url, "headers": list(head.headers.items())}
        asked["body"] = base64.b64encode(body).decode()
        header, reply = await self._ask(token, "proxy", json.dumps(asked).encode())
        if header["status"] != 200:
            return header["status"], http.response(
                header["status"], [("Content-Type", header["type"])], reply
            )
        answer = json.loads(reply)
        return 200, http.response(
            answer["status"], answer["headers"], base64.b64decode(answer["body"])
        )

    async def _ask(self, token: str, path: str, body: bytes) -> tuple[dict[str, Any], bytes]:
        call = next(self.numbers)
        self.waiting[call] = asyncio.get_running_loop().create_future()
        self.send({"op": "call", "call": call, "token": token, "path": path}, body)
        return await self.waiting[call]


def credentials(token: str) -> dict[str, str]:
    """Return the variables by which SDKs and HTTP clients come to use a token."""
    proxy = os.environ["ANTHROPIC_BASE_URL"].replace("//", f"//{token}:x@")
    keys = dict.fromkeys(KEYS, token)
    return keys | dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), proxy)


def _path_of(url: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="").geturl() or "/"


def _refusal(status: int, code: str, message: str) -> bytes:
    body = json.dumps({"error": {"message": message, "code": code}}).encode()
    return http.response(status, [("Content-Type", "application/json")], body)
