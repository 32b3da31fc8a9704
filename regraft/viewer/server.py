"""Serve the page on loopback. It holds the user's answers, so only its address may read it.

Every user of the machine can connect to loopback, so the address begins with a random token. That
is printed, and goes nowhere else: into no command line, cookie, file or Referer.
"""

import contextlib
import json
import re
import secrets
import sqlite3
import threading
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from regraft.archive.directory import read_run
from regraft.errors import InputError, RegraftError
from regraft.experiments.arms import names_of
from regraft.records import Json
from regraft.viewer import page
from regraft.viewer.content import overview
from regraft.viewer.details import WHOLE, Details

# Any other name means that a site has pointed its own at this machine.
LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.I)
DEFAULT_PORT = 8642


class Viewer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, paths: Sequence[Path], port: int | None) -> None:
        self.paths = paths
        self.token = secrets.token_hex(16)
        self._lock = threading.Lock()  # matplotlib's settings are global.
        self._drawn: tuple[object, Json] = (None, {})
        self._last_read: dict[int, Json] = {}
        self.data()
        for candidate in [DEFAULT_PORT, 0] if port is None else [port]:
            with contextlib.suppress(OSError):
                super().__init__(("127.0.0.1", candidate), _Handler)
                return
        raise InputError(f"Port {port} cannot be used. Choose another --port.")

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/{self.token}/"

    def data(self) -> Json:
        """Charts are drawn again only when a generation has changed."""
        with self._lock:
            now = [self._overview(number) for number in range(len(self.paths))]
            shape = [
                (run["entry"].identity, run["path"], [g["status"] for g in run["generations"]])
                for run in now
            ]
            if shape != self._drawn[0]:
                self._drawn = (
                    shape,
                    page.site([run | page.pictures_of(run) for run in now], live=True),
                )
            drawn = self._drawn[1]
            charts = [{"charts": run["charts"], "tree": run["tree"]} for run in drawn["runs"]]
            return drawn | {"runs": [run | own for run, own in zip(now, charts, strict=True)]}

    def _overview(self, number: int) -> Json:
        """A run that can no longer be read is shown as it last was, and the others go on."""
        try:
            with read_run(self.paths[number]) as run:
                self._last_read[number] = overview(run, names_of(self.paths)[number])
        except (RegraftError, OSError, sqlite3.Error) as error:
            if number not in self._last_read:
                raise
            problem = f"{self.paths[number]} cannot be read now, and is shown as it was. {error}"
            return self._last_read[number] | {"problem": problem}
        return self._last_read[number]


class _Handler(BaseHTTPRequestHandler):
    server: Viewer

    def do_GET(self) -> None:
        try:
            status, kind, body = self._answer()
        except LookupError:
            status, kind, body = 404, "text/plain", b"Not found."
        except (RegraftError, OSError, sqlite3.Error) as error:
            status, kind, body = 500, "text/plain", str(error).encode(errors="replace")
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("X-Frame-Options", "DENY")
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def _answer(self) -> tuple[int, str, bytes]:
        if not LOOPBACK.fullmatch(self.headers.get("Host", "")):
            return 403, "text/plain", b"Open this page as localhost or 127.0.0.1."
        token, slash, path = self.path.removeprefix("/").partition("/")
        if not (slash and secrets.compare_digest(token.encode(), self.server.token.encode())):
            return 403, "text/plain", b"Open the whole address that `regraft view` printed."
        if not path:
            return 200, "text/html", page.render(self.server.data(), {})
        if path == "data":
            return 200, "application/json", json.dumps(self.server.data()).encode()
        if not (asked := re.fullmatch(r"details/(\d{1,9})-(\d{1,9})", path)):
            raise LookupError
        with read_run(self.server.paths[int(asked[1])]) as run:
            details = Details(run).of(int(asked[2]), WHOLE)
        return 200, "application/json", json.dumps(details).encode()

    def log_message(self, format: str, *args: Any) -> None:
        pass
