"""How fast "hwtally mkl" reads a large log, and in how much memory."""
import json
import random
from pathlib import Path
from typing import Iterator

from figures import Figure, Target, alternate, row
from programs import BUILD, ROOT, output, require, scratch

LOG_BYTES = 1 << 30
BLOCK_CALLS = 150_000
MOST_MB = 64


def block_of_calls(shapes: int) -> bytes:
    """Real records, with as many calls of a solver whose sizes vary, in a random order."""
    chance = random.Random(1)
    real = [line for line in (ROOT / "tests/fixtures/mkl-verbose.log").read_text().splitlines()
            if line.startswith("MKL_VERBOSE") and " CNR:" in line]
    lines = []
    for call in range(BLOCK_CALLS):
        m, n = (size + 1 for size in divmod(call % shapes, 400))
        a, b, c = (hex(0x7f0000000000 + chance.getrandbits(36)) for _ in range(3))
        lines += [chance.choice(real),
                  f"MKL_VERBOSE DGEMM(N,T,{m},{n},64,0x7ffee7c60808,{a},{m},{b},{n},"
                  f"0x7ffee7c60800,{c},{m}) {chance.uniform(1, 999):.2f}us "
                  "CNR:OFF Dyn:1 FastMM:1 TID:0  NThr:2"]
    chance.shuffle(lines)
    return "".join(line + "\n" for line in lines).encode()


def timed(folder: Path, *command: object) -> tuple[float, float, str]:
    """CPU seconds, peak MB and output. A child of Python would inherit Python's own peak."""
    printed = output("/usr/bin/time", "-o", folder / "time", "-f", "%U %S %M", *command)
    user, system, peak_kib = (float(word) for word in (folder / "time").read_text().split())
    return user + system, peak_kib * 1024 / 1e6, printed


def read_log(rounds: int, shapes: int) -> Iterator[Figure]:
    block = block_of_calls(shapes)
    blocks = -(-LOG_BYTES // len(block))
    with scratch() as folder:
        log = folder / "mkl.log"
        with log.open("wb") as file:
            for _ in range(blocks):
                file.write(block)
        ours, theirs = alternate(
            rounds, lambda: timed(folder, BUILD / "hwtally", "mkl", "--format", "json", log),
            lambda: timed(folder, "mawk", "{ sum += $3 } END { print sum }", log))
    for _, _, printed in ours:
        summary = json.loads(printed)
        require((summary["calls"], summary["skipped_lines"]) == (2 * BLOCK_CALLS * blocks, 0),
                "hwtally mkl did not find every call")
    yield Figure(f"CPU time, {shapes} shapes", "s", [run[0] for run in ours],
                 "mawk", [run[0] for run in theirs], Target(most=1))
    yield Figure(f"peak memory, {shapes} shapes", "MB", [run[1] for run in ours],
                 "allowed", [MOST_MB] * rounds, Target(most=1))


@row
def mkl(rounds: int) -> Iterator[Figure]:
    """Reading a 1 GiB MKL_VERBOSE log in the page cache, against mawk summing one column"""
    yield from read_log(rounds, 1000)
    yield from read_log(rounds, BLOCK_CALLS)  # more than hwtally keeps apart
