"""Count what is in a text, which models do badly."""

import re
from collections import Counter
from typing import Any


def tool_info() -> dict[str, Any]:
    return {
        "name": "text_stats",
        "description": "Count a text's characters, words, sentences and commonest words.",
        "input_schema": {
            "type": "object",
            "properties": {"text": {"type": "string"}},
            "required": ["text"],
        },
    }


def tool_function(text: str) -> str:
    words = re.findall(r"\w+(?:['’.]\w+)*", text.lower())
    sentences = [part for part in re.split(r"[.!?]+(?:\s|$)", text) if part.strip()]
    common = ", ".join(f"{word} ({count})" for word, count in Counter(words).most_common(8))
    return (
        f"Characters: {len(text)}. Words: {len(words)}. Sentences: {len(sentences)}. "
        f"Lines: {len(text.splitlines())}. Commonest: {common}."
    )
