"""The store against Prometheus, on the same counts."""
import math
import time
from pathlib import Path
from statistics import mean
from typing import Iterable, Iterator

from contenders import EVENTS, FLUSH_SECONDS, Server, hwtallyd, prometheus
from figures import Figure, Target, alternate, row
from noisy import START, NoisyNode
from programs import require, scratch


def size(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files)


@row
def disk(rounds: int) -> Iterator[Figure]:
    """bytes on disk for each raw value: all our files, against Prometheus' chunks alone"""
    ours, peer = [], []
    for seed in range(rounds):
        node = NoisyNode(cpus=25, kinds=len(EVENTS), hours=2, seed=seed)
        with scratch() as folder:
            node.database(folder, FLUSH_SECONDS)
            ours.append(size(folder.iterdir()) / node.values)
        peer.append(size(node.blocks().glob("*/chunks/*")) / node.values)
    yield Figure("disk per raw value", "B", ours, "Prometheus", peer, Target(most=0.85))


def answer_ms(server: Server, path: str) -> float:
    start = time.perf_counter()
    server.get(path)
    return (time.perf_counter() - start) * 1000


@row
def query(rounds: int) -> Iterator[Figure]:
    """24 h of one node metric on 256 CPUs, at the default step"""
    node = NoisyNode(cpus=256, kinds=1, hours=24)
    with scratch() as folder, prometheus(node.blocks()) as peer, \
            hwtallyd(1000, "--set=store.keep_raw=48h", db=node.database(folder)) as daemon:
        our_path = f"/v1/history?metrics=event.instructions&from={START}&to={node.end}"
        our_values = daemon.json(our_path)["series"][0]["values"]
        step = round((node.end - START) / len(our_values))
        their_path = (f"/api/v1/query_range?query=sum(rate(instructions_total[{step}s]))"
                      f"&start={START + step}&end={node.end}&step={step}")
        their_values = [float(value)
                        for _, value in peer.json(their_path)["data"]["result"][0]["values"]]
        require(len(our_values) == len(their_values)
                and math.isclose(mean(our_values), mean(their_values), rel_tol=1e-3),
                "hwtallyd and Prometheus give different answers")
        ours, theirs = alternate(rounds, lambda: answer_ms(daemon, our_path),
                                 lambda: answer_ms(peer, their_path))
    yield Figure("a day of a node metric", "ms", ours, "Prometheus", theirs, Target(most=1))
