"""Read Polyglot's exercises. An agent gets the instructions and the stubs, and nothing else."""

import json
import re
import shlex
import tarfile
from collections import defaultdict
from pathlib import PurePosixPath

from regraft.datasets.sources import SourceRequest, downloaded
from regraft.datasets.task import Task
from regraft.domains.harbor.task import TARGET
from regraft.domains.polyglot.languages import LANGUAGES, Language
from regraft.errors import InputError
from regraft.files.tree import File, Tree, from_tar, to_tar, under
from regraft.guest import file_list
from regraft.progress.figures import some_of

HOST, ARCHIVE = "https://github.com", "Aider-AI/polyglot-benchmark/archive/HEAD.tar.gz"
IN_AN_EXERCISE = re.compile(r"(?:.*/)?(\w+)/exercises/practice/([\w-]+)/(.+)")
IS_A_TEST = re.compile(r"(^|/)tests?/|_test\.\w+$|\.spec\.js$|(^|/)test_\w+\.py$")
# How a build file asks for a package, other than Java's test tools.
NEEDS = {
    "Cargo.toml": re.compile(rb"^\[(dev-)?dependencies\](\s*#.*)*\s*\w", re.M),
    "build.gradle": re.compile(rb"""[iI]mplementation\W+(?!org\.(junit|assertj)|platform)\w"""),
}
INSTRUCTIONS = (".docs/introduction.md", ".docs/instructions.md", ".docs/instructions.append.md")
REQUEST = """\
Carry out these instructions by editing {files}, in the current folder. Keep the names that are \
there, since tests that you cannot see will use them. Use only the standard library."""
TASK_FILE = b"""\
[agent]
timeout_sec = 600

[verifier]
timeout_sec = 300

[environment]
network_mode = "no-network"
memory_mb = 2048
"""
# The tests run in a new folder, which takes only the solution's files from the agent's. They then
# run with one more, which must fail: a solution that passes that too has forged its passes.
VERIFIER = """\
work=$(mktemp -d)/{name}
cp -r /tests/exercise "$work"
cp --parents {solution} "$work" 2>/dev/null
cd "$work"
passes() {{ ( {command} ) >../output 2>&1 </dev/null && grep -qE {passed} ../output; }}
reward=0
passes && reward=1
tail -c 3000 ../output
printf '\\n%s\\n' {failing_test} >>{test_file}
[ $reward = 1 ] && passes && reward=0 && echo "It also passes a test that must fail."
echo $reward >/logs/verifier/reward.txt
"""


def read_exercises(request: SourceRequest) -> list[Task]:
    if request.variant and request.variant not in LANGUAGES:
        raise InputError(f"Polyglot has no {request.variant!r}. Use {', '.join(LANGUAGES)}.")
    exercises: dict[tuple[str, str], Tree] = defaultdict(dict)
    for path, file in _published_files(request).items():
        found = IN_AN_EXERCISE.fullmatch(path) if file.mode != file_list.LINK else None
        if found and found[1] in LANGUAGES and request.variant in ("", found[1]):
            exercises[found[1], found[2]][found[3]] = file
    if not exercises:
        raise InputError(
            f"{request.read[-1]} has no {request.variant or 'LANGUAGE'}/exercises/practice. Give "
            "the root of a clone of Aider-AI/polyglot-benchmark."
        )
    present = sorted({language for language, _ in exercises})
    lacking = [name for name in present if not LANGUAGES[name].is_installed()]
    notices = [
        f"{n} needs tools that are not under /usr: `{LANGUAGES[n].install}`" for n in lacking
    ]
    if lacking == present:
        raise InputError("\n".join(notices))
    for notice in notices:
        request.say(f"Left out, since {notice}")
    usable = {place: files for place, files in sorted(exercises.items()) if place[0] not in lacking}
    if online := [place for place, files in usable.items() if _needs_a_package(files)]:
        names = some_of(["/".join(place) for place in online], 10)
        request.say(f"Left out, since they need packages from the network: {names}")
    return [_task(*place, files) for place, files in usable.items() if place not in online]


def _needs_a_package(files: Tree) -> bool:
    return any(pattern.search(files[name].data) for name, pattern in NEEDS.items() if name in files)


def _published_files(request: SourceRequest) -> Tree:
    place = request.folder or downloaded("polyglot", HOST, ARCHIVE, request.say)
    request.read.append(place)
    try:
        if place.is_file():
            return from_tar(place.read_bytes())
        return {
            f"{place.resolve().name}/{path}": File(file_list.read_file(str(place), path), mode)
            for path, mode, _ in file_list.list_files(str(place))
            if mode != file_list.SPECIAL
        }
    except (OSError, EOFError, tarfile.TarError) as error:
        raise InputError(
            f"Cannot read {place}: {error}. Check the path, or fetch it again."
        ) from None


def _task(language_name: str, name: str, files: Tree) -> Task:
    language, title = LANGUAGES[language_name], f"{language_name}/{name}"
    try:
        roles = json.loads(files[".meta/config.json"].data)["files"]
        stubs = [path for path in roles["solution"] if path != "Cargo.toml"]
        reference = {_place_of(path, stubs): files[path] for path in roles["example"]}
        tests = [path for path in files if path in roles["test"] or IS_A_TEST.search(path)]
        test_file = roles["test"][0]
    except (LookupError, ValueError, TypeError) as error:
        raise InputError(f"{title}/.meta/config.json is missing or wrong ({error}).") from None
    exercise = {path: file for path, file in files.items() if not path.startswith(".")}
    tests = [path for path in tests if path in exercise and path not in stubs]
    exercise |= {path: File(language.with_all_tests(files[path].data)) for path in tests}
    parts = [files[path].data.decode(errors="replace") for path in INSTRUCTIONS if path in files]
    instruction = "\n\n".join([*map(str.strip, parts), REQUEST.format(files=", ".join(stubs))])
    packed = {
        "task.toml": File(TASK_FILE),
        "environment/Dockerfile": File(f"FROM debian\nWORKDIR /app/{name}\nCOPY . .\n".encode()),
        **under("environment", {p: file for p, file in exercise.items() if p not in tests}),
        "tests/test.sh": File(_verifier(language, name, stubs, test_file).encode()),
        **under("tests/exercise", exercise),
        "solution/solve.sh": File(b"cp -r /solution/files/. .\n"),
        **under("solution/files", reference),
    }
    columns = {"language": language_name, "exercise": name}
    return Task(title, instruction, TARGET, hidden=to_tar(packed), columns=columns)


def _place_of(example: str, stubs: list[str]) -> str:
    """A Java example has the name of its class. Any other stands for the stub of its kind."""
    path = PurePosixPath(example)
    if path.suffix == ".java":
        return f"src/main/java/{path.name}"
    return next((stub for stub in stubs if stub.endswith(path.suffix)), path.name)


def _verifier(language: Language, name: str, stubs: list[str], test_file: str) -> str:
    return VERIFIER.format(
        name=name,
        solution=f"{shlex.join(stubs)} {language.added_sources}",
        command=language.command,
        failing_test=shlex.quote(language.failing_test),
        test_file=shlex.quote(test_file),
        passed=shlex.quote(language.passed),
    )
