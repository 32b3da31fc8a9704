"""Isolation for agent code, and the choice among the back ends that provide it."""

from collections.abc import Callable
from functools import cache

from regraft.errors import InputError
from regraft.plugins import Registry, subclass_of
from regraft.sandbox.base import Channel, Sandbox, Spec, Unavailable
from regraft.sandbox.images import Dockerfile

AUTOMATIC = ("bubblewrap", "docker")
SANDBOXES: Registry[type[Sandbox]] = Registry("sandboxes", subclass_of(Sandbox))


def choose_sandbox(
    name: str,
    say: Callable[[str], None],
    docker_image: str | Dockerfile | None = None,
    requirements: tuple[str, ...] = (),
) -> Sandbox:
    """Return the named back end, or for "auto" the first that works, ready to start sandboxes."""
    if name != "auto" and name not in SANDBOXES:
        raise InputError(f"Unknown sandbox {name!r}. --sandbox takes auto, {', '.join(SANDBOXES)}.")
    problems = []
    for each in AUTOMATIC if name == "auto" else [name]:
        sandbox = SANDBOXES[each].create(requirements, docker_image)
        try:
            sandbox.prepare(say)
            return sandbox
        except Unavailable as problem:
            problems.append(str(problem))
    advice = "On a throw-away VM only, `--sandbox none` runs without one."
    raise Unavailable("\n".join(["Agent code needs a sandbox.", *problems, advice]))


class OnDemand(Sandbox):
    """A back end that is looked for only if some code has to run."""

    name = "on demand"

    def __init__(self, find: Callable[[], Sandbox]) -> None:
        self._find = cache(find)

    def prepare(self, say: Callable[[str], None]) -> None:
        self._find()

    async def start(self, spec: Spec) -> Channel:
        return await self._find().start(spec)

    def sweep(self, owner: str) -> None:
        self._find().sweep(owner)

    def release(self) -> None:
        if self._find.cache_info().currsize:
            self._find().release()

    def machines(self) -> int:
        return self._find().machines()

    def installed(self) -> tuple[str, ...]:
        return self._find().installed()

    def fingerprint(self) -> str:
        return self._find().fingerprint()

    def enforcement(self) -> dict[str, str]:
        return self._find().enforcement()
