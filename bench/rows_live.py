"""How fast live values reach a reader: by request, on a stream, and from shared memory."""
import json
import re
import socket
import time
from datetime import datetime
from functools import partial
from statistics import median
from typing import Iterator

from contenders import Server, http_floor, hwtallyd, node_exporter, read_floor, require_counted
from figures import Figure, Target, alternate, row
from programs import PATIENCE_SECONDS, built, cpu_seconds, numbers, output, require

STREAM_SECONDS = 2
CROWD_SECONDS = 2
HISTORY = "/v1/history?from=-2s"


def requests_per_second(server: Server, path: str) -> tuple[float, float]:
    """And the server's CPU time for each, in microseconds."""
    before = cpu_seconds(server.pid)
    report = output("wrk", "-t1", "-c1", "-d1s", f"http://{server.address}{path}")
    require("Non-2xx" not in report and "Socket errors" not in report, report)
    used_us = 1e6 * (cpu_seconds(server.pid) - before)
    return (float(re.findall(r"Requests/sec:\s*(\S+)", report)[0]),
            used_us / int(re.findall(r"(\d+) requests in", report)[0]))


def answers_per_second(server: Server, path: str, connections: int) -> float:
    """Refusals are allowed, and do not count."""
    report = output("wrk", "-t1", f"-c{connections}", f"-d{CROWD_SECONDS}s",
                    f"http://{server.address}{path}")
    refused = sum(map(int, re.findall(r"Non-2xx or 3xx responses: (\d+)", report)))
    return (int(re.findall(r"(\d+) requests in", report)[0]) - refused) / CROWD_SECONDS


@row
def crowd(rounds: int) -> Iterator[Figure]:
    """answers in a second past the limits on connections and on waiting requests"""
    with hwtallyd(1000) as daemon:
        for path, within, crowds in ("/metrics", 100, (200, 1000)), (HISTORY, 40, (200,)):
            calm, *crowded = alternate(rounds, *(partial(answers_per_second, daemon, path, n)
                                                 for n in (within, *crowds)))
            for n, ours in zip(crowds, crowded):
                yield Figure(f"{path.partition('?')[0]}, {n} connections", "/s", ours,
                             f"with {within}", calm, Target(least=0.8))


@row
def snapshots(rounds: int) -> Iterator[Figure]:
    """whole snapshots on one TCP connection: their rate, and the server's CPU time for each"""
    with hwtallyd(100) as daemon, http_floor() as bare, node_exporter() as exporter:
        floor, ours, peer = alternate(rounds, lambda: requests_per_second(bare, "/"),
                                      lambda: requests_per_second(daemon, "/v1/snapshot"),
                                      lambda: requests_per_second(exporter, "/metrics"))
    yield Figure("snapshots", "/s", [rate for rate, _ in ours],
                 "floor", [rate for rate, _ in floor], Target(least=0.7))
    yield Figure("server's CPU time a request", "us", [us for _, us in ours],
                 "node_exporter", [us for _, us in peer], Target(most=0.2))


def stream_ages_ms(daemon: Server) -> list[float]:
    """The age on arrival of each snapshot of a stream. They are parsed once it has ended."""
    arrivals = []
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE_SECONDS)
        connection.connect(str(daemon.socket))
        # HTTP/1.0, so that the body does not come in chunks.
        connection.sendall(b"GET /v1/stream?metrics=event.*&interval=1ms HTTP/1.0\r\n\r\n")
        with connection.makefile("rb") as lines:
            require(b" 200 " in lines.readline(), "the daemon refused a stream")
            end = time.time() + STREAM_SECONDS
            for line in lines:
                now = time.time()
                if now > end:
                    break
                arrivals.append((now, line))
    ages = []
    for now, line in arrivals:
        if line.startswith(b"data: "):
            snapshot = json.loads(line[6:])
            require_counted(snapshot)
            taken = datetime.strptime(snapshot["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
            ages.append((now - taken.timestamp()) * 1000)
    require(ages, "the stream had no snapshot")
    return ages


@row
def stream(rounds: int) -> Iterator[Figure]:
    """ticks that a 1 ms stream delivers, and their age on arrival"""
    ages: list[float] = []

    def ticks_per_second(daemon: Server) -> float:
        each = stream_ages_ms(daemon)
        ages.append(median(each))
        return len(each) / STREAM_SECONDS

    with hwtallyd(1000) as daemon:
        ours, floor = alternate(rounds, lambda: ticks_per_second(daemon),
                                lambda: read_floor(1, STREAM_SECONDS).ticks_per_second)
    yield Figure("ticks delivered", "/s", ours, "floor", floor, Target(least=0.95))
    yield Figure("median age on arrival", "ms", ages, "interval", [1] * rounds, Target(most=0.5))


@row
def library(rounds: int) -> Iterator[Figure]:
    """one value from libhwtally, and over HTTP"""
    def reads_per_ms(*source: object) -> float:
        return 1e6 / numbers(built("value_cost"), *source, 300)[0]

    with hwtallyd(10) as daemon:
        ours, http = alternate(rounds, lambda: reads_per_ms("library", daemon.folder),
                               lambda: reads_per_ms("http", daemon.socket))
    yield Figure("reads of one value", "/ms", ours, "HTTP", http, Target(least=100))
