"""Decide whose fault a failed call is. litellm's errors share no useful base class."""

import email.utils
import os
import re
import time
from dataclasses import dataclass
from typing import Literal

from regraft.gateway.replies import Answer

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.I)
KEY_SHAPED = re.compile(r"\b(sk-|AIza|gsk_|hf_)[\w*.-]{4,}|(?<=key=)[^&\s]+|(?<=://)[^/\s@]+(?=@)")
OVERFLOW = re.compile(
    r"context.{0,20}(length|window|size|limit)|prompt is too long|too many tokens|"
    r"maximum number of tokens|input is too long|request too large|"
    r"input \(\d+ tokens\) is",
    re.I,
)
# A probe cannot tell these from a rate limit, and may be paid for where a real call is not.
NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance|prepayment credits|spend(ing)? (limit|cap)|usage limits|"
    r"PerDay|exceeded your current quota(?!.*(PerMinute|retry in))",
    re.I | re.S,
)
NO_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|not a valid) model|model.{0,80}not (exist|found)", re.I
)
# These concern one request, whatever their status says, if a probe is answered.
FILTERED = re.compile(
    r"moderation|flagged|content.?(filter|policy|management)|safety (system|filter|setting)|"
    r"PROHIBITED_CONTENT|guardrail|inappropriate content|Content Exists Risk",
    re.I,
)
TOO_LARGE_FOR_THE_RATE = re.compile(r"request too large", re.I)
MALFORMED_CALL = re.compile(r"MALFORMED_(FUNCTION_CALL|RESPONSE)|error parsing tool call", re.I)
RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")  # Gemini sends no Retry-After.
NEVER_CONNECTED = {"ConnectError", "ConnectTimeout", "ClientConnectorError"}
UNREADABLE = {"JSONDecodeError", "ValidationError", "TypeError", "KeyError", "AttributeError"}
CUT_OFF = re.compile(r"Timeout|ReadError|ProtocolError|Disconnected|PayloadError|ConnectionReset")

Kind = Literal[
    "request",
    "overflow",
    "filtered",
    "key",
    "model",
    "credit",
    "unreachable",
    "busy",
    "lost",
    "down",
]


@dataclass(frozen=True)
class Failure:
    """`lost` means that the provider may have done, and billed, the work."""

    kind: Kind
    message: str
    retry_after: float | None = None
    billed: Answer | None = None  # what it is known to have cost
    is_certain: bool = False  # Set on a refusal of regraft's own, which needs no probe.


def classify(error: Exception, *, sent: bool) -> Failure:
    text = str(error)
    message = re.sub(r"^(litellm\.\w+: |\w+Error: |\w+Exception - )+", "", text)
    message = " ".join(redact(message.partition("Traceback (most")[0]).split())[:400]
    return Failure(_kind(error, text, sent), message or type(error).__name__, _retry_after(error))


def redact(text: str) -> str:
    for secret in secrets(shortest=6):
        text = text.replace(secret, "[redacted]")
    return KEY_SHAPED.sub("[redacted]", text)


def secrets(shortest: int) -> list[str]:
    values = {value.strip() for name, value in os.environ.items() if SECRET_NAME.search(name)}
    return sorted((value for value in values if len(value) >= shortest), key=len, reverse=True)


def _kind(error: Exception, text: str, sent: bool) -> Kind:
    status, causes = getattr(error, "status_code", None), _causes(error)
    if causes & NEVER_CONNECTED:
        return "unreachable"
    if any(map(CUT_OFF.search, causes - {"Timeout"})):
        return "lost"
    if sent and causes & UNREADABLE and not any("HTTPStatusError" in name for name in causes):
        return "lost"  # The provider claimed success, with a reply that makes no sense.
    if status in (400, 403, 451) and FILTERED.search(text):
        return "filtered"
    if status == 429 and TOO_LARGE_FOR_THE_RATE.search(text):
        return "overflow"
    if status == 402 and (_retry_after(error) is not None or "in_flight_budget" in text):
        return "busy"  # The credit is only held by calls in flight.
    if status == 402 or (status in (400, 403, 429) and NO_CREDIT.search(text)):
        return "credit"
    if status in (401, 403):
        return "key"
    if status == 404 or (status == 400 and NO_MODEL.search(text)):
        return "model"
    if status == 413 or (status != 429 and OVERFLOW.search(text)):
        return "overflow"
    if status in (429, 529):
        return "busy"
    # Before anything is sent, litellm may fail to translate the request, or to sign in.
    if not sent or (status in range(400, 500) and status not in (408, 409)):
        return "request"
    return "down"


def _causes(error: BaseException | None) -> set[str]:
    names: list[str] = []
    while error and len(names) < 20:
        names.append(type(error).__name__)
        error = error.__cause__ or error.__context__
    return set(names)


def _retry_after(error: Exception) -> float | None:
    headers = getattr(error, "litellm_response_headers", None)
    headers = headers or getattr(getattr(error, "response", None), "headers", None) or {}
    value = {name.lower(): value for name, value in dict(headers).items()}.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    if delay := RETRY_DELAY.search(str(error)):
        return float(delay[1])
    date = email.utils.parsedate_tz(value)
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
