"""What it costs to find the top processes."""
import json
import subprocess
import time
from contextlib import ExitStack
from typing import Iterator

from contenders import hwtallyd
from figures import Figure, Target, row
from programs import BUILD, ROOT, cpu_seconds, output, require, running

N_PROCESSES = 2000
N_ACTIVE = 100
SECONDS = 30  # three looks


def side_by_side(pidstat: object) -> list[float]:
    """CPU microseconds a second of a daemon that looks, of one that does not, and of pidstat."""
    with hwtallyd(1000, with_events=False) as looking, \
            hwtallyd(1000, "--set=processes.top=0", with_events=False) as blind, \
            running(pidstat, 1, ready=lambda: True) as peer:
        pids = [looking.pid, blind.pid, peer]
        time.sleep(3)
        before = [cpu_seconds(pid) for pid in pids]
        time.sleep(SECONDS)
        costs = [(cpu_seconds(pid) - start) / SECONDS * 1e6 for pid, start in zip(pids, before)]
        require(json.loads(output(BUILD / "hwtally", "processes", "--from=-1m", "--format=json",
                                  f"--url=unix:{looking.socket}"))["processes"],
                "the daemon found no process")
        return costs


@row
def processes(rounds: int) -> Iterator[Figure]:
    """finding and storing the top processes among 2,000, of which 100 run, beside pidstat 1"""
    output(ROOT / "scripts/deps", "unpack", "sysstat", "libsensors5")
    with ExitStack() as crowd:
        for i in range(N_PROCESSES):
            command = (["bash", "-c", "while read -rt 2; (($? > 128)); do :; done"]
                       if i < N_ACTIVE else ["sleep", "3600"])
            process = crowd.enter_context(subprocess.Popen(
                command, stdin=subprocess.PIPE if i < N_ACTIVE else subprocess.DEVNULL))
            crowd.callback(process.kill)
        pidstat = ROOT / "build/tools/usr/bin/pidstat"
        looking, blind, peer = zip(*(side_by_side(pidstat) for _ in range(rounds)))
    yield Figure("CPU time a second", "us", [a - b for a, b in zip(looking, blind)], "pidstat 1",
                 list(peer), Target(most=0.05))
