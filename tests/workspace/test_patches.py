"""Any edit survives its patch, and nothing in an agent's `.git` is run or believed."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regraft.errors import InputError
from regraft.files.tree import File, unsafe_path, write_tree
from regraft.guest import file_list
from regraft.settings.spec import Limits
from regraft.workspace import diff_versus_commit, reset_paths_to_commit
from regraft.workspace.checkout import patch_between
from regraft.workspace.edits import Edit, collect_edit, store_edit
from regraft.workspace.git import scratch_objects
from regraft.workspace.patches import changed_lines
from regraft.workspace.rules import Rules, links_out
from tests.conftest import git, make_repo, write

BASE = {"a.py": "a\n", "gone.txt": "x\n", "domains/d/score.py": "real\n", ".gitignore": "*.tmp\n"}
NAMES = st.sampled_from(
    ["a", "b c", "é", 'q"q', "x b", "-r", "t\tb", "n\nl", "b\\s", ":(c)", "*", "\udcff"]
)
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
LINES = st.lists(
    st.sampled_from([b"a\n", b"b\r\n", b" \n", b"\xe9\n", b"--- a/x\n", b"\\ No", b"\r"])
).map(b"".join)
FILES = st.one_of(
    st.builds(
        File,
        LINES | st.binary(max_size=40),
        st.sampled_from([file_list.FILE, file_list.EXECUTABLE]),
    ),
    st.builds(File, NAMES.map(os.fsencode), st.just(file_list.LINK)),
)
TREES = st.dictionaries(PATHS, FILES, max_size=6).filter(lambda tree: not unsafe_path(tree))


def on_disk(folder):
    entries = file_list.list_files(str(folder))
    return {path: File(file_list.read_file(str(folder), path), mode) for path, mode, _ in entries}


def patched(tree, patch):
    """By plain `git apply` on real files, as a user would."""
    with tempfile.TemporaryDirectory() as folder:
        write_tree(tree, Path(folder))
        git(folder, "init", "-q")
        if patch:
            git(folder, "apply", input=patch)
        return on_disk(folder)


def collect(folder, parent, **limits):
    async def list_files():
        return file_list.list_files(str(folder))

    async def read_files(entries):
        return [file_list.read_file(str(folder), path) for path, _, _ in entries]

    return asyncio.run(
        collect_edit(list_files, read_files, parent, Rules(parent), Limits(**limits))
    )


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo", make_repo(tmp_path / "repo", BASE)


@given(TREES, TREES, st.booleans())
def test_any_edit_of_a_tree_survives_its_patch(old, edits, keep):
    new = old | edits if keep and not unsafe_path(old | edits) else edits
    with scratch_objects() as objects:
        parent = objects.write(old)
        child, problem = store_edit(objects, parent, Edit(new))
        patch = objects.diff(parent, child)
        assert (problem, objects.read(child)) == (None, new)
    assert patched(old, patch) == new
    assert patched(old, patch_between(old, new).encode()) == new
    assert bool(changed_lines(patch)) <= (old != new)


def test_a_diff_carries_every_kind_of_file_and_no_litter(repo):
    folder, commit = repo
    before = on_disk(folder)
    kept = {
        "bin": b"\0\1\xff",
        "crlf": b"a\r\nb\r\n",
        "latin": b"caf\xe9\n",
        "nonl": b"x",
        "empty": b"",
    }
    write(folder, kept | {'sp ace/"é" b/x': b"1\n"})
    (folder / "gone.txt").unlink()
    (folder / "a.py").chmod(0o755)
    (folder / "link").symlink_to("a.py")
    wanted = on_disk(folder)
    litter = [
        "__pycache__/a.pyc",
        "env/pyvenv.cfg",
        "env/lib/x.py",
        "run.log",
        ".pytest_cache/v",
        "x.tmp",
        ".env",
        "outputs/chat_history.md",
    ]
    write(folder, dict.fromkeys(litter, "x"))
    assert patched(before, diff_versus_commit(folder, commit).encode()) == wanted


def test_an_untouched_tree_has_an_empty_diff(repo):
    assert diff_versus_commit(repo[0], "HEAD") == ""


def test_edits_cannot_be_hidden(repo):
    folder, commit = repo
    git(folder, "update-index", "--assume-unchanged", "a.py")
    write(
        folder,
        {"a.py": "hidden\n", "new.py": "new\n", ".gitignore": "*.py\n", ".git/info/exclude": "*\n"},
    )
    write(folder, {".gitattributes": "* -diff text eol=crlf\n"})
    git(folder, "commit", "-qam", "the agent commits")
    make_repo(folder / "nested", {"inner.txt": "inner\n"})
    patch = diff_versus_commit(folder, commit)
    assert all(f"+{text}\n" in patch for text in ("hidden", "new", "inner"))
    assert "nested/.git" not in patch and "Subproject" not in patch


def test_nothing_in_a_git_directory_or_the_environment_is_executed(repo, tmp_path, monkeypatch):
    folder, commit = repo
    trap = f"touch {tmp_path}/sprung"
    settings = f'[core]\nfsmonitor = "{trap}"\n[filter "x"]\nclean = "{trap}"\nsmudge = "{trap}"\n[diff]\nexternal = "{trap}"\n'
    make_repo(folder / "domains/nested", {"f": "x"})
    for place in (folder, folder / "domains/nested"):
        hooks = {
            f".git/hooks/{name}": f"#!/bin/sh\n{trap}"
            for name in ("post-index-change", "post-checkout")
        }
        write(
            place,
            hooks | {".git/config": settings, ".gitattributes": "* filter=x\n", "a.py": "b\n"},
        )
        for hook in hooks:
            (place / hook).chmod(0o755)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(folder / ".git/config"))
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", trap)
    assert "+b\n" in diff_versus_commit(folder, commit)
    reset_paths_to_commit(folder, commit)
    assert not (tmp_path / "sprung").exists()
    subprocess.run(["git", "-C", folder, "status"], capture_output=True)
    assert (tmp_path / "sprung").exists(), "the trap itself must work"


def test_a_reset_leaves_nothing_staged_ignored_or_nested(repo):
    folder, commit = repo
    write(
        folder,
        {
            "domains/d/score.py": "fake\n",
            "domains/staged": "x",
            "domains/x.tmp": "x",
            "a.py": "kept\n",
        },
    )
    git(folder, "add", "domains/staged")
    git(folder, "update-index", "--assume-unchanged", "domains/d/score.py")
    make_repo(folder / "domains/nested", {"conftest.py": "x"})
    reset_paths_to_commit(folder, commit)
    assert on_disk(folder / "domains") == {"d/score.py": File(b"real\n")}
    assert git(folder, "status", "--porcelain", "--ignored") == "M a.py"


def test_a_reset_does_not_follow_a_link(repo, tmp_path):
    folder, commit = repo
    write(tmp_path, {"outside/d/precious": "x"})
    for paths in (["domains/"], ["domains/d"]):
        shutil.rmtree(folder / "domains")
        (folder / "domains").symlink_to(tmp_path / "outside")
        reset_paths_to_commit(folder, commit, paths)
        assert list(on_disk(tmp_path / "outside")) == ["d/precious"]
        assert (folder / "domains/d/score.py").read_text() == "real\n"


def test_a_subfolder_and_a_linked_work_tree_work(tmp_path):
    commit = make_repo(tmp_path / "top", {f"sub/{name}": text for name, text in BASE.items()})
    git(tmp_path / "top", "worktree", "add", "-q", "../linked")
    write(tmp_path, {"linked/sub/a.py": "b\n", "linked/sub/domains/x": "x"})
    reset_paths_to_commit(tmp_path / "linked/sub", commit[:8])
    assert (
        changed_lines(diff_versus_commit(tmp_path / "linked/sub", "HEAD").encode())[0]
        == "a.py (+1 -1)"
    )


def test_a_bad_commit_or_path_is_refused_before_anything_is_deleted(repo):
    for arguments in (["nonsense"], ["--help"], ["HEAD", ["../x"]]):
        with pytest.raises(InputError):
            reset_paths_to_commit(repo[0], *arguments)
    assert (repo[0] / "domains/d/score.py").exists()


def test_protected_paths_come_back_whole(tmp_path):
    parent = {name: File(text.encode()) for name, text in (BASE | {"program.md": "p"}).items()}
    write(
        tmp_path,
        {
            "domains": "a file now",
            "Domains/é": "x",
            "program.md/x": "x",
            "run_x.py": "x",
            "regraft.yaml": "x",
            "a.py": "b\n",
        },
    )
    edit = collect(tmp_path, parent)
    assert edit == Edit(
        {p: parent[p] for p in ("domains/d/score.py", "program.md")} | {"a.py": File(b"b\n")}
    )


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("ln -s /etc/passwd x", "leads out"),
        ("mkdir d; ln -s .. d/up; ln -s d/up/.. x", "leads out"),
        ("ln -s .git/config x", "leads out"),
        ("mkfifo x", "special file"),
        ("truncate -s 2M x", "too large"),
        ("touch $(seq 30)", "too large"),
    ],
)
def test_what_makes_a_child_invalid(tmp_path, command, problem):
    subprocess.run(["bash", "-c", command], cwd=tmp_path, check=True)
    edit = collect(tmp_path, {}, tree_mb=1, tree_files=20)
    assert problem in edit.problem and "x" not in edit.tree and not links_out(edit.tree)


def test_a_name_that_git_refuses_makes_a_child_invalid():
    with scratch_objects() as objects:
        assert (
            "git~1" in store_edit(objects, objects.write({}), Edit({"git~1/config": File(b"x")}))[1]
        )


@pytest.mark.parametrize("path", ["../x", "/x", "a//b", "a/./b", "a\0"])
def test_a_forged_listing_cannot_name_a_path_outside(path):
    async def list_files():
        return [(path, file_list.FILE, 1)]

    edit = asyncio.run(collect_edit(list_files, None, {}, Rules({}), Limits()))
    assert edit.tree == {} and "not a path" in edit.problem
