"""How much a user's file may hold, once it is unpacked and all that it shares is written out.

Compression, Parquet's dictionaries and YAML's aliases let a few kilobytes stand for gigabytes.
What a file may hold therefore grows with its size on disk, up to a ceiling.
"""

from typing import NamedTuple

from regraft.errors import InputError

MB = 2**20
DEEPEST = 100  # levels of lists and objects inside one another
SAVE_A_SAMPLE = "Save a random sample of it: a run uses a few thousand rows at most."


class Amount(NamedTuple):
    size: int = 0  # in bytes or characters
    rows: int = 0
    values: int = 0  # cells, and the items inside them


FOR_EACH_MB = Amount(size=128 * MB, rows=2**20, values=5_000_000)
CEILING = Amount(size=512 * MB, rows=5_000_000, values=50_000_000)


class Allowance:
    """The limits of one file. A reader checks them before it builds what they count."""

    def __init__(
        self, source: object, on_disk: int, fix: str = SAVE_A_SAMPLE, at_least: int = MB
    ) -> None:
        """A file counts as having `at_least` bytes, however small it is."""
        self.source, self.fix = source, fix
        self.megabytes = max(on_disk, at_least) / MB
        pairs = zip(FOR_EACH_MB, CEILING, strict=True)
        self.most = Amount(*(min(int(each * self.megabytes), top) for each, top in pairs))

    def check(self, size: int = 0, rows: int = 0, values: int = 0) -> None:
        """Refuse the file if it holds this much."""
        most = self.most
        if size > most.size:
            excess = f"{most.size // MB:,} MB"
        elif rows > most.rows:
            excess = f"{most.rows:,} rows"
        elif values > most.values:
            excess = f"{most.values:,} values"
        else:
            return
        raise InputError(
            f"{self.source} unpacks to over {excess}, the limit for a file of its size. {self.fix}"
        )


def nested_too_deeply(place: object) -> InputError:
    return InputError(f"{place}: lists or objects are nested over {DEEPEST} deep. Flatten them.")
