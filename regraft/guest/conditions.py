"""The conditions that every job in one sandbox runs under."""

from dataclasses import dataclass

SCRATCH_PREFIX = "job-"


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

    def scratch_for(self, name: str) -> str:
        return self.tmp if self.private_tmp else f"{self.tmp}/{SCRATCH_PREFIX}{name}"
