"""How the daemon's cost grows with the node, on a fake host."""
from functools import partial
from typing import Iterator

from figures import Figure, Target, alternate, row
from programs import built, numbers, scratch


@row
def scale(rounds: int) -> Iterator[Figure]:
    """time per tick and memory for each CPU, from 25 to 256 to 2,560 CPUs"""
    def cost_per_cpu(cpus: int) -> list[float]:
        with scratch() as folder:
            tick_ns, grown_bytes = numbers(built("scale"), cpus, folder)
        return [tick_ns / cpus, grown_bytes / 1024 / cpus]

    sizes = [25, 256, 2560]
    costs = alternate(rounds, *(partial(cost_per_cpu, cpus) for cpus in sizes))
    for column, (measure, unit) in enumerate([("time per tick", "ns"), ("memory", "KiB")]):
        for i in range(1, len(sizes)):
            yield Figure(f"{measure} per CPU at {sizes[i]}", unit,
                         [cost[column] for cost in costs[i]], f"at {sizes[i - 1]}",
                         [cost[column] for cost in costs[i - 1]], Target(most=1))


@row
def jobs(rounds: int) -> Iterator[Figure]:
    """time per tick on 256 CPUs, with 100 jobs that own their CPUs"""
    def us_per_tick(n_jobs: int) -> float:
        return numbers(built("jobs_tick"), n_jobs)[0] / 1000

    with_jobs, without = alternate(rounds, lambda: us_per_tick(100), lambda: us_per_tick(0))
    yield Figure("time per tick with 100 jobs", "us", with_jobs, "with none", without,
                 Target(most=2))


@row
def calls(rounds: int) -> Iterator[Figure]:
    """system calls on counters in a tick on 256 CPUs, which are the same in every round"""
    made, needed = numbers(built("tick_calls"))
    yield Figure("system calls in a tick", "calls", [made], "that the turns need", [needed],
                 Target(most=1))
