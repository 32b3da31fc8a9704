"""`--sandbox none`: no isolation, for a machine that is itself thrown away.

Limits and the gateway still work, and no key is passed on. But agent code can read and change
whatever the user can, held-out answers included, and reach the network.
"""

import os
from collections.abc import Callable
from dataclasses import replace

from regraft.files.tree import File, write_tree
from regraft.guest.file_list import LINK
from regraft.sandbox import environment, gpu, process
from regraft.sandbox.base import Channel, Sandbox, Spec, Unavailable


class Unconfined(Sandbox):
    name, isolates = "none", False

    def __init__(self, requirements: tuple[str, ...] = ()) -> None:
        self.requirements = requirements

    def prepare(self, say: Callable[[str], None]) -> None:
        say("No sandbox: agent code can reach your files, the network and the held-out answers.")
        self.bin = environment.virtual_environment(self.requirements, say) / "bin"

    async def start(self, spec: Spec) -> Channel:
        if spec.folders:
            raise Unavailable(f"These tasks need {spec.folders[0]}, which takes a real sandbox.")
        for source, target, _ in spec.binds:
            if source and os.path.realpath(target.removeprefix("/outside")) != source:
                raise Unavailable(f"To mount {source} at another place takes a real sandbox.")
        stage = process.make_stage(spec.owner)
        try:
            for name in ("workspace", "given", "tmp"):
                (stage / name).mkdir()
            links = {m.place: File(os.fsencode(m.source), LINK) for m in spec.mounts}
            write_tree(dict(spec.files()) | links, stage)
        except BaseException:
            process.remove_stage(stage)
            raise
        channel = await self.start_guest(spec, clean_up=lambda: process.remove_stage(stage))
        return replace(channel, root=str(stage))

    async def start_guest(self, spec: Spec, clean_up: Callable[[], None]) -> Channel:
        variables = environment.variables(str(self.bin))
        return await process.spawn(
            [str(self.bin / "python"), *environment.GUEST_ARGUMENTS],
            gpu.with_variables(variables) if spec.gpu else variables,
            clean_up,
        )

    def sweep(self, owner: str) -> None:
        process.sweep_stages(owner)

    def installed(self) -> tuple[str, ...]:
        return self.requirements

    def fingerprint(self) -> str:
        return f"{self.name} {self.bin.parent.name}"

    def enforcement(self) -> dict[str, str]:
        return {
            "network": "open",
            "memory": "rlimit and watchdog",
            "processes": "watchdog",
            "disk": "rlimit and watchdog, in the job's own folders only",
        }
