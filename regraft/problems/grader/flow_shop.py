"""Grade the order in which jobs pass through a line of machines."""

from .reading import permutation, problem, report, solution


def grade() -> int:
    durations = problem()["durations"]
    free_at = [0] * len(durations[0])
    for job in permutation(solution(len(durations)), len(durations)):
        done = 0
        for machine, duration in enumerate(durations[job]):
            done = free_at[machine] = max(done, free_at[machine]) + duration
    return free_at[-1]


if __name__ == "__main__":
    report(grade())
