"""An export undoes none of the user's work, and ships no rows that the agent does not read."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import column, git, make_repo, regraft, write
from tests.scripted import bash, set_level

pytestmark = pytest.mark.any_sandbox

AGENT = {"a.py": "answer = str\n", "regraft.yaml": "entry: a:answer\n", "notes.md": "old\n"}


def test_a_branch_of_a_carried_agent_keeps_later_commits_when_it_is_merged(evolve, few_rows):
    make_repo("repo", AGENT | {"unused.py": ""})
    evolve([bash("echo '# one' >> a.py; rm unused.py")], flags=["--repo=repo"], out="first")
    make_repo("repo", {"notes.md": "newer\n"})
    evolve([bash("echo '# two' >> a.py")], flags=["--from=first:1"])
    regraft("export", "run", 1, "better", "--as=branch", "--repo=repo")
    git("repo", "merge", "better")
    assert Path("repo/notes.md").read_text() == "newer\n" and not Path("repo/unused.py").exists()
    assert Path("repo/a.py").read_text().endswith("# one\n# two\n")


def test_with_no_commit_to_start_from_a_branch_keeps_the_users_files(evolve, few_rows):
    write("repo", AGENT)
    evolve([bash("echo '# one' >> a.py")], flags=["--repo=repo"])
    make_repo("repo", {"notes.md": "newer\n"})
    said = regraft("export", "run", 1, "better", "--as=branch", "--repo=repo").stdout
    assert git("repo", "diff", "--name-only", "HEAD", "better") == "a.py"
    assert "your notes.md differed" in said
    make_repo("repo", {"a.py": "answer = repr\n"})
    failed = regraft("export", "run", 1, "again", "--as=branch", "--repo=repo", code=2)
    assert "a.py clash" in failed.stderr and not git("repo", "branch", "--list", "again")


def test_a_submodule_is_there_to_read_and_stays_as_it_is_on_the_branch(evolve, few_rows):
    make_repo("library", {"addend.txt": "1000", "code.py": ""})
    source = "def answer(t): return int(t.split()[2]) + int(open('lib/addend.txt').read())\n"
    make_repo("repo", AGENT | {"a.py": source})
    git("repo", "-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib")
    make_repo("repo", {})
    state = evolve([bash("echo '# one' | tee -a a.py lib/code.py")], flags=["--repo=repo"])
    assert column(state, "val") == [1, 1] and "uncommitted" not in evolve.output
    regraft("export", "run", 1, "better", "--as=branch")
    assert git("repo", "diff", "--name-only", "HEAD", "better") == "a.py"


@pytest.mark.parametrize(
    ("edit", "is_read"),
    [
        ("echo '# See train.jsonl.' | tee -a task_agent.py agent/memory.py", False),
        ("sed -i 's/^memory:.*/memory: retrieval_tfidf/' agent/config.yaml", True),
    ],
)
def test_training_rows_are_shipped_only_if_they_are_read(evolve, edit, is_read, few_rows):
    evolve([set_level(9), bash(edit)], flags=["--goal=Add up."])
    said = regraft("export", "run", 1, "out").stdout
    assert bool(Path("out/domains/sums/train.jsonl").read_text()) == is_read
    assert ("reads the training rows" in said) == is_read
    code = "from agent import domain; print(domain.goal())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd="out") == b"Add up.\n"
