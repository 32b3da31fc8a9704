"""The specialists in code that come with regraft."""

import ast
import asyncio
import re

from regraft.studio.coded import BaseSpecialist, Context
from regraft.studio.handouts import quoted, text_in

CHUNK = 12_000  # characters, which fit the smallest context
ATTEMPTS = 3


class Calculator(BaseSpecialist):
    name, capabilities = "calculator", ("calculation",)
    description = "Has a model write the expression, and a calculator work it out."
    instructions = (
        "Reply with one arithmetic expression that answers the request, and nothing else. Do not "
        "work it out. You may use numbers, + - * / **, sqrt, log, round, mean, and "
        "loan_payment(amount, yearly_rate, months), with a rate of 4.5% as 0.045."
    )

    async def execute(self, request: str, context: Context) -> str:
        expression, faults = request, ""
        for attempt in range(ATTEMPTS + 1):
            if attempt:
                text = _all_that_was_given(request, context) + faults
                reply = await context.ask_model(self.instructions, text)
                expression = _code_in(reply).partition("\n")[0].strip("`$ ")
            if not (result := await context.use_tool("calc", expression)).startswith("Error"):
                return f"{expression} = {result}"
            if attempt:
                faults += f"\n{expression} gave: {result}"
        raise ValueError(result.removeprefix("Error: "))


class Profiler(BaseSpecialist):
    name, capabilities = "profiler", ("data-profiling",)
    description = "Reports the columns, gaps and ranges of CSV files. Calls no model."

    async def execute(self, request: str, context: Context) -> str:
        if not context.files:
            raise ValueError("there is no table to profile. Hand it one with --file")
        profiles = {path: await context.use_tool("csv_profile", path) for path in context.files}
        if failed := [text for text in profiles.values() if text.startswith("Error")]:
            raise ValueError(failed[0].removeprefix("Error: "))
        return "\n\n".join(f"{path}\n{profile}" for path, profile in profiles.items())


class Summariser(BaseSpecialist):
    name, capabilities = "summariser", ("summarisation",)
    description = "Summarises text of any length, in pieces if it must, with its action items."
    instructions = (
        "Summarise the text in a few sentences, as the request asks. If it holds action items, "
        "list each with its owner and its date. Add nothing that it does not say."
    )

    async def execute(self, request: str, context: Context) -> str:
        files = [text_in(path, data) for path, data in context.files.items()]
        text = "\n\n".join([context.earlier, *files]).strip()
        while len(text) > CHUNK:
            pieces = [text[start : start + CHUNK] for start in range(0, len(text), CHUNK)]
            summaries = await asyncio.gather(
                *(context.ask_model(self.instructions, p) for p in pieces)
            )
            if len(shorter := "\n\n".join(summaries)) >= len(text):
                raise ValueError("the model's summaries are no shorter than the text")
            text = shorter
        return await context.ask_model(self.instructions, f"{text}\n\nRequest: {request}".strip())


class Coder(BaseSpecialist):
    name, capabilities = "coder", ("coding",)
    description = "Writes and explains code. Python is checked for syntax, and never run."
    instructions = (
        "You are a careful programmer. Give complete code in a fenced block, "
        "and explain it briefly."
    )

    async def execute(self, request: str, context: Context) -> str:
        text = _all_that_was_given(request, context)
        for _ in range(ATTEMPTS):
            reply = await context.ask_model(self.instructions, text)
            try:
                for code in re.findall(r"```py(?:thon)?\n(.*?)```", reply, re.S):
                    ast.parse(code)
                return reply
            except SyntaxError as error:
                text += f"\n\nYour last code had a syntax error: {error.msg}, in {error.text!r}."
        raise ValueError("the model's Python kept having syntax errors")


def _all_that_was_given(request: str, context: Context) -> str:
    files = [quoted(path, data) for path, data in context.files.items()]
    return "\n\n".join([context.earlier, *files, request]).strip()


def _code_in(reply: str) -> str:
    fenced = re.search(r"```\w*\n(.*?)```", reply, re.S)
    return (fenced[1] if fenced else reply).strip()
