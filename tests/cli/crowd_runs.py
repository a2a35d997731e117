"""Registers and ends many runs, while as many containers come and go in a folder.

    crowd_runs.py SOCKET PID RUNS CGROUP_ROOT

The figures are printed as JSON.
"""
import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

from access_caller import Caller

root, pid, n_runs = Caller(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
docker = Path(sys.argv[4], "docker")


def ask(method, request):
    with root.ask(method, request) as reply:
        assert reply.status < 300, (request, reply.read())
        return json.load(reply)


def descriptors_and_watches():
    total = 0
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += 1 + info.read_text().count("inotify wd:")
    return total


def run_and_measure(child, numbers):
    for n in numbers:
        box = docker / f"{n:012x}{0:052x}"
        box.mkdir(parents=True)
        (box / "cgroup.events").touch()
        (box / "cgroup.procs").write_text(str(child.pid))
        job = ask("POST", f"/v1/jobs?pid={child.pid}")["job"]
        assert ask("POST", f"/v1/jobs/{job}?end=yes")["state"] == "finished"
        shutil.rmtree(box)
    # Past the next flush.
    seq = ask("GET", "/v1/status")["seq"]
    ask("GET", f"/v1/snapshot?after={seq + 11}")
    return ask("GET", "/v1/status"), descriptors_and_watches()


with subprocess.Popen("cat", stdin=subprocess.PIPE) as waiting:
    early, early_fds = run_and_measure(waiting, range(n_runs // 2))
    late, late_fds = run_and_measure(waiting, range(n_runs // 2, n_runs))
print(json.dumps({
    "runs": n_runs, "running": late["jobs"], "dropped": late["store"]["dropped_jobs"],
    "more_fds": late_fds - early_fds, "resident_kib": late["resident_bytes"] >> 10,
    "more_kib": (late["resident_bytes"] - early["resident_bytes"]) >> 10,
}))
