"""Run the task agent once: `python -m regraft_guest.trial INPUTS ANSWER`.

The meta agents in runs of format 1 try their edits with this. INPUTS is a JSON file, and the
prediction is written to the file ANSWER.
"""

import json
import os
import sys
from pathlib import Path

from .entries import task
from .relay import credentials

if __name__ == "__main__":
    inputs, answer = map(Path, sys.argv[1:])
    sys.argv[1:] = []
    prefix = "REGRAFT_TRIAL_"
    os.environ.update(
        {k.replace("TRIAL_", ""): v for k, v in os.environ.items() if k.startswith(prefix)}
    )
    os.environ.update(credentials(os.environ["REGRAFT_KEY"]))
    sys.path.insert(0, os.getcwd())
    answer.write_text(task(json.loads(inputs.read_bytes())), errors="replace")
