"""A seed is luck. Find the fixed ones in a repository, and give each attempt others.

Seeds go by their values. Two that were equal stay equal, and two that differed still differ, so
data that one seed makes for training and another for validation stays apart.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from regraft.execution.seeds import derive_seed
from regraft.files.tree import File, Tree
from regraft.guest.file_list import LINK
from regraft.workspace.project import users_own_files

OWN_VARIABLE = "REGRAFT_SEED"
LARGEST_FILE = 1 << 20  # bytes
LARGEST_SEED = 1 << 30  # This leaves room for the offsets that scripts add.
SCRIPT = re.compile(r"\.(py|ipynb|[cm]?[jt]s|rb|R|jl|lua|sh)$")
COMPILED = re.compile(r"\.(c|cc|cpp|cu|h|hpp|rs|go|java|kt|cs)$")
SETTINGS = re.compile(r"\.(ya?ml|toml|json|ini|cfg|gin)$")
# A file with none of these has no seed. They are much quicker to seek than the patterns.
SIGNS = (b"seed", b"Seed", b"SEED", b"rand", b"Rand", b"RAND", b"rng", b"RNG", b"19937")
INSTALLED = re.compile(r"(^|/)(node_modules|site-packages)/")

SEEDS_ALL = r"(?:\w*seed(?:_all|_everything)?|srand(?:om|48)?)"  # as in random.seed and manual_seed
GENERATOR = (
    r"(?:Random|RandomState|default_rng|SeedSequence|PCG64|MT19937|PRNGKey|random\.key"
    r"|seed_from_u64|NewSource|seedrandom|\w*rng|mt19937(?:_64)?(?: \w+)?)"
)
CALL = rf"\b(?:{SEEDS_ALL}|{GENERATOR})\s?\(\s*"
NAME = r"\b(?:\w*_)?(?i:seed|random_state)|[a-z]Seed"
IS_SET_TO = r"""["']?(?:\s*:\s*\w+)?\s*(?::=|=|:|<-)\s*"""
NUMBER = r"(?P<n>0[xX][0-9a-fA-F]{1,16}|\d[\d_]{0,24})(?![\w.])"
BEFORE_A_SEED = (
    CALL,
    rf"(?:{NAME}){IS_SET_TO}",
    r"--[\w-]*seed[= ]",
    r"""--[\w-]*seed["'][^()]{0,120}?\bdefault\s*=\s*""",
    r"""["']\w*(?i:seed)["']\s*,\s*["']?""",  # as in os.environ.get("SEED", "1")
)
A_LIST = re.compile(
    rf"(?:\b(?:\w*_)?(?i:seeds){IS_SET_TO}|\bfor (?:\w*_)?seed in )[\[(]([\d\s,]{{1,400}})[\])]"
)
TAKES_A_SEED = re.compile(r"\bdef (\w+)\((?:self, )?((?:[^(),]+,\s*){0,8}?)(?:\w*_)?seed\b")
GIVEN_BY_NAME = re.compile(rf"{CALL}([A-Za-z_]\w*)\s*[)+]")
SEEDING = re.compile(rf"{CALL}[^\s)]|\bset_?state\(")
SEEDS_THE_PROCESS = re.compile(rf"\b{SEEDS_ALL}\s?\(")
USES_CHANCE = re.compile(r"rand|rng|torch|sklearn|jax|seed\(|--seed", re.I)
ABOUT_A_SEED = re.compile(rf"{CALL}|(?:{NAME})(?i:s?)\b")

Span = tuple[int, int, int]  # where a literal starts and ends, and its value


class LiteralSeeds:
    """Those of one tree, and of the commands that are run in it."""

    def __init__(self, tree: Tree, lines: Sequence[str], *, is_compiled_once: bool) -> None:
        """What a build has compiled before an attempt begins cannot be given other seeds."""
        kinds = (SCRIPT, SETTINGS) if is_compiled_once else (SCRIPT, SETTINGS, COMPILED)
        self.tree, self.lines = tree, lines
        self._texts = {
            path: file.data.decode("latin-1")  # It gives the same bytes back.
            for path, file in sorted(users_own_files(tree).items())
            if file.mode != LINK and len(file.data) < LARGEST_FILE
            if any(kind.search(path) for kind in kinds) and not INSTALLED.search(path)
            if any(sign in file.data for sign in SIGNS)
        }
        self._spans = {
            path: spans
            for path, text in self._texts.items()
            if (spans := _spans_in(text, is_code=not SETTINGS.search(path)))
        }

    @property
    def reads_our_seed(self) -> bool:
        return any(OWN_VARIABLE in text for text in (*self.lines, *self._texts.values()))

    def values(self, paths: Iterable[str] | None = None) -> set[int]:
        """Return those in these files, or else in all the files and commands."""
        if paths is None:
            return set(self._in_order())
        return {value for path in paths for *_, value in self._spans.get(path, ())}

    def governs_the_child(self, path: str) -> bool:
        """A setting does, or a seed for the whole process. Any other only makes its inputs."""
        return bool(SETTINGS.search(path) or SEEDS_THE_PROCESS.search(self._texts.get(path, "")))

    def places(self, kept: Collection[int] = ()) -> list[str]:
        """Name the files and commands in which some seed is not one of those that are `kept`."""
        found = {**self._spans, **{f"`{line}`": _spans_in(line) for line in self.lines}}
        return [name for name, spans in found.items() if any(s[2] not in kept for s in spans)]

    def varied(self, attempt_seed: int, kept: Collection[int]) -> tuple[Tree, list[str]]:
        """A new seed depends on the old one's place and not on its value, which is thus no gain."""
        order = [value for value in self._in_order() if value not in kept]
        new = {old: 1 + derive_seed(attempt_seed, n) % LARGEST_SEED for n, old in enumerate(order)}
        changed = {
            path: File(_with(self._texts[path], spans, new).encode("latin-1"), self.tree[path].mode)
            for path, spans in self._spans.items()
        }
        return self.tree | changed, [_with(line, _spans_in(line), new) for line in self.lines]

    def _in_order(self) -> list[int]:
        """The files that the commands name come first, so that no other shifts their places."""
        paths = sorted(self._spans, key=lambda path: not any(path in line for line in self.lines))
        found = [*map(_spans_in, self.lines), *map(self._spans.__getitem__, paths)]
        return list(dict.fromkeys(value for spans in found for *_, value in spans))


def seeds_in(text: str) -> list[int]:
    return [value for *_, value in _spans_in(text)]


def without_seeds(text: str) -> list[str]:
    """Return its lines with no seed's value, whether or not an attempt could vary that."""
    text = _with(text, _spans_in(text), dict.fromkeys(seeds_in(text), 0))
    lines = [line.partition(" #")[0].rstrip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.lstrip().startswith(("# ", "// "))]
    return [re.sub(rf"({CALL})[\d\s+*]*(['\"].*?['\"])?", r"\1", line) for line in lines]


def has_a_hidden_seed(text: str) -> bool:
    """Say whether it sets a seed whose value no attempt can find, and so vary."""
    return bool(SEEDING.search(text)) and not _spans_in(text) and OWN_VARIABLE not in text


def without_whole_numbers(text: str) -> list[str]:
    return [
        re.sub(r"(\s*[-+*^]\s*)?(?<![\w.])\d+(?![\w.])", "", line) for line in without_seeds(text)
    ]


@lru_cache(maxsize=4096)
def _spans_in(text: str, is_code: bool = False) -> tuple[Span, ...]:
    """In code that makes no use of chance, a `seed` is something else, such as a hash's."""
    if not ABOUT_A_SEED.search(text) or (is_code and not USES_CHANCE.search(text)):
        return ()
    named = [rf"(?<![\w.]){name}{IS_SET_TO}" for name in sorted(set(GIVEN_BY_NAME.findall(text)))]
    passed = [
        rf"\b{name}\(\s*(?:[^(),=]+,\s*){{{others.count(',')}}}"
        for name, others in TAKES_A_SEED.findall(text)
    ]
    pattern = f"(?:{'|'.join([*BEFORE_A_SEED, *named, *passed])}){NUMBER}"
    found = [each for each in re.finditer(pattern, text) if OWN_VARIABLE not in each[0]]
    for listed in A_LIST.finditer(text):
        found += re.compile(NUMBER).finditer(text, *listed.span(1))
    digits = {each.span("n"): each["n"].lower().replace("_", "") for each in found}
    return tuple((*span, int(n, 16 if "x" in n else 10)) for span, n in sorted(digits.items()))


def _with(text: str, spans: Sequence[Span], new: dict[int, int]) -> str:
    for start, end, value in reversed(spans):
        if value in new:
            text = f"{text[:start]}{new[value]}{text[end:]}"
    return text
