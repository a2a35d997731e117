"""What eight GPUs of the test library add to the daemon. tests/hardware measures a real one."""
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from contenders import Server, hwtallyd
from figures import Figure, Target, alternate, row
from programs import BUILD, ROOT, output, require, resident_mib, scratch
from rows_cost import RING_SECONDS

LIBRARY = "tests/nvml/libnvidia-ml.so.1"
HANG_SECONDS = 5


@contextmanager
def node_with(n_gpus: int, interval_ms: int) -> Iterator[tuple[Server, list[Path]]]:
    """Gives the daemon, and the files that tell each GPU what to do."""
    output(ROOT / "scripts/build", "main", LIBRARY)
    with scratch() as folder:
        files = [folder / f"0000:0{i}:00.0" for i in range(n_gpus)]
        (folder / "drivers").mkdir()
        for file in files:
            (folder / "drivers/nvidia" / file.name).mkdir(parents=True)
            file.write_text("blocks=66 gpm20=1000 gpm21=1000")
        launcher = ("unshare", "-m", "sh", "-c",
                    'mount --bind "$0" /sys/bus/pci/drivers && exec "$@"', folder / "drivers",
                    "env", f"LD_LIBRARY_PATH={(BUILD / LIBRARY).parent}", f"FAKE_NVML={folder}")
        with hwtallyd(interval_ms, launcher=launcher, with_events=False) as daemon:
            yield daemon, files


def require_values(daemon: Server, n_gpus: int) -> None:
    values = daemon.json("/v1/snapshot?metrics=gpu.flops_dp&by=gpu")["values"]
    require(sum(value["value"] is not None for value in values) == n_gpus, "a GPU has no value")


@row
def gpus(rounds: int) -> Iterator[Figure]:
    """eight GPUs of the test library: resident memory, and ticks while their driver hangs"""
    def added_megabytes() -> float:
        with node_with(8, 1000) as (eight, _), node_with(0, 1000) as (none, _):
            time.sleep(RING_SECONDS + 2)
            require_values(eight, 8)
            for path in ("/v1/snapshot?by=gpu", "/metrics?by=gpu", "/v1/history?from=-1m"):
                eight.get(path)
                none.get(path)
            time.sleep(0.2)
            return (resident_mib(eight.pid) - resident_mib(none.pid)) * 1.048576

    def ticks_per_second(words: str) -> float:
        with node_with(8, 100) as (daemon, files):
            time.sleep(1.5)
            require_values(daemon, 8)
            for file in files:
                file.write_text(words)
            seq, start = daemon.json("/v1/status")["seq"], time.monotonic()
            time.sleep(HANG_SECONDS)
            ticks = daemon.json("/v1/status")["seq"] - seq
            return float(ticks / (time.monotonic() - start))

    yield Figure("memory added by 8 GPUs", "MB", [added_megabytes() for _ in range(rounds)],
                 "allowed", [2] * rounds, Target(most=1))
    hung, well = alternate(rounds, lambda: ticks_per_second("hang=1"),
                           lambda: ticks_per_second("blocks=66"))
    yield Figure("ticks while the driver hangs", "/s", hung, "otherwise", well, Target(least=0.97))
