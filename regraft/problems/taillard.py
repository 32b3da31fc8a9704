"""Draw the instances of Taillard's "Benchmarks for basic scheduling problems" from their seeds."""

from collections.abc import Callable

from regraft.records import Json

MODULUS, MULTIPLIER = 2**31 - 1, 16_807


def flow_shop(jobs: int, machines: int, time_seed: int) -> Json:
    between = _generator(time_seed)
    by_machine = [[between(1, 99) for _ in range(jobs)] for _ in range(machines)]
    return {"durations": list(zip(*by_machine, strict=True))}


def job_shop(jobs: int, machines: int, time_seed: int, machine_seed: int) -> Json:
    between = _generator(time_seed)
    durations = [[between(1, 99) for _ in range(machines)] for _ in range(jobs)]
    between, routes = _generator(machine_seed), [list(range(machines)) for _ in range(jobs)]
    for route in routes:
        for step in range(machines):
            other = between(step, machines - 1)
            route[step], route[other] = route[other], route[step]
    return {"durations": durations, "routes": routes}


def _generator(state: int) -> Callable[[int, int], int]:
    def between(lowest: int, highest: int) -> int:
        nonlocal state
        state = state * MULTIPLIER % MODULUS
        return lowest + state * (highest - lowest + 1) // MODULUS

    return between
