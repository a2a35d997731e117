"""The time and memory that "hwtally jobs" takes for a long list."""
import csv
import json
import time
from typing import Iterator

from contenders import Server, hwtallyd
from figures import Figure, Target, alternate, row
from programs import BUILD, cpu_seconds, output, require
from rows_mkl import timed

N_JOBS = 5000
BURST = 100


def pass_jobs(server: Server) -> None:
    for first in range(0, N_JOBS, BURST):
        output("curl", "-sSf", "--unix-socket", server.socket, "-X", "POST",
               f"http://localhost/v1/jobs/[{first + 1}-{first + BURST}]?{{uid=1,end=yes}}")
        time.sleep(0.1)


@row
def job_list(rounds: int) -> Iterator[Figure]:
    """Listing 5,000 stored jobs with the default metrics, against jq's parsing of that list"""
    with hwtallyd(1000, "--set=jobs.track=none", with_events=False) as server:
        pass_jobs(server)

        def ours(form: str) -> tuple[float, float]:
            before = cpu_seconds(server.pid)
            seconds, peak_mb, printed = timed(
                server.folder, BUILD / "hwtally", "--url", f"unix:{server.socket}", "jobs",
                "--limit", N_JOBS, "--format", form)
            seconds += cpu_seconds(server.pid) - before
            (server.folder / form).write_text(printed)
            jobs = json.loads(printed)["jobs"] if form == "json" else \
                list(csv.DictReader(printed.splitlines()))
            require(len({job["job"] for job in jobs}) == N_JOBS, "the list lacks jobs")
            return seconds, peak_mb

        as_json, as_csv, theirs = alternate(
            rounds, lambda: ours("json"), lambda: ours("csv"),
            lambda: timed(server.folder, "jq", "empty", server.folder / "json")[:2])
    for name, runs in ("JSON", as_json), ("CSV", as_csv):
        yield Figure(f"CPU time of both sides, {name}", "s", [run[0] for run in runs],
                     "s, jq", [run[0] for run in theirs], Target(most=1.25))
        yield Figure(f"the client's peak, {name}", "MB", [run[1] for run in runs],
                     "MB", [50] * rounds, Target(most=1))
