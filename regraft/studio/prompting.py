"""Ask a model for text, or to fill in a form, with the prompts of prompts.yaml."""

import itertools
import json
import re
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from regraft.errors import RegraftError
from regraft.gateway.gateway import Gateway
from regraft.gateway.request import Refusal
from regraft.gateway.roles import META
from regraft.gateway.step import Step
from regraft.settings.schema import read_yaml

Form = TypeVar("Form", bound=BaseModel)
PROMPTS = read_yaml(Path(__file__).with_name("prompts.yaml"))
DEMONSTRATIONS = read_yaml(Path(__file__).with_name("demonstrations.yaml"))
ATTEMPTS = 3
SMALL_TEXT, SMALL_LIST = 280, 3  # characters and items, in a small model's reply
CUT_OFF = re.compile(rf'(?<=: )"((?:[^"\\]|\\.){{{SMALL_TEXT}}})"')  # a JSON string that long


class Prompter:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._calls = gateway, itertools.count()
        self.is_small = gateway.models[META].is_small

    async def fill_in(
        self,
        form: type[Form],
        prompt: str,
        text: str,
        persona: str = "",
        temperature: float = 0,
        **fields: Any,
    ) -> Form:
        """`prompt` is a name in prompts.yaml, and `fields` are its $names."""
        system = f"{persona}\n\n{Template(PROMPTS[prompt]).substitute(fields)}".strip()
        schema, shown = form.model_json_schema(), []
        if self.is_small:
            _bound(schema)
            shown = [(d["text"], json.dumps(d["reply"])) for d in DEMONSTRATIONS.get(prompt, [])]
        else:
            system += f"\nReply with JSON only, to this schema: {json.dumps(schema)}"
        shape = {"type": "json_schema", "json_schema": {"name": form.__name__, "schema": schema}}
        for attempt in range(ATTEMPTS):
            warmth = max(temperature, 0.4 * attempt)
            reply = await self.chat(system, text, shown, response_format=shape, temperature=warmth)
            if self.is_small:
                reply = CUT_OFF.sub(_to_last_sentence, reply)
            try:
                return form.model_validate_json(re.sub(r"^[^{]*|[^}]*$", "", reply))
            except ValidationError as error:
                fault = error.errors()[0]["msg"]
        raise RegraftError(
            f"The model gave no usable reply to the {prompt} step ({fault}). "
            "Try a stronger --model."
        )

    async def chat(
        self, system: str, text: str, shown: Sequence[tuple[str, str]] = (), **options: Any
    ) -> str:
        """`shown` are exchanges to imitate, each a text and its reply."""
        messages = [{"role": "system", "content": system}]
        for asked, said in shown:
            messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": said}]
        messages.append({"role": "user", "content": text})
        step = Step(self._gateway, "meta", 0, f"studio/{next(self._calls)}", tool_calls_left=0)
        try:
            reply = await step.complete({"model": step.model.name, "messages": messages, **options})
        except Refusal as refusal:
            raise RegraftError(f"The model refused a request: {refusal}") from None
        return str(reply["message"]["content"] or "")


def _to_last_sentence(text: re.Match[str]) -> str:
    whole = re.match(r".*[.!?](?= |$)", text[1])
    return f'"{whole[0]}"' if whole else text[0]


def _bound(schema: Any) -> None:
    """A small model rambles until its reply is cut off, unless the grammar ends each part."""
    if isinstance(schema, dict):
        if schema.get("type") == "string" and "enum" not in schema:
            schema.setdefault("maxLength", SMALL_TEXT)
        if schema.get("type") == "array":
            schema.setdefault("maxItems", max(SMALL_LIST, schema.get("minItems", 0)))
        for part in schema.values():
            _bound(part)
