"""Try the task agent on training rows: `python -m agent.trial [--rows N] [ID ...]`."""

import argparse
import os
import sys
import tempfile
import traceback

from agent import domain
from agent.llm import LLMError, post
from agent.tools import clip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5)
    parser.add_argument("ids", nargs="*")
    args = parser.parse_args()
    rows = domain.training_rows()
    rows = [row for row in rows if row["id"] in args.ids] if args.ids else rows[: args.rows]
    if not rows or "REGRAFT_TRIAL_KEY" not in os.environ:
        sys.exit("There are no such training rows to try the agent on.")
    if os.environ["OPENAI_API_KEY"] != os.environ["REGRAFT_TRIAL_KEY"]:
        # Start again with the task agent's model and settings, on the allowance for trials.
        prefix = "REGRAFT_TRIAL_"
        own = {k.replace("TRIAL_", ""): v for k, v in os.environ.items() if k.startswith(prefix)}
        environment = {**os.environ, **own, "OPENAI_API_KEY": os.environ["REGRAFT_TRIAL_KEY"]}
        os.execve(sys.executable, sys.orig_argv, environment)
    scores = [_try(row) for row in rows]
    print(f"Mean score: {sum(scores) / len(scores):.2f} on {len(scores)} rows")


def _try(row: dict[str, str]) -> float:
    from task_agent import TaskAgent

    try:
        with tempfile.NamedTemporaryFile() as log:
            agent = TaskAgent(model=os.environ["REGRAFT_MODEL"], chat_history_file=log.name)
            prediction, _ = agent.forward({k: v for k, v in row.items() if k != "target"})
        score: float = post("score", {"id": row["id"], "prediction": str(prediction)})["score"]
    except LLMError as error:
        sys.exit(f"{row['id']}: {error}")
    except Exception:
        print(f"{row['id']} crashed:\n{traceback.format_exc(-3)}")
        return 0.0
    answer, target = clip(str(prediction), 200), clip(row["target"], 200)
    print(f"{row['id']} scored {score:g}: answered {answer!r}, expected {target!r}")
    return score


if __name__ == "__main__":
    main()
