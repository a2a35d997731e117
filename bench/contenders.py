"""Starts hwtallyd, its peers and the floors, each on loopback and in a scratch folder."""
import json
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Optional, Sequence

from programs import (BUILD, PATIENCE_SECONDS, built, free_port, numbers, require, running, scratch,
                      unpacked)

EVENTS = ["cpu-clock", "context-switches", "cpu-migrations", "page-faults", "minor-faults",
          "major-faults", "alignment-faults", "emulation-faults"]
FLUSH_SECONDS = 5  # the daemon's default
NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Server:
    port: int
    folder: Path
    pid: int = 0

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def socket(self) -> Path:
        return self.folder / "api.sock"

    def get(self, path: str) -> bytes:
        with NO_PROXY.open(f"http://{self.address}{path}", timeout=PATIENCE_SECONDS) as reply:
            return bytes(reply.read())

    def json(self, path: str) -> Any:
        return json.loads(self.get(path))

    @contextmanager
    def started(self, *command: object, ready_path: str) -> Iterator["Server"]:
        with running(*command, ready=lambda: self.get(ready_path)) as self.pid:
            yield self


@contextmanager
def hwtallyd(interval_ms: int, *flags: object, db: Optional[Path] = None,
             launcher: tuple[object, ...] = (), with_events: bool = True) -> Iterator[Server]:
    """It counts the default metrics and usually EVENTS, and stores them."""
    with scratch() as folder:
        server = Server(free_port(), folder)
        events = [f"--event={event.replace('-', '_')}={event}" for event in EVENTS if with_events]
        (folder / "hwtally.conf").touch()
        with server.started(*launcher, BUILD / "hwtallyd", "-c", folder / "hwtally.conf",
                            "--run-dir", folder, "--db", db or folder / "history.db",
                            "--listen", server.address, "--listen", f"unix:{server.socket}",
                            "--interval", f"{interval_ms}ms", *events, *flags,
                            ready_path="/healthz"):
            if with_events:
                require_counted(server.json("/v1/snapshot?metrics=event.*&after=0"))
            yield server


def require_counted(snapshot: Any) -> None:
    require(len(snapshot["values"]) == len(EVENTS), "hwtallyd does not give every event")
    for value in snapshot["values"]:
        require(value["value"] is not None, f"{value['metric']} is missing: {value.get('detail')}")


@contextmanager
def perf_stat(interval_ms: int, launcher: tuple[object, ...] = ()) -> Iterator[int]:
    """Gives its pid."""
    with scratch() as folder:
        csv = folder / "perf.csv"
        with running(*launcher, "perf", "stat", "-a", "-A", "-x,", "-I", interval_ms,
                     "-e", ",".join(EVENTS), "-o", csv,
                     ready=lambda: EVENTS[-1] in csv.read_text()) as pid:
            time.sleep(interval_ms / 2000)  # so that a whole number of ticks follows
            yield pid


@dataclass
class Ticking:
    ticks_per_second: float
    cpu_us_per_tick: float


def read_floor(interval_ms: int, seconds: int) -> Ticking:
    rate, cpu_ns = numbers(built("read_floor"), interval_ms, seconds * 1000)
    return Ticking(rate, cpu_ns / 1000)


@contextmanager
def http_floor() -> Iterator[Server]:
    with scratch() as folder:
        server = Server(free_port(), folder)
        with server.started(built("http_floor"), server.port, ready_path="/"):
            yield server


@contextmanager
def node_exporter(collectors: Sequence[str] = ("perf",),
                  family: bytes = b"node_perf_") -> Iterator[Server]:
    """With only those collectors, one of which must give that family."""
    with scratch() as folder:
        server = Server(free_port(), folder)
        with server.started(unpacked("prometheus-node-exporter", "prometheus-node-exporter"),
                            f"--web.listen-address={server.address}",
                            *(f"--collector.{name}" for name in collectors),
                            "--collector.disable-defaults", "--web.disable-exporter-metrics",
                            ready_path="/metrics"):
            require(family in server.get("/metrics"), "node_exporter counts nothing")
            yield server


@contextmanager
def prometheus(blocks: Path) -> Iterator[Server]:
    """It scrapes nothing, and leaves the blocks as they are."""
    with scratch() as folder:
        server = Server(free_port(), folder)
        (folder / "prometheus.yml").touch()
        with server.started(unpacked("prometheus", "prometheus"),
                            f"--config.file={folder}/prometheus.yml",
                            f"--web.listen-address={server.address}",
                            f"--storage.tsdb.path={blocks}", "--storage.tsdb.retention.time=50y",
                            "--storage.tsdb.max-block-duration=2h", ready_path="/-/ready"):
            yield server
