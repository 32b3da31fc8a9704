"""Ask a model for text, or to fill in a form, with the prompts of prompts.yaml."""

import itertools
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
from regraft.progress.text import one_line
from regraft.records import Json
from regraft.settings.schema import read_yaml
from regraft.studio.handouts import require_room
from regraft.studio.small_models import Guidance, SmallModelGuidance

Form = TypeVar("Form", bound=BaseModel)
PROMPTS = read_yaml(Path(__file__).with_name("prompts.yaml"))
ATTEMPTS = 3


class Prompter:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._calls = gateway, itertools.count()
        self.guidance = SmallModelGuidance() if gateway.models[META].is_small else Guidance()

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
        for attempt in range(ATTEMPTS):
            warmth = max(temperature, 0.4 * attempt)
            reply = await self._ask_for(form, prompt, text, persona, warmth, fields)
            try:
                return form.model_validate_json(re.sub(r"^[^{]*|[^}]*$", "", reply))
            except ValidationError as error:
                fault = error.errors()[0]["msg"]
        raise RegraftError(
            f"The model gave no usable reply to the {prompt} step ({fault}). "
            "Try a stronger --model."
        )

    async def verdict(self, form: type[Form], prompt: str, text: str, persona: str) -> Form:
        """Like `fill_in`, but the whole of the first reply must be the form.

        Words around it may hold an objection, and asking again could turn one into a consent.
        """
        reply = (await self._ask_for(form, prompt, text, persona, 0, {})).strip()
        try:
            return form.model_validate_json(re.sub(r"\A```(json)?|```\Z", "", reply))
        except ValidationError:
            raise RegraftError(
                f"Not applied: the reply to the {prompt} step is no clear approval. "
                f"It was: {one_line(reply, 300) or 'empty'}\nTry a stronger --model."
            ) from None

    async def _ask_for(
        self, form: type[Form], prompt: str, text: str, persona: str, warmth: float, fields: Json
    ) -> str:
        system = f"{persona}\n\n{Template(PROMPTS[prompt]).substitute(fields)}".strip()
        schema = form.model_json_schema()
        explanation, shown = self.guidance.explain_form(prompt, schema)
        shape = {"type": "json_schema", "json_schema": {"name": form.__name__, "schema": schema}}
        options: Json = {"response_format": shape, "temperature": warmth}
        return self.guidance.tidy_reply(
            await self.chat(system + explanation, text, shown, **options)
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
        require_room(step.model, len(system) + len(text), "The text")
        try:
            reply = await step.complete({"model": step.model.name, "messages": messages, **options})
        except Refusal as refusal:
            raise RegraftError(f"The model refused a request: {refusal}") from None
        return str(reply["message"]["content"] or "")
