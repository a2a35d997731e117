"""The time and memory that "hwtally report" takes to merge the ranks of a large launch."""
import json
import sys
from pathlib import Path
from typing import Any, Iterator

from figures import Figure, Target, alternate, row
from programs import BUILD, ROOT, output, require, scratch
from rows_mkl import timed

CAP_BYTES = 256 << 20
RANKS_PER_HOST = 100

# An interpreter at varied work has deep stacks in many functions. Its MKL calls are a real log's.
WORK = """
import json, os, random, re, shutil, sys, time, zlib
shutil.copyfile(sys.argv[1], os.environ["MKL_VERBOSE_OUTPUT_FILE"])
while time.process_time() < 2:
    text = json.dumps([{str(i): random.random()} for i in range(2000)])
    json.loads(text), zlib.compress(text.encode()), re.findall("[0-9]+", text), sorted(text)
"""


def real_report(folder: Path) -> Any:
    output("env", "PMI_RANK=0", "PMI_SIZE=1",
           BUILD / "hwtally", "--url", f"unix:{folder}/none", "run", "--profile", "--mkl",
           "-o", folder / "real.json", "--",
           sys.executable, "-c", WORK, ROOT / "tests/fixtures/mkl-verbose.log")
    report = json.loads((folder / "real.json").read_text())
    require(report["profile"]["samples"] > 100 and report["mkl"]["calls"],
            "the run lacks samples or MKL calls")
    return report


def save_ranks(folder: Path, report: Any, size: int) -> None:
    folder.mkdir()
    for rank in range(size):
        report["mkl"]["ranks"][0]["rank"] = rank
        report.update(rank=rank, size=size, mpi=True, hosts=[f"n{rank // RANKS_PER_HOST}"])
        (folder / f"rank-{rank}.json").write_text(json.dumps(report, separators=(",", ":")))


@row
def ranks(rounds: int) -> Iterator[Figure]:
    """Merging 10,000 ranks with profiles and MKL calls, in 256 MiB of address space"""
    with scratch() as folder:
        report = real_report(folder)

        def merge(size: int) -> tuple[float, float]:
            seconds, peak_mb, printed = timed(folder, "prlimit", f"--as={CAP_BYTES}",
                                              BUILD / "hwtally", "report", "--format", "json",
                                              folder / str(size))
            whole = json.loads(printed)
            require(whole["tasks"] == size and not whole["incomplete"]
                    and whole["profile"]["samples"] == size * report["profile"]["samples"]
                    and whole["mkl"]["calls"] == size * report["mkl"]["calls"],
                    "the merged report lacks ranks, samples or calls")
            return seconds / size * 1000, peak_mb

        for size in 1000, 10_000:
            save_ranks(folder / str(size), report, size)
        many, few = alternate(rounds, lambda: merge(10_000), lambda: merge(1000))
    yield Figure("CPU time a rank, 10,000 ranks", "ms", [ms for ms, _ in many],
                 "1,000 ranks", [ms for ms, _ in few], Target(most=1.2))
    yield Figure("peak memory, 10,000 ranks", "MB", [mb for _, mb in many],
                 "MB, the cap", [CAP_BYTES / 1e6] * rounds, Target(most=1))
