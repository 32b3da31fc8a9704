"""Serve the page on loopback. It holds the user's answers, so no other site may read it."""

import contextlib
import json
import re
import threading
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from regraft.archive.directory import read_run
from regraft.errors import InputError, RegraftError
from regraft.records import Json
from regraft.viewer import page
from regraft.viewer.content import Details, overview

# Any other name means that a site has pointed its own at this machine.
LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.I)
DEFAULT_PORT = 8642


class Viewer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, paths: Sequence[Path], port: int | None) -> None:
        self.paths = paths
        self._lock = threading.Lock()  # matplotlib's settings are global.
        self._drawn: tuple[object, Json] = (None, {})
        self.data()
        for candidate in [DEFAULT_PORT, 0] if port is None else [port]:
            with contextlib.suppress(OSError):
                super().__init__(("127.0.0.1", candidate), _Handler)
                return
        raise InputError(f"Port {port} cannot be used. Choose another --port.")

    def data(self) -> Json:
        """Charts are drawn again only when a generation has changed."""
        with self._lock, contextlib.ExitStack() as stack:
            runs = [stack.enter_context(read_run(path)) for path in self.paths]
            now = [overview(run) for run in runs]
            shape = [
                (run["best"], [g["status"] for g in run["generations"]], run["test"]) for run in now
            ]
            if shape != self._drawn[0]:
                charted = [page.with_charts(facts, number) for number, facts in enumerate(now)]
                self._drawn = shape, page.site(charted, live=True)
            drawn = self._drawn[1]
            return drawn | {
                "runs": [old | new for old, new in zip(drawn["runs"], now, strict=True)]
            }


class _Handler(BaseHTTPRequestHandler):
    server: Viewer

    def do_GET(self) -> None:
        try:
            status, kind, body = self._answer()
        except LookupError:
            status, kind, body = 404, "text/plain", b"Not found."
        except (RegraftError, OSError) as error:
            status, kind, body = 500, "text/plain", str(error).encode(errors="replace")
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("X-Frame-Options", "DENY")
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def _answer(self) -> tuple[int, str, bytes]:
        if not LOOPBACK.fullmatch(self.headers.get("Host", "")):
            return 403, "text/plain", b"Open this page as localhost or 127.0.0.1."
        if self.path == "/":
            return 200, "text/html", page.render(self.server.data(), {})
        if self.path == "/data":
            return 200, "application/json", json.dumps(self.server.data()).encode()
        if not (asked := re.fullmatch(r"/details/(\d{1,9})-(\d{1,9})", self.path)):
            raise LookupError
        with read_run(self.server.paths[int(asked[1])]) as run:
            return 200, "application/json", json.dumps(Details(run).of(int(asked[2]))).encode()

    def log_message(self, format: str, *args: Any) -> None:
        pass
