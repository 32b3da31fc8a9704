"""The conditions that every job in one sandbox runs under."""

import os
from dataclasses import dataclass

SCRATCH_PREFIX = "job-"
SPARE_ADDRESSES, SPARE_FOR_EACH_CORE = 4 << 30, 128 << 20  # bytes


@dataclass(frozen=True)
class JobConditions:
    """Sizes are in bytes."""

    workspace: str
    given: str
    tmp: str
    isolated: bool
    private_tmp: bool
    memory: int
    disk: int
    output: int
    processes: int
    hard_processes: int | None  # what the kernel holds a job to
    total_processes: int  # for all jobs together
    kept_output: int
    has_gpu: bool

    @property
    def addresses(self) -> int | None:
        """Return how much a process may set aside. The watchdog limits the memory in use.

        Libraries set aside far more than they use: OpenBLAS some for each core, and CUDA without
        bound.
        """
        spare = max(SPARE_ADDRESSES, (os.cpu_count() or 1) * SPARE_FOR_EACH_CORE)
        return None if self.has_gpu else self.memory + spare

    def scratch_for(self, name: str) -> str:
        return self.tmp if self.private_tmp else f"{self.tmp}/{SCRATCH_PREFIX}{name}"
