"""Why a reply ended, by the provider's own word. litellm calls any that it does not know "stop"."""

import re

from regraft.records import Json

# The words for a reply that the model ended. With any other, it is not known to be whole.
FINISHED = re.compile(
    r"(stop|end|eos|eot|eog)([_ -]?(of[_ -])?(sequence|token|turn|text|word|string)s?)?|"
    r"(tool|function)[_ -]?(calls?|use)|completed?|finish(ed)?|stopped|done|normal|success|"
    r"null|none|",
    re.I,
)
# Gemini stopped short of max_tokens, and litellm takes that for a reply that reached it.
INTERRUPTED = "CONTINUATION"


class Aborted(Exception):
    """The provider gave up on a reply partway, so no part of it may be used."""


def finish_reason(choice: Json, received: Json) -> str:
    """Return the reason in OpenAI's words, for one of litellm's choices. Raises Aborted."""
    from litellm.litellm_core_utils.core_helpers import map_finish_reason

    given: str = choice["finish_reason"]
    own = _providers_word(choice, received)
    # litellm says "tool_calls" of any reply that has one, however the reply ended.
    early = [
        r for r in (map_finish_reason(own or given), given) if r in ("length", "content_filter")
    ]
    if own == INTERRUPTED or not (early or FINISHED.fullmatch(own)):
        raise Aborted(f"The provider broke off its reply, with the reason {own[:80]!r}.")
    return early[0] if early else given


def _providers_word(choice: Json, received: Json) -> str:
    words = [
        received.get("stop_reason"),  # Anthropic
        received.get("stopReason"),  # Bedrock
        received.get("status") if "output" in received else None,  # OpenAI's Responses
        choice.get("provider_specific_fields", {}).get("native_finish_reason"),
    ]
    return next((word for word in words if word and isinstance(word, str)), "")
