"""Claude Code and Codex as their makers ship them, against a scripted endpoint on loopback."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.scripted import Raw

PROGRAMS = Path(__file__).parent.parent / ".venv/tools/node_modules/.bin"
LOGIN = "sk-made-up-LOGINMARKER-0123456789abcdef"
CODEX_CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
[analytics]
enabled = false
[feedback]
enabled = false
[otel]
metrics_exporter = "none"
[features]
plugins = false
apps = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


def variables_for(home, url):
    """Both tools get an empty home, a made-up key and no telemetry."""
    (home / ".codex").mkdir(parents=True, exist_ok=True)
    (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url))
    return {
        "HOME": str(home),
        "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_AUTH_TOKEN": LOGIN,
        "SCRIPTED_KEY": LOGIN,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "DISABLE_TELEMETRY": "1",
    }


def require(name):
    if not shutil.which(name, path=PROGRAMS):
        pytest.skip(f"./check installs {name}")


def answering(script):
    """`script(prompt, results)` returns a shell command in a list, text, or a Raw reply."""

    def answer(request):
        if "/messages" in request["path"] and "count_tokens" not in request["path"]:
            blocks = [b for m in request["messages"] for b in _blocks(m["content"])]
            results = [str(b["content"]) for b in blocks if b["type"] == "tool_result"]
            reply = script("\n".join(b.get("text", "") for b in blocks), results)
            return reply if isinstance(reply, Raw) else _message(reply, len(results))
        if request["path"].endswith("/responses"):
            items = request["input"]
            results = [str(item["output"]) for item in items if "output" in item]
            texts = [b.get("text", "") for item in items for b in _blocks(item.get("content"))]
            reply = script("\n".join(texts), results)
            return reply if isinstance(reply, Raw) else _response(reply, len(results))
        return Raw(404)

    return answer


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _events(*events):
    body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    return Raw(200, body, {"Content-Type": "text/event-stream"})


def _message(reply, turn):
    if isinstance(reply, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
    else:
        block = {"type": "tool_use", "id": f"toolu_{turn}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": reply[0]})}
    message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "content": []}
    message |= {"model": "claude-sonnet-5-5", "usage": {"input_tokens": 100, "output_tokens": 1}}
    stop = {"stop_reason": "end_turn" if isinstance(reply, str) else "tool_use"}
    return _events(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    )


def _response(reply, turn):
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        item = {"type": "message", "id": f"msg_{turn}", "role": "assistant", "content": content}
    else:
        arguments = json.dumps({"cmd": reply[0], "yield_time_ms": 30_000, "login": False})
        item = {"type": "function_call", "call_id": f"call_{turn}", "name": "exec_command"}
        item["arguments"] = arguments
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return _events(
        {"type": "response.created", "response": {"id": f"resp_{turn}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{turn}", "usage": usage}},
    )
