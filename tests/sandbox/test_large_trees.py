"""What makes a large repository quick must change nothing that an agent or a patch can show."""

import asyncio
import os
import tempfile
from pathlib import Path

from regraft.files.tree import File
from regraft.guest import file_list
from regraft.sandbox import choose_sandbox
from regraft.sandbox.base import Spec
from regraft.sandbox.folders import WORTH_KEEPING, MountedFolders
from regraft.sandbox.pool import SandboxLauncher
from regraft.sandbox.transfer import Sender
from regraft.settings.spec import Limits
from regraft.workspace.git import Objects
from tests.conftest import column, make_repo, tool_results
from tests.sandbox.test_sandbox_contract import job
from tests.scripted import bash

LARGE = {"big": File(bytes(WORTH_KEEPING)), **{f"same/{n}": File(b"%d" % n) for n in range(9)}}


def on_disk(folder):
    entries = file_list.list_files(str(folder))
    return {path: File(file_list.read_file(str(folder), path), mode) for path, mode, _ in entries}


def test_a_kept_folder_becomes_exactly_the_next_tree_and_leaves_one_in_use_alone():
    first = LARGE | {"a/b/c": File(b"1"), "d": File(b"2"), "e": File(b"3")}
    second = LARGE | {"a": File(b"big", file_list.LINK), "d/f": File(b"4")}
    second["e"] = File(b"3", file_list.EXECUTABLE)
    folders = MountedFolders()
    with folders.holding("test", first) as one:
        with folders.holding("test", first) as other:
            assert (one / "big").samefile(other / "big")
        with folders.holding("test", second) as reused:
            assert reused == other
            assert (on_disk(one), on_disk(reused)) == (first, second)
    folders.remove_idle()
    assert not one.exists() and not other.exists()


def test_git_works_in_the_workspace_and_an_edit_of_the_same_size_and_time_counts(
    evolve, endpoint, monkeypatch, tmp_path
):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    files = {f"assets/{n}": os.urandom(20_000) for n in range(150)}
    make_repo("repo", files | {"a.py": "answer = str\n", "regraft.yaml": "entry: a:answer\n"})
    unseen = (
        "cp -p assets/1 /tmp/1; printf xyz | dd of=assets/1 conv=notrunc; touch -r /tmp/1 assets/1"
    )
    look = "rm assets/2; git checkout -q assets/2; git fsck && git status -s -uno && git log --format=%s"
    flags = ["--repo=repo", "--train-size=2", "--val-size=2", "--test-size=2"]
    state = evolve([bash("rm assets/3"), bash(look)], [bash(unseen), bash(look)], flags=flags)
    assert column(state, "changed_files")[1:] == [["assets/3"], ["assets/1"]]
    assert tool_results(endpoint)[1].split()[-3:] == ["M", "assets/1", "Start"]
    assert not list(Path("tmp").glob("regraft-*"))


def test_trees_of_one_archive_share_their_files(tmp_path):
    objects = Objects(tmp_path)
    ids = [objects.write({"a": File(b"same"), "b": File(data)}) for data in (b"1", b"2")]
    first, second = map(Objects(tmp_path).read, ids)
    assert first["a"] is second["a"] and (first["b"].data, second["b"].data) == (b"1", b"2")


def test_another_machine_is_sent_each_content_once():
    parts = []

    async def deliver(part):
        parts.append(part)

    specs = [Spec("test", LARGE | {"new": File(data)}, LARGE) for data in (b"one", b"two")]
    sender = Sender(deliver)
    outlines = [asyncio.run(sender.send(spec)) for spec in specs]
    assert [len(part) for part in parts] == [len(LARGE) + 1, 1]
    assert [outline.filled_from(parts[0] | parts[1]) for outline in outlines] == specs


def test_a_pool_has_a_sandbox_for_each_machine_that_it_can_keep_busy(monkeypatch):
    sandbox = choose_sandbox("bubblewrap", print)
    monkeypatch.setattr(sandbox, "machines", lambda: 3)

    async def sandboxes_used(at_once):
        async with SandboxLauncher(sandbox, "test", Limits(), at_once).pool() as pool:
            where = job("return os.readlink('/proc/self/ns/net')")
            runs = (pool.run("agent", {}, lambda: where) for _ in range(at_once))
            return len({outcome.value for outcome in await asyncio.gather(*runs)})

    assert [asyncio.run(sandboxes_used(at_once)) for at_once in (2, 6)] == [2, 3]
