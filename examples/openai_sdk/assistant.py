"""An agent on the openai package, which streams its answer from the Responses API."""

from openai import OpenAI

INSTRUCTIONS = "Solve the task. Reply with the answer only."


def answer(task: str) -> str:
    with OpenAI().responses.stream(
        model="gpt-6-luna", instructions=INSTRUCTIONS, input=task
    ) as stream:
        return stream.get_final_response().output_text
