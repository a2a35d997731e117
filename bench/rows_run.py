"""What "hwtally run" adds to a CPU-bound program."""
import json
import resource
from pathlib import Path
from typing import Iterator

from contenders import hwtallyd
from figures import Figure, Target, alternate, row
from programs import BUILD, ROOT, built, cpu_seconds, numbers, output, require, scratch

STARTS = 40  # in each round


def seconds_per_round(*command: object) -> float:
    """The CPU time of a command and its descendants, over the number that it prints, if any."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    rounds = float(output(*command) or 1)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / rounds


@row
def startup(rounds: int) -> Iterator[Figure]:
    """CPU time of "hwtally run -- true", which each rank pays"""
    def ms_per_start(*command: object) -> float:
        return 1000 * sum(seconds_per_round(*command) for _ in range(STARTS)) / STARTS

    with scratch() as folder, hwtallyd(1000, with_events=False) as daemon:
        def ours(socket: Path) -> float:
            client = (BUILD / "hwtally", "--url", f"unix:{socket}", "run")
            output(*client, "-o", folder / "report.json", "--", "true")
            report = json.loads((folder / "report.json").read_text())
            require(any(line["metric"] == "cpu.page_faults" and line["total"]
                        for line in report["rows"]), "hwtally run counted nothing")
            return ms_per_start(*client, "--", "true")

        both: list[float] = []

        def with_daemon() -> float:
            before = cpu_seconds(daemon.pid)
            client_ms = ours(daemon.socket)
            # A query brings on the flush that stores the jobs.
            daemon.get("/v1/history?metrics=cpu.busy&from=-1s")
            both.append(client_ms + 1000 * (cpu_seconds(daemon.pid) - before) / (STARTS + 1))
            return client_ms

        alone, peer, served = alternate(rounds, lambda: ours(folder / "none"),
                                        lambda: ms_per_start("perf", "stat", "true"), with_daemon)
        listed = output(BUILD / "hwtally", "--url", f"unix:{daemon.socket}", "jobs",
                        "--limit", 5000, "--format", "json")
        require(len(json.loads(listed)["jobs"]) == rounds * (STARTS + 1),
                "the daemon did not count every run")
    yield Figure("CPU time, no daemon", "ms", alone, "perf stat", peer, Target(most=0.8))
    yield Figure("with a daemon", "ms", served, "perf stat", peer, Target(most=0.8))
    yield Figure("the same, plus the daemon's", "ms", both, "perf stat", peer, Target(most=0.8))


def overhead(rounds: int, seconds_of_work: int) -> Iterator[Figure]:
    work = (built("spin"), "work", 1000 * seconds_of_work)
    with scratch() as folder, hwtallyd(1000) as daemon:
        # Stacks are sampled once a process maps a library with the name of an MPI.
        mpi = folder / "libmpi.so.12"
        mpi.with_suffix(".c").write_text("int MPI_Init(void) { return 0; }\n")
        output("cc", "-shared", "-o", mpi, mpi.with_suffix(".c"))

        def measured(stacks: bool) -> float:
            before = cpu_seconds(daemon.pid)
            seconds = seconds_per_round(BUILD / "hwtally", "--url", f"unix:{daemon.socket}", "run",
                                        "-o", folder / "report.json",
                                        "--", "env", f"LD_PRELOAD={mpi if stacks else ''}", *work)
            seconds += cpu_seconds(daemon.pid) - before
            report = json.loads((folder / "report.json").read_text())
            found = {line["metric"] for line in report["rows"] if line["total"] is not None}
            require("cpu.page_faults" in found, "hwtally run counted nothing")
            require(("mpi.share" in found) == stacks, "stacks were not sampled as intended")
            return seconds

        counted, alone, sampled = alternate(rounds, lambda: measured(stacks=False),
                                            lambda: seconds_per_round("env", *work),
                                            lambda: measured(stacks=True))
    yield Figure("CPU time, counted", "s", counted, "alone", alone, Target(most=1.005))
    yield Figure("CPU time, stacks sampled", "s", sampled, "alone", alone, Target(most=1.05))


@row
def run(rounds: int) -> Iterator[Figure]:
    """CPU time of a 3 s program with "hwtally run" around it, the daemon's included"""
    yield from overhead(rounds, 3)


@row
def longrun(rounds: int) -> Iterator[Figure]:
    """The same for a 10 s program, in which the fixed cost weighs less"""
    yield from overhead(rounds, 10)


@row
def profile(rounds: int) -> Iterator[Figure]:
    """CPU time of a loop, and of calls to MKL, with "hwtally run --profile" around them"""
    mkl = output(ROOT / "scripts/get-mkl").strip()
    with scratch() as folder:
        output("gfortran", "-O2", "-g", "-J", folder, "-o", folder / "solver",
               ROOT / "tests/cli/profile_seven_sites.f90", f"-L{mkl}/lib",
               f"-Wl,-rpath,{mkl}/lib,--no-as-needed", "-lmkl_gf_lp64", "-lmkl_sequential",
               "-lmkl_core")

        def profiled(*work: object) -> float:
            report = folder / "report.json"
            cost = seconds_per_round(BUILD / "hwtally", "--url", f"unix:{folder}/none", "run",
                                     "--profile", "-o", report, "--", *work)
            found = json.loads(report.read_text())["profile"]
            require(found["seconds"] > 4 and not found["lost"], "the profile lacks samples")
            require(sum(line["share"] for line in found["callers"] if line["line"] is None) < 0.02,
                    "the profile lacks callers")
            return cost

        def compare(measure: str, *work: object) -> Figure:
            ours, alone = alternate(rounds, lambda: profiled(*work),
                                    lambda: seconds_per_round(*work))
            return Figure(measure, "s", ours, "alone", alone, Target(most=1.03))

        yield compare("CPU time, a 5 s loop", built("spin"), "work", 5000)
        yield compare("CPU time a round, 10 s of MKL", folder / "solver", 10, "rounds")


TREES = {
    "one busy process": "./known spin 4",
    "128 ranks that wake often":
        "for i in $(seq 0 127); do PMI_RANK=$i PMI_SIZE=128 ./known doze 4 & done; wait",
    "4,000 execs in a row": "for _ in $(seq 4000); do /bin/true; done",
    "forks that share 2 GiB": "for _ in 1 2; do ./known inherited 2048; done; sleep 1",
    "a script's short ones": "for _ in $(seq 400); do sleep 0.01; done",
}


@row
def meter(rounds: int) -> Iterator[Figure]:
    """CPU time that "hwtally run" takes to measure a tree of processes, against its wall time"""
    with scratch() as folder:
        output("cc", "-O1", "-o", folder / "known", ROOT / "tests/cli/run_known.c")

        def measured(script: str) -> tuple[float, float]:
            own = "cut -d' ' -f1 /proc/$PPID/schedstat"
            before, after = numbers(BUILD / "hwtally", "--url", f"unix:{folder}/none", "run",
                                    "-o", folder / "report.json", "--",
                                    "sh", "-c", f"cd {folder}; {own}; {script}; {own}")
            report = json.loads((folder / "report.json").read_text())
            return (after - before) / 1e9, report["wallclock"]

        for name, script in TREES.items():
            cpu, wall = zip(*(measured(script) for _ in range(rounds)))
            yield Figure(name, "s", cpu, "of wall time", wall, Target(most=0.01))
