"""Grade the times at which a job shop's operations start."""

from collections import defaultdict
from itertools import pairwise

from .reading import listed, problem, refuse, report, solution, whole


def grade() -> int:
    durations, routes = problem()["durations"], problem()["routes"]
    busy: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for job, starts in enumerate(solution(len(routes))):
        whole(listed(starts, len(routes[job])), 0, 10**9)
        for start, duration, machine in zip(starts, durations[job], routes[job], strict=True):
            busy[f"job {job}"].append((start, start + duration))
            busy[f"machine {machine}"].append((start, start + duration))
        if starts != sorted(starts):
            refuse(f"job {job} does not follow its route")
    for name, spans in busy.items():
        for (_, end), (start, _) in pairwise(sorted(spans)):
            if start < end:
                refuse(f"{name} has two operations under way at time {start}")
    return max(end for spans in busy.values() for _, end in spans)


if __name__ == "__main__":
    report(grade())
