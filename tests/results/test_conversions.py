"""An export stores each file as git would: LFS pointers, line ends, and what a filter hides."""

import os
import shutil
from pathlib import Path

import pytest

from regraft.workspace import diff_versus_commit
from regraft.workspace.seed import read_repository
from tests.conftest import git, make_repo, regraft, write
from tests.scripted import bash

pytestmark = pytest.mark.any_sandbox

AGENT = {"a.py": "answer = str\n", "regraft.yaml": "entry: a:answer\n"}
POINTER = "version https://git-lfs"
ROT13 = "tr a-z n-za-m"


@pytest.fixture(autouse=True)
def no_settings_of_the_user(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


def repository(files, *settings, lfs=False):
    git(".", "init", "-q", "repo")
    if lfs:
        if not shutil.which("git-lfs"):
            pytest.skip("git-lfs is not installed")
        git("repo", "lfs", "install", "--local")
    for setting in settings:
        git("repo", "config", *setting)
    make_repo("repo", files)


def notices(folder="repo"):
    read_repository(Path(folder), (said := []).append)
    return said


def export(form, name, code=0):
    return regraft("export", "run", 1, name, f"--as={form}", code=code).output


@pytest.mark.parametrize("folder", ["", "service/"])
def test_lfs_files_stay_pointers_whether_or_not_a_child_changes_them(evolve, folder, few_rows):
    large = {"same.bin": b"\0same", "sub/changed.bin": b"\0old", "gone.bin": b"x", "empty.bin": b""}
    files = {folder + path: content for path, content in (AGENT | large).items()}
    repository(files | {".gitattributes": "*.bin filter=lfs diff=lfs -text\n"}, lfs=True)
    assert notices(f"repo/{folder}") == [] and diff_versus_commit(f"repo/{folder}", "HEAD") == ""
    edit = "echo '# one' >> a.py; echo new > sub/changed.bin; echo added > added.bin; rm gone.bin"
    evolve([bash(edit)], flags=[f"--repo=repo/{folder}"])
    home = Path("repo", folder)

    export("patch", "edit.diff")
    git("repo", "apply", *([f"--directory={folder}"] if folder else []), "../edit.diff")
    assert (home / "sub/changed.bin").read_text() == "new\n" and not (home / "gone.bin").exists()
    git("repo", "add", "-A")
    as_git_stores_it = git("repo", "write-tree")
    git("repo", "reset", "--hard")
    shutil.rmtree("repo/.git/lfs/objects")

    export("branch", "better")
    assert git("repo", "rev-list", "--count", "HEAD..better") == "1"
    assert git("repo", "rev-parse", "better^{tree}") == as_git_stores_it
    assert git("repo", "show", f"better:{folder}added.bin").startswith(POINTER)
    git("repo", "checkout", "better")
    assert (home / "added.bin").read_text() == "added\n"
    export("folder", "out")
    assert Path("out/same.bin").read_bytes() == b"\0same"


def test_an_uncommitted_lfs_file_is_named_and_becomes_a_pointer(evolve, few_rows):
    repository(AGENT | {".gitattributes": "*.bin filter=lfs -text\n", "t.bin": "old"}, lfs=True)
    write("repo", {"t.bin": "new"})
    evolve([bash("echo '# one' >> a.py")], flags=["--repo=repo"])
    assert "uncommitted changes to: t.bin" in evolve.output
    export("branch", "better")
    assert git("repo", "show", "better:t.bin").startswith(POINTER)
    assert git("repo", "cat-file", "--filters", "better:t.bin") == "new"


@pytest.mark.parametrize(
    ("attributes", "settings"), [("*.txt text eol=crlf\n", []), ("", [("core.autocrlf", "true")])]
)
def test_line_ends_are_converted_as_git_converts_them(evolve, attributes, settings, few_rows):
    texts = {"same.txt": b"a\r\nb\r\n", "changed.txt": b"a\r\nb\r\n", ".gitattributes": attributes}
    repository(AGENT | texts, *settings)
    assert notices() == []
    evolve([bash(r"printf 'c\r\n' >> changed.txt")], flags=["--repo=repo"])
    export("branch", "better")
    assert git("repo", "diff", "--numstat", "HEAD", "better") == "1\t0\tchanged.txt"
    assert git("repo", "show", "better:changed.txt") == "a\nb\nc"
    export("patch", "edit.diff")
    git("repo", "apply", "../edit.diff")
    assert Path("repo/changed.txt").read_bytes() == b"a\r\nb\r\nc\r\n"


def test_other_encodings_and_committed_carriage_returns_are_no_change():
    repository({"dos.txt": b"a\r\n"})
    attributes = "* text=auto\n*.ps1 text working-tree-encoding=UTF-16LE\n"
    make_repo("repo", {".gitattributes": attributes, "s.ps1": "a\n".encode("utf-16-le")})
    assert notices() == []
    write("repo", {"dos.txt": b"a\r\nb\r\n"})
    patch = diff_versus_commit("repo", "HEAD")
    assert " a\r\n+b\r\n" in patch and "s.ps1" not in patch


def with_a_secret():
    mark = f"touch {Path('ran').absolute()}; {ROT13}"
    files = {".gitattributes": "*.key filter=hide\n*.py filter=unset-up\n", "my.key": "secret\n"}
    repository(AGENT | files, ("filter.hide.clean", mark), ("filter.hide.smudge", mark))
    Path("ran").unlink()


def test_a_filter_is_never_run_and_what_it_hides_stays_hidden(evolve, few_rows):
    with_a_secret()
    evolve([bash("echo '# one' >> a.py")], flags=["--repo=repo"])
    assert "uncommitted" not in evolve.output + export("branch", "better")
    write("repo", {"my.key": "another secret\n"})
    assert "my.key" in notices()[0] and "my.key as committed" in export("branch", "again")
    assert not Path("ran").exists()
    for branch in ("better", "again"):
        assert git("repo", "diff", "--name-only", "HEAD", branch) == "a.py"


def test_a_change_that_needs_a_filter_makes_no_branch_and_a_patch_that_applies(evolve, few_rows):
    with_a_secret()
    evolve([bash("echo more >> my.key; echo > .gitattributes")], flags=["--repo=repo"])
    assert "filter 'hide'" in export("branch", "better", code=2)
    assert not git("repo", "branch", "--list", "better")
    command = export("patch", "edit.diff").split("`git ")[-1].split("`")[0]
    assert not Path("ran").exists()
    git("repo", *command.split())
    assert Path("repo/my.key").read_text() == "secret\nmore\n"
