"""What reading the whole node costs, beside peers that read the same files."""
import os
import time
from functools import partial
from typing import Iterator

from contenders import hwtallyd, node_exporter
from figures import Figure, Target, alternate, row
from programs import (ROOT, built, cpu_seconds, numbers, output, require, resident_mib, running,
                      scratch)

COLLECTORS = ("cpu stat loadavg meminfo meminfo_numa vmstat pressure netdev netclass infiniband "
              "diskstats mountstats filesystem edac hwmon rapl").split()
SETTLING_SECONDS = 6
SECONDS = 60  # a whole number of the daemon's flushes and searches, and enough to fill its ring


def side_by_side() -> list[list[float]]:
    """CPU microseconds a second, and resident MiB, of hwtallyd, node_exporter and sadc.

    The last is hwtallyd without the top processes, which sadc does not read."""
    output(ROOT / "scripts/deps", "unpack", "sysstat", "libsensors5")
    libraries = next((ROOT / "build/tools/usr/lib").glob("*/libsensors.so.5")).parent
    with scratch() as folder, hwtallyd(1000, with_events=False) as daemon, \
            hwtallyd(1000, "--set=processes.top=0", with_events=False) as sources_only, \
            node_exporter(COLLECTORS, b"node_disk_") as exporter, \
            running("env", f"LD_LIBRARY_PATH={libraries}",
                    ROOT / "build/tools/usr/lib/sysstat/sadc", "-S", "DISK", 1, 10 * SECONDS,
                    folder / "sa",
                    ready=lambda: os.path.getsize(folder / "sa")) as sadc:
        pids = [daemon.pid, exporter.pid, sadc, sources_only.pid]

        def scrape(seconds: int) -> None:
            for _ in range(seconds):
                exporter.get("/metrics")
                time.sleep(1 - (time.monotonic() - start) % 1)

        start = time.monotonic()
        scrape(SETTLING_SECONDS)
        before = [cpu_seconds(pid) for pid in pids]
        scrape(SECONDS)
        costs = [[(cpu_seconds(pid) - spent) * 1e6 / SECONDS, resident_mib(pid)]
                 for pid, spent in zip(pids, before)]
        for series in daemon.json("/v1/history?metrics=cpu.user,disk.write,fs.used&from=-30s"
                                  "&to=-10s&step=1s")["series"]:
            require(None not in series["values"][1:-1],
                    f"{series['metric']} has a gap")
        return costs


@row
def node(rounds: int) -> Iterator[Figure]:
    """CPU time and memory with all defaults at 1 s, beside node_exporter and sadc"""
    whole, exporter, sadc, sources_only = zip(*(side_by_side() for _ in range(rounds)))
    for measure, unit, column, ours, name, peer, most in [
            ("CPU time a second", "us", 0, whole, "node_exporter", exporter, 0.2),
            ("the same without processes", "us", 0, sources_only, "sadc", sadc, 0.6),
            ("resident memory", "MiB", 1, whole, "node_exporter", exporter, 0.6)]:
        yield Figure(measure, unit, [cost[column] for cost in ours], name,
                     [cost[column] for cost in peer], Target(most=most))


@row
def devices(rounds: int) -> Iterator[Figure]:
    """time per tick and memory for each device, from 280 to 2,800 disks, ports and mounts"""
    def cost_per_device(sets: int) -> list[float]:
        with scratch() as folder:
            tick_ns, grown_bytes = numbers(built("scale"), 2, folder, sets)
        return [tick_ns / sets / 280, grown_bytes / 1024 / sets / 280]

    few, many = alternate(rounds, partial(cost_per_device, 1), partial(cost_per_device, 10))
    for column, (measure, unit) in enumerate([("time per tick", "ns"), ("memory", "KiB")]):
        yield Figure(f"{measure} per device at 2800", unit, [cost[column] for cost in many],
                     "at 280", [cost[column] for cost in few], Target(most=1))
