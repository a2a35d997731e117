"""Runs programs, and measures them from outside with all their threads and children."""
import os
import re
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/main"
CPUS = sorted(os.sched_getaffinity(0))
PATIENCE_SECONDS = 60


class Failure(Exception):
    """A row cannot be measured, or a contender did not do the work that it is timed for."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def words(command: tuple[object, ...]) -> list[str]:
    return [str(word) for word in command]


def output(*command: object) -> str:
    result = subprocess.run(words(command), capture_output=True, text=True, check=False)
    require(result.returncode == 0, f"{' '.join(words(command))} failed: {result.stderr.strip()}")
    return result.stdout


def numbers(*command: object) -> list[float]:
    return [float(word) for word in output(*command).split()]


def built(name: str) -> Path:
    return BUILD / "bench" / name


def unpacked(package: str, program: str) -> Path:
    output(ROOT / "scripts/deps", "unpack", package)
    return ROOT / "build/tools/usr/bin" / program


def pinned(cpu: int) -> tuple[object, ...]:
    """The words to put before a command."""
    return ("taskset", "-c", cpu)


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder on a disk, which /tmp may not be, with a path short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="hwtally-bench.", dir="/var/tmp") as folder:
        yield Path(folder)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def running(*command: object, ready: Callable[[], object]) -> Iterator[int]:
    """Gives the pid once ready() is true and raises no OSError, and ends the program after."""
    with tempfile.TemporaryFile("w+") as log, \
            subprocess.Popen(words(command), stdout=log, stderr=log) as process:
        def check() -> None:
            if process.poll() is not None:
                log.seek(0)
                raise Failure(f"{' '.join(words(command))} ended: {log.read().strip()}")

        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not succeeds(ready):
                check()
                require(time.monotonic() < deadline, f"{command[0]} did not get ready")
                time.sleep(0.02)
            yield process.pid
            check()
        finally:
            process.terminate()


def succeeds(attempt: Callable[[], object]) -> bool:
    try:
        return bool(attempt())
    except OSError:
        return False


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    return [pid] + [member for children in Path(f"/proc/{pid}/task").glob("*/children")
                    for child in children.read_text().split() for member in family(int(child))]


def cpu_seconds(pid: int) -> float:
    # The clock that clock_getcpuclockid(3) gives. It also counts threads that have ended.
    return sum(time.clock_gettime(~member << 3 | 2) for member in family(pid))


def resident_mib(pid: int) -> float:
    """A page that two of the processes share counts twice."""
    return sum(int(field(f"/proc/{member}/smaps_rollup", "Rss").split()[0])
               for member in family(pid)) / 1024


def field(path: str, key: str) -> str:
    match = re.search(rf"^{key}\s*:\s*(.*)", Path(path).read_text(), re.MULTILINE)
    return match[1] if match else ""


def describe_machine() -> str:
    guest = " in a virtual machine" if "hypervisor" in field("/proc/cpuinfo", "flags") else ""
    return (f"{len(CPUS)} CPUs ({field('/proc/cpuinfo', 'model name') or os.uname().machine})"
            f"{guest}, Linux {os.uname().release}, load {os.getloadavg()[0]:.1f}")
