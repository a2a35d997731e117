"""How the time to read what users bring grows with its size."""
import json
import resource
import subprocess
import time
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

from figures import Figure, Target, alternate, row
from programs import BUILD, cpu_seconds, output, require, running, scratch, words

TENFOLD = Target(most=12)
Command = tuple[object, ...]


def child_ms(command: Command, status: int = 0) -> float:
    """The CPU time of a command that must end with that status."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(words(command), capture_output=True, text=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    require(result.returncode == status, f"{command[0]} said: {result.stderr[:200]}")
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def growth(rounds: int, what: str, n: int, cost: Callable[[int], float]) -> Figure:
    large, small = alternate(rounds, partial(cost, n), partial(cost, n // 10))
    return Figure(f"{n} {what}", "ms", large, f"for {n // 10}", small, TENFOLD)


def check_ms(configuration: str, *site_files: str) -> float:
    with scratch() as folder:
        (folder / "hwtally.conf").write_text(configuration)
        for i, text in enumerate(site_files):
            (folder / f"site{i}.ini").write_text(text)
        return child_ms((BUILD / "hwtallyd", "--check", "-c", folder / "hwtally.conf",
                         "--set", f"sample.metrics_dir={folder}"))


def definitions(n: int, operands: int = 8) -> str:
    """n events, and n formulas over them."""
    events = "".join(f"site_event_{i} = page-faults\n" for i in range(n))
    formulas = "".join(
        f"site_metric_{i} = "
        + " + ".join(f"site_event_{(i + j % 64) % n}" for j in range(operands)) + "\n"
        for i in range(n))
    return f"[events]\n{events}[metrics]\n{formulas}"


def site_metrics(first: int, n: int) -> str:
    return "".join(f"[group g{i}]\nfaults_{i} = page-faults\n[metric site.metric_{i}]\n"
                   f"unit = 1/s\ndescription = Faults\nformula = 2 * faults_{i}\n"
                   for i in range(first, first + n))


def hosts_ms(n: int) -> float:
    """Each is a socket that is not there, so all fail at once."""
    with scratch() as folder:
        return child_ms((BUILD / "hwtally", "snapshot", "--hosts", f"unix:{folder}/n[1-{n}]"), 1)


def saved_runs_ms(model: str, on_one_host: bool, n: int) -> float:
    """Either the parts of one job on n hosts, or n runs in turn on one host."""
    with scratch() as folder:
        for i in range(n):
            report = json.loads(model)
            if on_one_host:
                start = datetime(2026, 1, 1) + timedelta(minutes=i)
                report.update(job=f"run-{i}", start=f"{start.isoformat()}Z",
                              stop=f"{(start + timedelta(seconds=1)).isoformat()}Z")
            else:
                report.update(job="4711", kind="slurm", hosts=[f"n{i}"])
            (folder / f"{i}.json").write_text(json.dumps(report))
        return child_ms((BUILD / "hwtally", "report", folder))


@contextmanager
def daemon(folder: Path, n_metrics: int) -> Iterator[tuple[int, Command]]:
    """Its pid, and the start of a client's command line."""
    (folder / "hwtally.conf").write_text(
        "[metrics]\n" + "".join(f"site_metric_{i} = {i} * cpu.busy\n" for i in range(n_metrics)))
    url = f"unix:{folder}/api.sock"
    with running(BUILD / "hwtallyd", "-c", folder / "hwtally.conf", "--run-dir", folder,
                 "--db", folder / "history.db", "--listen", url, "--interval", "10ms",
                 ready=(folder / "api.sock").exists) as pid:
        yield pid, (BUILD / "hwtally", "--url", url)


def metric_list(n: int) -> str:
    return ",".join(f"site_metric_{i}" for i in range(n))


def daemon_growth(rounds: int) -> Iterator[Figure]:
    with scratch() as folder:
        with daemon(folder, 250) as (pid, client):
            def snapshot_ms(n: int) -> float:
                before = cpu_seconds(pid)
                own = child_ms((*client, "snapshot", "-m", metric_list(n)))
                return own + 1000 * (cpu_seconds(pid) - before)

            time.sleep(21)
            yield growth(rounds, "metrics in a snapshot", 250, snapshot_ms)
            end = time.time()

        def history_ms(metrics: int, points: int) -> float:
            return child_ms((BUILD / "hwtally", "history", "--db", folder / "history.db",
                             "-m", metric_list(metrics), "--from", f"{end - points / 100:.3f}",
                             "--to", f"{end:.3f}", "--step", "10ms", "--format", "csv"))

        yield growth(rounds, "series of a history", 250, lambda n: history_ms(n, 1000))
        yield growth(rounds, "points of a history", 2000, lambda n: history_ms(100, n))


@row
def inputs(rounds: int) -> Iterator[Figure]:
    """CPU time for a large input, against that for a tenth of it"""
    yield growth(rounds, "events and formulas", 250, lambda n: check_ms(definitions(n)))
    yield growth(rounds, "names in each formula", 200, lambda n: check_ms(definitions(250, n)))
    yield growth(rounds, "metrics in a site file", 500,
                 lambda n: check_ms("", site_metrics(0, n)))
    yield growth(rounds, "site files", 100,
                 lambda n: check_ms("", *(site_metrics(5 * i, 5) for i in range(n))))
    yield growth(rounds, "hosts", 4000, hosts_ms)
    with scratch() as folder:
        output(BUILD / "hwtally", "run", "--format", "json", "-o", folder / "run.json", "true")
        model = (folder / "run.json").read_text()
    yield growth(rounds, "saved hosts of a job", 10000, partial(saved_runs_ms, model, False))
    yield growth(rounds, "saved runs of a host", 10000, partial(saved_runs_ms, model, True))
    yield from daemon_growth(rounds)
