"""What every Python in a sandbox does as it starts. This must stay quick to import."""

import atexit
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

CLOSED_PIPE = 141  # what a shell reports of a program whose reader has gone
WATCHED_FILES = "REGRAFT_WATCHED_FILES"


def install() -> None:
    if OwnPackages not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), OwnPackages)
        atexit.register(_exit_as_others_do_on_a_closed_pipe)
        if watched := os.environ.get(WATCHED_FILES):
            from .repeated_calls import CallLog

            workspace = os.environ["REGRAFT_WORKSPACE"]
            CallLog([os.path.join(workspace, path) for path in watched.split(":")]).install()


class OwnPackages:
    """Import the project's packages from the workspace, as an editable install would.

    A requirement, or one of its own, may have the same name. No edit would be run if that won.
    """

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        workspace = os.environ.get("REGRAFT_WORKSPACE")
        if not workspace or path is not None or name in sys.stdlib_module_names:
            return None
        own = (each.rpartition("/") for each in os.getenv("REGRAFT_OWN_PACKAGES", "").split(":"))
        if not (homes := [os.path.join(workspace, home) for home, _, top in own if top == name]):
            return None
        usual = getattr(PathFinder.find_spec(name), "origin", None) or ""
        if usual.startswith((workspace, sys.path[0] or workspace)) and "-packages/" not in usual:
            return None  # It is beside the script, or on the project's PYTHONPATH.
        if not (found := PathFinder.find_spec(name, homes)):
            raise ModuleNotFoundError(f"No module named {name!r} in the workspace", name=name)
        return found


def _exit_as_others_do_on_a_closed_pipe() -> None:
    """Python raises an error where other programs die of SIGPIPE."""
    if isinstance(getattr(sys, "last_value", None), BrokenPipeError):
        import select

        output = select.poll()
        output.register(1, select.POLLERR)
        if output.poll(0):
            os._exit(CLOSED_PIPE)
