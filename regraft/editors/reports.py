"""Read what a coding tool printed: its conversation, its usage, and why it failed."""

import contextlib
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from regraft.gateway.dialects.base import tool_call
from regraft.progress.text import shortened
from regraft.records import Json

LONGEST_RESULT, LONGEST_ANSWER = 20_000, 20_000  # characters that are kept of each
TRY_LATER = 75  # the exit code of a temporary failure, in sysexits.h
A_LIMIT = re.compile(
    r"(rate|usage|session|weekly|hour|plan)[ _-]?limit|limit (is |was )?(reached|exceeded)"
    r"|(hit|reached) your .{0,30}limit|too many requests|(status|error|http)\W{0,10}429\b",
    re.I,
)
A_PASSING_FAULT = re.compile(
    r"overloaded|at capacity|(status|error)\W{0,10}5\d\d\b|connection error|stream disconnected",
    re.I,
)
CODEX_RESET = re.compile(r"try again at (\d\d?:\d\d [AP]M)", re.I)


@dataclass
class Report:
    """One start of a tool. None of this is checked: it is the tool's own word."""

    turns: list[Json] = field(default_factory=list)  # as chat messages, up to its answer
    answer: str = ""
    tokens: int = 0
    cost: float | None = None  # US dollars, at the maker's list prices
    failure: str | None = None
    is_limited: bool = False  # by its plan, or by a rate
    resets_at: float | None = None  # when that limit ends, in seconds since 1970

    @property
    def may_pass(self) -> bool:
        return bool(A_PASSING_FAULT.search(self.failure or ""))


def read_command(output: str, errors: str, code: int) -> Report:
    report = Report(answer=output.strip()[-LONGEST_ANSWER:])
    if code:
        ending = f"{_last_lines(output)} {_last_lines(errors)}".strip()
        report.failure = f"it {_ending(code)}: {ending or 'it printed nothing'}"
        report.is_limited = code == TRY_LATER or bool(A_LIMIT.search(ending))
    return report


def read_claude(output: str, errors: str, code: int) -> Report:
    report, has_ended = Report(), False
    for event in _events(output):
        with contextlib.suppress(LookupError, TypeError, AttributeError, ValueError):
            if event["type"] in ("assistant", "user"):
                report.turns += _claude_turns(event["message"])
            elif event["type"] == "rate_limit_event":
                if (limit := event["rate_limit_info"])["status"] == "rejected":
                    report.resets_at = float(limit["resetsAt"])
            elif event["type"] == "result":
                has_ended, said = True, str(event.get("result") or event.get("subtype"))
                report.failure = said if event.get("is_error") else None
                report.is_limited = event.get("api_error_status") == 429
                usage = event["usage"].items()
                report.tokens = sum(int(n) for name, n in usage if name.endswith("put_tokens"))
                report.cost = float(event["total_cost_usd"])
    return _concluded(report, has_ended, errors, code)


def read_codex(output: str, errors: str, code: int) -> Report:
    report, has_ended = Report(), False
    for event in _events(output):
        with contextlib.suppress(LookupError, TypeError, AttributeError, ValueError):
            if event["type"] == "item.completed":
                report.turns += _codex_turns(event["item"])
            elif event["type"] == "turn.completed":
                has_ended, usage = True, event["usage"]
                report.tokens += int(usage["input_tokens"]) + int(usage["output_tokens"])
            elif event["type"] == "turn.failed":
                report.failure = str(event["error"]["message"])
                if found := CODEX_RESET.search(report.failure):
                    report.resets_at = _today_at(found[1])
    return _concluded(report, has_ended, errors, code)


def _concluded(report: Report, has_ended: bool, errors: str, code: int) -> Report:
    if not report.failure and (code or not has_ended):
        report.failure = f"it {_ending(code)}: {_last_lines(errors) or 'it gave no result'}"
    report.is_limited = report.is_limited or bool(A_LIMIT.search(report.failure or ""))
    if report.turns and (last := report.turns[-1])["role"] == "assistant" and last["content"]:
        report.answer = str(report.turns.pop()["content"])[-LONGEST_ANSWER:]
    return report


def _events(output: str) -> Iterator[Json]:
    for line in output.split("\n"):
        with contextlib.suppress(ValueError, RecursionError):
            yield json.loads(line)


def _claude_turns(message: Json) -> Iterator[Json]:
    for block in message["content"]:
        if block["type"] == "text":
            role = "assistant" if message["role"] == "assistant" else "user"
            yield {"role": role, "content": str(block["text"])}
        elif block["type"] == "tool_use":
            yield _call(block["id"], block["name"], block["input"])
        elif block["type"] == "tool_result":
            content = block.get("content", "")
            if isinstance(content, list):
                content = "\n".join(part.get("text", "[image]") for part in content)
            yield _result(block["tool_use_id"], content, is_error=bool(block.get("is_error")))


def _codex_turns(item: Json) -> Iterator[Json]:
    if item["type"] == "agent_message":
        yield {"role": "assistant", "content": str(item["text"])}
    elif item["type"] not in ("reasoning", "error"):
        output = ("id", "type", "aggregated_output", "exit_code", "status")
        yield _call(item["id"], item["type"], {k: v for k, v in item.items() if k not in output})
        failed = item.get("status") == "failed"
        yield _result(item["id"], item.get("aggregated_output", ""), is_error=failed)


def _call(identity: object, name: object, arguments: object) -> Json:
    call = tool_call(str(identity), str(name), json.dumps(arguments))
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _result(identity: object, content: object, *, is_error: bool) -> Json:
    text = ("Error: " if is_error else "") + str(content)
    if len(text) > LONGEST_RESULT:
        text = f"{text[:LONGEST_RESULT]}\n[cut]"
    return {"role": "tool", "tool_call_id": str(identity), "content": text}


def _ending(code: int) -> str:
    return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"


def _last_lines(text: str) -> str:
    return shortened(" ".join(text.strip().splitlines()[-3:])[-1000:], 1000)


def _today_at(clock: str) -> float | None:
    """Codex gives the local time to the minute, and a date too if that is another day's."""
    given = datetime.strptime(clock, "%I:%M %p").time()
    moment = datetime.combine(datetime.now(), given).timestamp() + 60
    return moment if moment > time.time() else None
