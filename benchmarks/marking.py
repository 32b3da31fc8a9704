"""Mark recorded answers with regraft's scorers, beside the marks that were published with them.

    python -m benchmarks.marking BIG-Bench-Hard grade-school-math

The arguments are clones of suzgunmirac/BIG-Bench-Hard and openai/grade-school-math.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from regraft.domains.scorers.choices import final_answer
from regraft.domains.scorers.numbers import numeric


def big_bench_hard(clone: Path, prompting: str) -> Iterator[str]:
    ours, published = {}, {}
    for file in sorted(clone.glob(f"code-davinci-002-outputs/*-{prompting}/*.json")):
        task, outputs = file.name.partition("_few_shot")[0], json.loads(file.read_text())["outputs"]
        ours[task] = 100 * fmean(
            final_answer(each["prediction"], each["target"]) for each in outputs
        )
        metrics = file.with_name(f"{file.stem}_eval_metrics.jsonl")
        published[task] = json.loads(metrics.read_text())["accuracy"]
    differing = [task for task in ours if abs(ours[task] - published[task]) > 1e-6]
    yield (
        f"BIG-Bench Hard, {prompting}: {fmean(ours.values()):.2f}%, and "
        f"{fmean(published.values()):.2f}% as published. {len(ours) - len(differing)} of "
        f"{len(ours)} tasks agree."
    )
    yield from (f"  {task}: {ours[task]:.1f}%, not {published[task]:.1f}%" for task in differing)


def gsm8k(clone: Path) -> str:
    agreed = []
    for line in (clone / "grade_school_math/data/example_model_solutions.jsonl").open():
        problem = json.loads(line)
        target = problem["ground_truth"].rpartition("A:")[2].strip()
        for answer in (value for value in problem.values() if isinstance(value, dict)):
            agreed.append(bool(numeric(answer["solution"], target)) == answer["is_correct"])
    return f"GSM8K: {sum(agreed):,} of {len(agreed):,} marks agree."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bbh", type=Path)
    parser.add_argument("gsm8k", type=Path)
    args = parser.parse_args()
    print(*big_bench_hard(args.bbh, "cot"), *big_bench_hard(args.bbh, "direct"), sep="\n")
    print(gsm8k(args.gsm8k))


if __name__ == "__main__":
    main()
