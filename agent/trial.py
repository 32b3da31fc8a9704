"""Try the edited task agent on training rows, beside its parent."""

import argparse
import os
from collections.abc import Sequence

from agent.llm import LLMError, post

AVAILABLE = "REGRAFT_TRIAL_KEY" in os.environ
PICKS = ["fresh", "failing", "again"]


def try_agent(rows: int = 20, pick: str = "fresh", ids: Sequence[str] = ()) -> str:
    """The runner takes the files as they are now, and runs them as an evaluation would."""
    if not AVAILABLE:
        return "Error: there are no training rows that the agent can be tried on."
    try:
        asked = {"rows": rows, "pick": pick, "ids": ids}
        return str(post("try", asked, key="REGRAFT_TRIAL_KEY")["report"])
    except LLMError as error:
        return f"Error: {error}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20)
    parser.add_argument("--pick", choices=PICKS, default="fresh")
    parser.add_argument("ids", nargs="*")
    print(try_agent(**vars(parser.parse_args())))
