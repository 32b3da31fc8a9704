"""Make one self-edit, in a sandbox. See `python run_meta_agent.py --help`."""

import sys

if __name__ == "__main__":
    here = sys.path.pop(0)
    sys.path.append(here)
    import regraft  # noqa: F401  (the installed one, else this checkout's)

    # Other modules in this folder may be an agent's work, which the runner must never import.
    sys.path[:] = [folder for folder in sys.path if folder != here]
    from regraft.cli.scripts import run_meta_agent

    run_meta_agent()
