"""What becomes of the files that an attempt's commands write: a few are kept, and a cache lasts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from regraft.evaluation.setup import Setup
from regraft.files.tree import Tree
from regraft.progress.figures import some_of
from regraft.records.artifacts import MOST_KEPT_MB
from regraft.workspace.patterns import matches

CACHE, LARGEST_CACHE_MB = ".cache/compiled", 256
COMPILERS = {
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "JAX_COMPILATION_CACHE_DIR": "jax",
    "CUDA_CACHE_PATH": "cuda",
    "CCACHE_DIR": "ccache",
}
BY_PRODUCTS = ("**/.*", "**/*.egg-info", "**/node_modules", "**/*.o", "*.lock", "target", "build")


@dataclass
class Outputs:
    """It belongs to one attempt."""

    keep: Sequence[str]  # patterns
    store: Callable[[float, Tree], None] | None  # takes the attempt's number, and its files
    setup: Setup | None  # holds the compilers' cache, unless compiling is part of what is measured
    is_trusted: bool  # whether the code is generation 0's
    is_the_first: bool  # of the run, and so the one to tell the user about
    say_once: Callable[[object, str], None]

    @property
    def fills_the_cache(self) -> bool:
        """Only generation 0 does. A child could leave its answers there for its next attempt."""
        return bool(self.setup and self.is_trusted and not self.setup.compiled())

    @property
    def needs_a_look(self) -> bool:
        return self.is_the_first or self.fills_the_cache or bool(self.keep and self.store)

    def variables(self, workspace: str) -> dict[str, str]:
        places = {name: f"{workspace}/{CACHE}/{folder}" for name, folder in COMPILERS.items()}
        return places if self.setup else {}

    def point_out(self, written: Sequence[str]) -> None:
        lost = [path for path in written if not matches(path, [*self.keep, *BY_PRODUCTS])]
        if self.is_the_first and lost and not self.keep:
            self.say_once(
                "not kept",
                f"The commands write {some_of(lost)}, which no attempt keeps. To have the best "
                f"attempt's, add: --keep {lost[0]}",
            )
        absent = [each for each in self.keep if not any(matches(p, [each]) for p in written)]
        if self.is_the_first and absent:
            self.say_once("absent", f"Warning: generation 0 writes no {some_of(absent)} to keep.")

    def point_out_the_size(self, megabytes: float) -> None:
        self.say_once(
            "too large",
            f"Warning: an attempt's files to keep come to {megabytes:,.0f} MB, and the limit is "
            f"{MOST_KEPT_MB} MB. Those of such an attempt are not kept.",
        )
