"""A whole agent in one file: it reads a task on stdin, and prints its answer."""

import json
import os
import sys
import urllib.request

SYSTEM_PROMPT = "Solve the task. Reply with the answer only."


def answer(task: str) -> str:
    messages = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": task}]
    body = {"model": os.environ.get("REGRAFT_MODEL", "gpt-6-luna"), "messages": messages}
    request = urllib.request.Request(
        os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions",
        json.dumps(body).encode(),
        {
            "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}",
            "Content-Type": "application/json",
        },
    )
    with urllib.request.urlopen(request) as response:
        return str(json.load(response)["choices"][0]["message"]["content"])


if __name__ == "__main__":
    print(answer(sys.stdin.read()))
