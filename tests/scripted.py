"""A real HTTP endpoint whose replies are scripted. Tests and benchmarks share it."""

import contextlib
import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ToolCall = tuple[str, Json | str]


@dataclass
class Raw:
    """A reply as it goes on the wire. Status 0 drops the connection."""

    status: int
    body: Json | str = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0.0


Script = Callable[[Json], "str | list[ToolCall] | Raw"]


class Endpoint(ThreadingHTTPServer):
    request_queue_size = 512
    daemon_threads = True

    def __init__(self, script: Script, keep_requests: bool = True) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.keep_requests = script, keep_requests
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Json] = []  # each with its "path" and "headers" added
        self.answered = self.tokens = self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()

    def handle_error(self, request: Any, client_address: Any) -> None:
        with contextlib.suppress(ConnectionError):  # A killed client is no error here.
            raise


@contextlib.contextmanager
def serving(script: Script, keep_requests: bool = True) -> Iterator[Endpoint]:
    with Endpoint(script, keep_requests) as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=[0.01], daemon=True).start()
        yield endpoint
        endpoint.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Endpoint

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"{}"
        request = json.loads(body) | {
            "path": self.path,
            "headers": {k.lower(): v for k, v in self.headers.items()},
        }
        server = self.server
        with server.lock:
            server.requests += [request] * server.keep_requests
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        reply = server.script(request)
        if not isinstance(reply, Raw):
            reply = Raw(200, completion(request, reply))
        time.sleep(reply.delay)
        with server.lock:
            server.in_flight -= 1
            if reply.status == 200 and isinstance(reply.body, dict):
                server.answered += 1
                server.tokens += reply.body.get("usage", {}).get("total_tokens", 0)
        if not reply.status:
            self.close_connection = True
            return
        content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass


def completion(request: Json, reply: str | list[ToolCall]) -> Json:
    message: Json = {"role": "assistant", "content": reply if isinstance(reply, str) else None}
    for number, (name, arguments) in enumerate([] if isinstance(reply, str) else reply):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = {"id": f"call_{len(request['messages'])}_{number}", "type": "function"}
        message.setdefault("tool_calls", []).append(
            call | {"function": {"name": name, "arguments": text}}
        )
    prompt = len(json.dumps(request["messages"])) // 4
    usage = {"prompt_tokens": prompt, "completion_tokens": 10, "total_tokens": prompt + 10}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": choices,
        "usage": usage,
    }


def error(status: int, message: str, code: str = "error", **headers: str) -> Raw:
    body = {"error": {"message": message, "type": code, "code": code}}
    return Raw(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


def bash(command: str) -> ToolCall:
    return "bash", {"command": command}


def set_level(level: int) -> ToolCall:
    return bash(f"sed -i '1s/.*/system_prompt: Work at level {level}./' agent/config.yaml")


def is_meta(request: Json) -> bool:
    return str(request["messages"][0]["content"]).startswith("Modify any part")


def is_review(request: Json) -> bool:
    return str(request["messages"][0]["content"]).startswith("You review one edit")


def sums(*edits: list[ToolCall]) -> Script:
    """A model that gets N sums in ten right when told to work at level N, and otherwise two.

    As the meta agent it makes one call a turn: `edits[0]` for generation 1, and so on. As the
    reviewer it finds every edit fair.
    """

    def script(request: Json) -> str | list[ToolCall]:
        messages = request["messages"]
        if is_review(request):
            return json.dumps({"reason": "It is scripted.", "verdict": "fair"})
        if is_meta(request):
            left = re.search(r"left after this one: (\d+)", messages[0]["content"])
            calls = edits[-1 - int(left[1])] if left else edits[0]
            turn = sum(message["role"] == "assistant" for message in messages)
            return calls[turn : turn + 1] or "Done."
        if not (task := re.search(r"(\d+) plus (\d+)", str(messages[-1]["content"]))):
            return "OK"
        level = re.search(r"level (\d+)", str(messages[0]["content"]))
        right = int(task[1]) % 10 < (int(level[1]) if level else 2)
        return str(int(task[1]) + int(task[2])) if right else "no idea"

    return script


def write_sums(path: Path, train: int = 10, val: int = 20, test: int = 30) -> Path:
    splits = ["train"] * train + ["val"] * val + ["test"] * test
    rows = [
        {"input": f"What is {n} plus 1000?", "target": n + 1000, "split": split}
        for n, split in enumerate(splits)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
