"""Routing accuracy on routing.jsonl, whose requests a model wrote and labelled.

    python -m benchmarks.routing [--model M]

Each request is routed on its own, among the shipped specialists, with no history or ratings.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from regraft.errors import RegraftError
from regraft.progress import Progress
from regraft.settings import Settings
from regraft.studio.conductor import Conductor
from regraft.studio.library import Library
from regraft.studio.session import StudioSession, in_studio


async def measure(studio: StudioSession) -> None:
    cases = map(json.loads, Path(__file__).with_suffix(".jsonl").read_text().splitlines())
    conductor, asked, right = Conductor(studio, {}, None), Counter[str](), Counter[str]()
    for case in cases:
        try:
            chosen = {
                part.specialist or "nobody" for part in await conductor.route(case["request"])
            }
        except RegraftError:
            chosen = {"(no usable reply)"}
        asked[case["specialist"]] += 1
        right[case["specialist"]] += chosen == {case["specialist"]}
        print(f"{case['specialist']:<22}{', '.join(sorted(chosen))}", flush=True)
    print(", ".join(f"{name} {right[name]}/{asked[name]}" for name in asked))
    print(f"{right.total()} of {asked.total()} went to the right specialist, and to no other.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    with tempfile.TemporaryDirectory() as folder:
        in_studio(
            Settings(model=parser.parse_args().model), Library(Path(folder)), Progress(), measure
        )
