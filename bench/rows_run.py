"""What "hwtally run" adds to a CPU-bound program."""
import json
import resource
from typing import Iterator

from contenders import hwtallyd
from figures import Figure, Target, alternate, row
from programs import BUILD, built, cpu_seconds, output, require, scratch


def command_seconds(*command: object) -> float:
    """The CPU time of a command and all its descendants."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def overhead(rounds: int, seconds_of_work: int) -> Iterator[Figure]:
    work = (built("spin"), "work", 1000 * seconds_of_work)
    with scratch() as folder, hwtallyd(1000) as daemon:
        # Stacks are sampled once a process maps a library with the name of an MPI.
        mpi = folder / "libmpi.so.12"
        mpi.with_suffix(".c").write_text("int MPI_Init(void) { return 0; }\n")
        output("cc", "-shared", "-o", mpi, mpi.with_suffix(".c"))

        def measured(stacks: bool) -> float:
            before = cpu_seconds(daemon.pid)
            seconds = command_seconds(BUILD / "hwtally", "--url", f"unix:{daemon.socket}", "run",
                                      "-o", folder / "report.json",
                                      "--", "env", f"LD_PRELOAD={mpi if stacks else ''}", *work)
            seconds += cpu_seconds(daemon.pid) - before
            report = json.loads((folder / "report.json").read_text())
            found = {line["metric"] for line in report["rows"] if line["total"] is not None}
            require("cpu.page_faults" in found, "hwtally run counted nothing")
            require(("mpi.share" in found) == stacks, "stacks were not sampled as intended")
            return seconds

        counted, alone, sampled = alternate(rounds, lambda: measured(stacks=False),
                                            lambda: command_seconds(*work),
                                            lambda: measured(stacks=True))
    yield Figure("CPU time, counted", "s", counted, "alone", alone, Target(most=1.01))
    yield Figure("CPU time, stacks sampled", "s", sampled, "alone", alone, Target(most=1.05))


@row
def run(rounds: int) -> Iterator[Figure]:
    """CPU time of a 3 s program with "hwtally run" around it, the daemon's included"""
    yield from overhead(rounds, 3)


@row
def longrun(rounds: int) -> Iterator[Figure]:
    """The same for a 10 s program, in which the fixed cost weighs less"""
    yield from overhead(rounds, 10)
