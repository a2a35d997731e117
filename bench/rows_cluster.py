"""A thousand simulated nodes in VictoriaMetrics, put there by hwtally push."""
import contextlib
import json
import math
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Iterator

from contenders import Server
from figures import Figure, Target, alternate, row
from programs import (BUILD, CPUS, PATIENCE_SECONDS, ROOT, free_port, output, require, scratch,
                      unpacked)

NODES = 1000
MINUTES = 5
LONG_MINUTES = 960
IPC = ("sum(increase(hwtally_cpu_instructions_total{0}[4m])) / "
       "sum(increase(hwtally_cpu_cycles_total{0}[4m]))")


@contextlib.contextmanager
def victoria_metrics() -> Iterator[Server]:
    with scratch() as folder:
        server = Server(free_port(), folder)
        with server.started(unpacked("victoria-metrics", "victoria-metrics"),
                            f"-httpListenAddr={server.address}", f"-storageDataPath={folder}/data",
                            "-search.latencyOffset=1ms", "-search.disableCache",
                            ready_path="/health"):
            yield server


@contextlib.contextmanager
def simulated_node(minutes: int) -> Iterator[tuple[Server, int]]:
    """A daemon on the history of a large node, and a time shortly before that ends."""
    with scratch() as folder:
        end = int(time.time()) - 20
        output("env", "-C", ROOT, BUILD / "tests/tools/simulated_node", folder / "history.db",
               minutes)
        daemon = Server(free_port(), folder)
        (folder / "hwtally.conf").touch()
        # It measures this machine too, but so seldom that this adds next to nothing.
        with daemon.started(BUILD / "hwtallyd", "-c", folder / "hwtally.conf", "--run-dir", folder,
                            "--db", folder / "history.db", "--listen", daemon.address,
                            "--listen", f"unix:{daemon.socket}", "--interval", "1m",
                            ready_path="/v1/status"):
            yield daemon, end


def push(daemon: Server, engine: Server, nodes: int) -> None:
    def push_one(number: int) -> None:
        output(BUILD / "hwtally", "push", "--once", "--url", f"unix:{daemon.socket}",
               "--state", daemon.folder / f"{number}.json", "--label", f"instance=n{number:04}",
               f"http://{engine.address}/api/v1/write")

    with ThreadPoolExecutor(len(CPUS) + 1) as pool:
        list(pool.map(push_one, range(nodes)))


def ask(engine: Server, query: str, at: int) -> Any:
    words = urllib.parse.urlencode({"query": query, "time": at})
    return engine.json(f"/api/v1/query?{words}")["data"]["result"]


def number(engine: Server, query: str, at: int) -> float:
    result = ask(engine, query, at)
    return float(result[0]["value"][1]) if result else math.nan


def wait_for_nodes(engine: Server, nodes: int, at: int) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while number(engine, "count(hwtally_seconds_total)", at) != nodes:
        require(time.monotonic() < deadline, "VictoriaMetrics does not show every node")
        engine.get("/internal/force_flush")
        time.sleep(0.5)
    engine.get("/internal/force_flush")


def own_metric(engine: Server, name: str) -> float:
    return sum(float(line.split()[-1]) for line in engine.get("/metrics").decode().splitlines()
               if line.startswith(name))


def milliseconds(work: Callable[[], object]) -> Callable[[], float]:
    def timed() -> float:
        start = time.perf_counter()
        for _ in range(5):
            work()
        return (time.perf_counter() - start) * 1000 / 5
    return timed


def bytes_per_sample() -> Figure:
    with simulated_node(LONG_MINUTES) as (daemon, end), victoria_metrics() as engine:
        push(daemon, engine, 1)
        wait_for_nodes(engine, 1, end)
        series = number(engine, 'count({instance="n0000"})', end)
        size = own_metric(engine, "vm_data_size_bytes")
        samples = own_metric(engine, 'vm_rows{type="storage/')
        # The first sample only starts the counters, and has no gauges.
        require(samples >= series * (LONG_MINUTES * 4 - 1), "VictoriaMetrics lacks samples")
    return Figure(f"disk per sample, {series:.0f} series", "B", [size / samples],
                  "B, time and value", [16], Target(most=0.25))


@row
def cluster(rounds: int) -> Iterator[Figure]:
    """the IPC of 1,000 simulated nodes that have pushed to VictoriaMetrics; bytes there"""
    yield bytes_per_sample()
    with simulated_node(MINUTES) as (daemon, end), victoria_metrics() as engine:
        push(daemon, engine, NODES)
        wait_for_nodes(engine, NODES, end)
        span = f"from={end - 240}&to={end}"
        ipc = daemon.json(f"/v1/history?metrics=cpu.ipc&total=yes&{span}")["series"][0]["values"][0]
        whole, tenth = IPC.format(""), IPC.format('{instance=~"n00.."}')
        require(math.isclose(number(engine, whole, end), ipc, rel_tol=0.01),
                "VictoriaMetrics and the node give different answers")

        def client() -> str:
            return output(BUILD / "hwtally", "--cluster", f"http://{engine.address}", "history",
                          "-m", "cpu.ipc", "--total", "--from", end - 240, "--to", end,
                          "--format", "json")

        def floor() -> str:
            return output("curl", "-sSf", "--noproxy", "*", f"http://{engine.address}/api/v1/query",
                          "-d", f"time={end}", "--data-urlencode", "query={__name__=~'hwtally_("
                          "cpu_instructions|cpu_cycles|seconds)_total'}[4m]")

        series = json.loads(client())["series"]
        require(len(series) >= NODES
                and all(math.isclose(each["values"][0], ipc, rel_tol=0.01) for each in series),
                "hwtally --cluster and the node give different answers")
        all_nodes, some_nodes, ours, raw = alternate(
            rounds, milliseconds(lambda: ask(engine, whole, end)),
            milliseconds(lambda: ask(engine, tenth, end)), milliseconds(client),
            milliseconds(floor))
    yield Figure("PromQL, IPC of 1,000 nodes", "ms", all_nodes, "ms, 10 x that of 100",
                 [10 * each for each in some_nodes], Target(most=1.5))
    yield Figure("--cluster, IPC of each node", "ms", ours, "ms, curl of the counters", raw,
                 Target(most=4))
