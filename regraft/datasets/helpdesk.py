"""The built-in tasks: route an online shop's customer messages to the right team.

Each problem in helpdesk.yaml belongs to one split, so a held-out message is never a training
message with other words filled in. The wording is model-written, and so are the labels.
"""

import random
from collections.abc import Iterator, Mapping
from itertools import count, islice
from pathlib import Path

import yaml

from regraft.datasets.task import Task
from regraft.records import Split

ITEMS = (
    "kettle", "desk lamp", "backpack", "blender", "monitor", "rain jacket", "keyboard", "tent",
    "office chair", "coffee grinder", "toaster", "printer", "suitcase", "drill", "heater",
)  # fmt: skip
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "last week", "the weekend")
OPENINGS = ("", "", "", "Hi, ", "Hello, ", "Good morning, ", "Quick one: ", "Sorry, but ")
SIGN_OFFS = ("", "", "", " Thanks.", " Please help.", " Any news?", " It's urgent.", " Cheers.")
# Of each team's 48 problems. At the default sizes, every held-out message has one of its own.
SHARES: dict[Split, slice] = {"test": slice(0, 17), "val": slice(17, 24), "train": slice(24, None)}


def generate(sizes: Mapping[Split, int], rng: random.Random) -> list[Task]:
    """The teams are equally common in each split."""
    teams: dict[str, list[str]] = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    for problems in teams.values():
        rng.shuffle(problems)
    tasks: list[Task] = []
    for split, share in SHARES.items():
        own = {team: problems[share] for team, problems in teams.items()}
        for text, team in islice(_messages(own, rng), sizes[split]):
            tasks.append(Task(str(len(tasks) + 1), text, team, split))
    return tasks


def _messages(teams: dict[str, list[str]], rng: random.Random) -> Iterator[tuple[str, str]]:
    """A problem is used again only after all the others, and then with a ticket's number."""
    for number in count():
        for team, problems in teams.items():
            problem = problems[number % len(problems)].format(
                item=rng.choice(ITEMS),
                day=rng.choice(DAYS),
                amount=rng.randrange(10, 200),
                order=rng.randrange(10_000, 100_000),
            )
            ticket = f" (Ticket {1000 + number})" if number >= len(problems) else ""
            text = rng.choice(OPENINGS) + problem + rng.choice(SIGN_OFFS) + ticket
            yield text[0].upper() + text[1:], team
