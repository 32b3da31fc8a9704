"""The policy that `--select` names, including the one that the agents write themselves."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from regraft.errors import InputError
from regraft.files.tree import Tree
from regraft.progress import Progress
from regraft.sandbox.pool import SandboxLauncher
from regraft.sandbox.session import Job
from regraft.search.policies import POLICIES, History, ParentPolicy
from regraft.workspace.project import meta_folder

EVOLVED = "agent"
PLACES = ("select_next_parent.py", "agent/select_next_parent.py")
TIMEOUT = 30  # seconds


@dataclass
class EvolvedPolicy:
    """The best generation's select_next_parent.py, in a sandbox, on aggregate scores."""

    launcher: SandboxLauncher
    progress: Progress
    tree_of: Callable[[int], Tree]

    async def choose(self, history: History, rng: random.Random) -> int:
        best = await POLICIES["best"].choose(history, rng)
        tree = self.tree_of(best)
        home = meta_folder(tree)
        place = next((p for p in PLACES if f"{home}/{p}"[1:] in tree), PLACES[-1])
        candidates = [
            {"id": n.id, "parent": n.parent, "status": n.status, "score": n.score}
            | {"children": history.children[n.id]}
            for n in history.candidates
        ]
        module = place.removesuffix(".py").replace("/", ".")
        call = {"module": module, "function": "select_next_parent", "arguments": [candidates]}
        seed = rng.getrandbits(31)
        outcome = await self.launcher.run_alone(
            tree, lambda: Job("call", call, TIMEOUT, seed, f"/workspace{home}")
        )
        if type(outcome.value) is int and any(n.id == outcome.value for n in history.candidates):
            return outcome.value
        fault = outcome.error or "it returned no candidate's id"
        self.progress.say(f"Generation {best}'s {place} failed ({fault}). Using the best.")
        return best


def check_policy(name: str) -> None:
    if name != EVOLVED and not POLICIES.get(name):
        raise InputError(
            f"Unknown policy {name!r}. --select takes {', '.join(POLICIES)} or {EVOLVED}. "
            "If it is a plugin, install its package."
        )


def policy_for(
    name: str, launcher: SandboxLauncher, progress: Progress, tree_of: Callable[[int], Tree]
) -> ParentPolicy:
    check_policy(name)
    return POLICIES.get(name) or EvolvedPolicy(launcher, progress, tree_of)
