"""Tell whether an exported agent reads its training rows. They leave a run only if it does."""

import re

from regraft.files.tree import Tree
from regraft.workspace.patterns import matches

MENTION = re.compile(rb"train\.jsonl|retrieval_tfidf|training_rows")
COMMENT = re.compile(rb"(?m)(^|\s)#.*$")
NEVER_RUN_BY_A_TASK = ("meta_agent.py", "agent/prompts", "agent/config_schema.yaml", "domains")
# The seed has these ways to read the rows, whether or not its settings use one.
SEED_READERS = ("agent/domain.py", "agent/memory.py", "agent/tools/configure.py")


def reads_training_rows(first: Tree, last: Tree) -> bool:
    """This goes by the words in its code. `first` is generation 0."""
    for path in last:
        if not matches(path, NEVER_RUN_BY_A_TASK) and not path.endswith(".md"):
            is_seeds = "task_agent.py" in last and path in SEED_READERS
            # A repository may have a train.jsonl of its own, but ours is under domains/.
            is_own = "task_agent.py" not in last and b"domains" not in last[path].data
            if _mentions(last, path) > (_mentions(first, path) if is_seeds or is_own else 0):
                return True
    return False


def _mentions(tree: Tree, path: str) -> int:
    if path not in tree or not MENTION.search(tree[path].data):
        return 0
    return len(MENTION.findall(COMMENT.sub(b"", tree[path].data)))
