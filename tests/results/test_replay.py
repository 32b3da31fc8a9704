"""Replay passes an honest run anywhere, and names the first thing that was changed."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from regraft.archive.directory import hold_run
from regraft.engine.generation_files import GenerationFiles
from tests.conftest import as_openai, git, regraft, run_on
from tests.scripted import bash, set_level, sums, write_sums

pytestmark = pytest.mark.any_sandbox


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    edits = [set_level(8)], [set_level(1)], [bash("head -c 99 /dev/zero > binary")], []
    with as_openai(sums(*edits)), contextlib.chdir(folder):
        regraft(*run_on(write_sums(folder / "sums.jsonl"), 4))
    (folder / "sums.jsonl").unlink()
    return folder / "run"


@pytest.fixture(autouse=True)
def copy(original, clean_slate):
    shutil.copytree(original, "run")


def tamper(statement):
    """As a careful forger would: the database, and then the files to match."""
    with hold_run(Path("run")) as run:
        with run.store.db:
            assert run.store.db.execute(statement).rowcount
        for generation in run.store.generations():
            GenerationFiles(run).write(generation)


def test_an_honest_run_replays_with_no_key_or_data_and_is_not_changed():
    def contents():
        return {
            p: p.read_bytes()
            for p in Path("run").rglob("*")
            if p.is_file() and "run.db-" not in p.name
        }

    git("run/archive.git", "gc", "-q")
    before = contents()
    assert "not that its replies came from" in regraft("replay", "run", "--rerun").stdout
    assert contents() == before


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("gen_1/model_patch.diff", "level 8", "level 9"),
        ("gen_1/model_patch.diff", "diff --git", "junk\ndiff --git"),
        ("gen_1/metadata.json", "0.8", "0.9"),
        ("gen_1/chat_history.md", "Done", "Gone"),
        ("gen_0/eval/test/predictions.csv", "no idea", "1031"),
        ("gen_1/eval/val/report.json", "0.8", "1.0"),
    ],
)
def test_a_changed_file_is_named(name, old, new):
    path = Path("run", name)
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))
    assert name in regraft("replay", "run", code=1).stderr


def test_what_a_kill_left_half_written_is_gone_once_the_run_is_taken_up():
    leftovers = [Path(top, "eval/val/.partial-1") for top in ("run/gen_1", "elsewhere")]
    for folder in leftovers:
        folder.mkdir(parents=True)
        (folder / "new").write_text("id,dom")
    Path("run/gen_99").symlink_to("../elsewhere")
    with hold_run(Path("run")):
        assert [folder.exists() for folder in leftovers] == [False, True]
    Path("run/gen_99").unlink()
    regraft("replay", "run")


def test_a_kill_in_the_middle_of_a_write_leaves_a_run_that_replays():
    Path("run/gen_1/eval/val/report.json").unlink()
    if not (pid := os.fork()):
        try:
            os.fsync = lambda _: os._exit(9)
            tamper("UPDATE results SET score = score")
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9
    assert list(Path("run").rglob(".partial-*"))
    tamper("UPDATE results SET score = score")
    assert not list(Path("run").rglob(".partial-*"))
    regraft("replay", "run")


def test_a_missing_file_an_extra_file_and_a_moved_tag_are_named():
    Path("run/gen_2/notes.txt").touch()
    assert "gen_2/notes.txt" in regraft("replay", "run", code=1).stderr
    Path("run/gen_2/metadata.json").unlink()
    assert "gen_2/metadata.json" in regraft("replay", "run", code=1).stderr
    git("run/archive.git", "tag", "-f", "gen_1", "gen_2")
    assert "tags/gen_1" in regraft("replay", "run", code=1).stderr


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (
            "UPDATE results SET score = 1 WHERE generation = 1 AND split = 'test'",
            "Generation 1, test row",
        ),
        ("UPDATE generations SET val = 0.95 WHERE id = 1", "val is recorded as 0.95"),
        ("UPDATE generations SET parent = 0 WHERE id = 2", "Generation 2: the commit"),
        ("UPDATE looks SET best = 3", "The winner"),
        ("UPDATE looks SET test = replace(test, '\"best\": 0.8', '\"best\": 0.9')", "The headline"),
        ("DELETE FROM results WHERE split = 'test' AND position = 29", "lacks some"),
        ("UPDATE rows SET target = 'x' WHERE split = 'train' AND position = 9", "stored rows"),
    ],
)
def test_a_changed_record_is_named(statement, words):
    tamper(statement)
    assert words in regraft("replay", "run", code=1).stderr


def test_parents_must_follow_from_the_policy():
    settings = Path("run/run.yaml")
    settings.write_text(settings.read_text().replace("select: climb", "select: latest"))
    assert "Generation 3: the parent" in regraft("replay", "run", code=1).stderr


def test_only_a_rerun_catches_a_prediction_that_the_agent_never_made():
    tamper("UPDATE results SET prediction = 'other' WHERE split = 'test' AND score = 0")
    regraft("replay", "run")
    assert "the prediction" in regraft("replay", "run", "--rerun", code=1).stderr
