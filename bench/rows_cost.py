"""What sampling takes from a node: CPU time, other threads' time, and memory."""
import os
import time
from functools import partial
from typing import Iterator

from contenders import EVENTS, FLUSH_SECONDS, hwtallyd, perf_stat, read_floor
from figures import Figure, Target, alternate, row
from noisy import START, NoisyNode
from programs import (CPUS, built, cpu_seconds, numbers, pinned, require, resident_mib, scratch)

RING_SECONDS = 60  # the daemon's memory grows until its ring of frames is full


def cpu_us_per_tick(pid: int, interval_ms: int) -> float:
    """Over one period of the daemon's flushes, which holds exactly one of them."""
    before = cpu_seconds(pid)
    time.sleep(FLUSH_SECONDS)
    return (cpu_seconds(pid) - before) * 1000 * interval_ms / FLUSH_SECONDS


@row
def tick(rounds: int) -> Iterator[Figure]:
    """CPU time for each tick at 10 Hz"""
    def ours(defaults: str) -> float:
        with hwtallyd(100, f"--set=sample.defaults={defaults}") as daemon:
            # A query brings on the first flush, which also sets up the database.
            daemon.get("/v1/history?metrics=event.*")
            time.sleep(0.25)
            cost = cpu_us_per_tick(daemon.pid, 100)
            require(daemon.json("/v1/status")["seq"] >= 10 * FLUSH_SECONDS, "ticks were left out")
            return cost

    def perf() -> float:
        with perf_stat(100) as pid:
            return cpu_us_per_tick(pid, 100)

    peer, events, floor, defaults = alternate(
        rounds, perf, lambda: ours("no"), lambda: read_floor(100, FLUSH_SECONDS).cpu_us_per_tick,
        lambda: ours("yes"))
    yield Figure("CPU per tick, 8 events", "us", events, "floor", floor, Target(most=1.5))
    yield Figure("CPU per tick, 8 events", "us", events, "perf stat", peer, Target(most=0.35))
    yield Figure("the same with the defaults", "us", defaults, "floor", floor, Target(most=2.2))


@row
def stolen(rounds: int) -> Iterator[Figure]:
    """time taken from a busy thread on another CPU, at 100 Hz"""
    require(len(CPUS) > 1, "it needs two CPUs")

    def lost_us_per_tick() -> float:
        return numbers(*pinned(CPUS[-1]), built("spin"), "watch", 1000)[0] / 1000 / 100

    def ours() -> float:
        with hwtallyd(10, launcher=pinned(CPUS[0])):
            return lost_us_per_tick()

    def perf() -> float:
        with perf_stat(10, launcher=pinned(CPUS[0])):
            return lost_us_per_tick()

    with_us, alone, with_perf = alternate(rounds, ours, lost_us_per_tick, perf)
    yield Figure("time taken per tick", "us", [a - b for a, b in zip(with_us, alone)],
                 "perf stat", [a - b for a, b in zip(with_perf, alone)], Target(most=1))


@row
def memory(rounds: int) -> Iterator[Figure]:
    """resident memory, after a minute and queries to a day of history"""
    node = NoisyNode(cpus=os.cpu_count() or 1, kinds=len(EVENTS), hours=24)
    queries = [f"from={START}&to={node.end}&metrics=event.*",
               f"from={START}&to={node.end}&metrics=event.cycles&by=cpu&step=5m&format=csv",
               f"from={START}&to={START + 3600}&metrics=event.*&by=socket",
               "from=-1m"]

    def perf(interval_ms: int) -> float:
        with perf_stat(interval_ms) as pid:
            return resident_mib(pid)

    with scratch() as folder:
        db = node.database(folder)

        def ours(interval_ms: int) -> float:
            with hwtallyd(interval_ms, "--set=store.keep_raw=48h", db=db) as daemon:
                time.sleep(RING_SECONDS + 2)
                daemon.get("/v1/snapshot")
                daemon.get("/metrics")
                for query in queries:
                    require(len(daemon.get(f"/v1/history?{query}")) > 1000, f"{query} is empty")
                time.sleep(0.2)
                return resident_mib(daemon.pid)

        for interval_ms in 100, 10:
            daemon, peer = alternate(rounds, partial(ours, interval_ms), partial(perf, interval_ms))
            yield Figure(f"resident memory at {interval_ms} ms", "MiB", daemon, "perf stat", peer,
                         Target(most=0.8))
