"""Set up the user's coding tool, with all that it must not see."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from platformdirs import user_data_path

import regraft
from regraft.editors.confinement import Confinement
from regraft.editors.programs import Program
from regraft.editors.tool import CodingTool
from regraft.errors import InputError
from regraft.files.atomic import cache_dir
from regraft.files.outside import is_a_run
from regraft.sandbox import SANDBOXES
from regraft.settings.spec import RunOptions
from regraft.workspace.checkout import Checkout

MOST_NEIGHBOURS = 2000  # entries of a folder that are looked at for other runs


def drafts_folder() -> Path:
    return user_data_path("regraft") / "benchmarks"


def coding_tool(
    options: RunOptions,
    owner: str,
    repository: Path | None,
    private: Sequence[Path],
    mounts: Iterable[Path],
    say: Callable[[str], None],
) -> CodingTool:
    """`private` are the run and its data. Raises InputError."""
    program = Program.of(options)
    assert program
    program.require_installed()
    isolates = options.sandbox not in SANDBOXES or SANDBOXES[options.sandbox].isolates
    if not (isolates and Confinement.works()):
        return CodingTool(program, None, owner, say)
    hidden = [*private, *_parts_of(repository)]
    hidden += [above for path in private for above in path.resolve().parents if is_a_run(above)]
    hidden += _runs_in({Path.cwd(), Path("outputs"), *(path.resolve().parent for path in hidden)})
    # The built-in tasks are made by regraft's own code, and downloaded ones are in its cache.
    hidden += [Path(regraft.__file__).parent, cache_dir(""), drafts_folder()]
    carried = (options.from_ or "").rpartition(":")[0]
    hidden += map(Path, filter(None, [options.benchmark, carried]))
    hidden = [path for path in hidden if path.resolve() != Path("/")]
    return CodingTool(program, Confinement(hidden, list(mounts)), owner, say)


def _parts_of(repository: Path | None) -> Iterator[Path]:
    """Git's objects hold the `hidden` files too. Some people keep their whole home in git."""
    if repository:
        yield repository
        with contextlib.suppress(InputError):
            checkout = Checkout(repository)
            yield checkout.common_dir
            tops = {checkout.top, checkout.common_dir.parent}
            yield from (top for top in tops if not Path.home().is_relative_to(top))


def _runs_in(folders: Iterable[Path]) -> Iterator[Path]:
    """An earlier run holds the same held-out data."""
    for folder in folders:
        with contextlib.suppress(OSError):
            for name in os.listdir(folder)[:MOST_NEIGHBOURS]:
                with contextlib.suppress(OSError):
                    if is_a_run(folder / name):
                        yield folder / name
