#!/usr/bin/python3
"""Compares the public names of the built programs with those that are recorded.

Usage: interface.py BUILD FOLDER

Each function list_NAME gives the lines of FOLDER/NAME.txt. They ask the daemon that interface.bats
starts, and write to the working folder. HWTALLY_RECORD=yes adds new lines, and never removes one.
"""
import functools
import http.client
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
BUILD, FOLDER = map(Path, sys.argv[1:])
URL = os.environ["HWTALLY_URL"]
LIBRARY = BUILD / ".libs/libhwtally.so"
HOSTS = f"--hosts {URL},unix:{Path.cwd()}/none"
MKL_LOG = shlex.quote(str(ROOT / "tests/fixtures/mkl-verbose.log"))

# One metric has a value and one has none, on any machine.
BOTH = "-m cpu.page_faults,event.absent"
SELFTEST = "selftest --duration 100ms"

# What is inside these is private, is named by MKL, or is listed under "hwtally mkl".
OPAQUE = ("stacks", "arguments", "mkl")


def run(command):
    return subprocess.run(shlex.split(command), capture_output=True, text=True, check=False,
                          stdin=subprocess.DEVNULL, timeout=120)


@functools.cache
def output(command):
    result = run(command)
    assert result.stdout, f"{command}: {result.stderr}"
    return result.stdout


def ask(request):
    connection = http.client.HTTPConnection("localhost", timeout=60)
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(URL.removeprefix("unix:"))
    connection.request(*request.split())
    reply = connection.getresponse()
    return reply, reply.read().decode()


def ask_json(request):
    return json.loads(ask(request)[1])


def literals(program, pattern):
    """For names that show only with certain hardware or faults: its strings, and its catalog."""
    subprocess.run(["objcopy", "-O", "binary", "-j", ".rodata", program, "rodata"], check=True)
    return re.findall(rf"\b({pattern})[\0\]\n]", Path("rodata").read_text("latin-1"), re.ASCII)


@functools.cache
def openapi():
    return yaml.load((ROOT / "schema/openapi.yaml").read_text("utf-8"), yaml.CSafeLoader)


@functools.cache
def catalog():
    names = re.findall(r"^\[(.*)\]", (ROOT / "schema/catalog.ini").read_text("utf-8"), re.M)
    return ask_json("GET /v1/metrics?metrics=" + ",".join(names))["metrics"]


@functools.cache
def saved_run():
    """A report with a profile and MKL calls, which also leaves the daemon a job."""
    work = f"""cat {MKL_LOG} >>"$MKL_VERBOSE_OUTPUT_FILE"
        exec awk 'BEGIN {{ for (i = 0; i < 2000000; i++) s += sin(i) }}'"""
    subprocess.run(["env", "OMPI_COMM_WORLD_RANK=0", "OMPI_COMM_WORLD_SIZE=1", "hwtally", "run",
                    "--profile", "--mkl", "-o", "run.json", "--timeline", "timeline.csv",
                    "sh", "-c", work], check=True)
    return json.loads(Path("run.json").read_text("utf-8"))


def options(command):
    """Each option of its --help, with each choice."""
    pattern = r"^  (?:(-\w), | {4})(--[\w-]+)(?: (\S+))?"
    for letter, name, value in re.findall(pattern, output(f"{command} --help"), re.M):
        for spelling in filter(None, (letter, name)):
            if "|" in value:
                yield from (f"{spelling} {choice}" for choice in value.split("|"))
            else:
                yield f"{spelling} VALUE" if value else spelling


def list_commands():
    for program in "hwtallyd", "hwtally":
        yield from (f"{program} {option}" for option in options(program))
    common = set(options("hwtally"))
    for verb in re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", output("hwtally --help"), re.M):
        yield f"hwtally {verb}"
        yield from (f"hwtally {verb} {o}" for o in options(f"hwtally {verb}") if o not in common)
    for name, program in ("hwtally", BUILD / "hwtally"), ("libhwtally", LIBRARY):
        yield from (f"{name} ${variable}" for variable in literals(program, "HWTALLY_[A-Z_]+"))


def list_configuration():
    """The keys and choices of hwtally.conf(5) that the daemon takes."""
    def check(setting):
        return run(f"hwtallyd --check -c /dev/null --set {setting}")

    manual = (ROOT / "man/hwtally.conf.5.scd").read_text("utf-8")
    for section, text in re.findall(r"^# ([A-Z]+)\n(.*?)(?=^# )", manual, re.M | re.S):
        for names, value in re.findall(r"^((?:\*\w+\*(?:, )?)+) = (\S+)", text, re.M):
            for key in (f"{section.lower()}.{name}" for name in re.findall(r"\w+", names)):
                if choices := re.findall(r"\*(\w+)\*", value):
                    settings = (f"{key}={choice}" for choice in choices)
                    yield from (s for s in settings if check(s).returncode == 0)
                elif not re.search("unknown (key|section)|belongs under", check(f"{key}=").stderr):
                    yield key
    for setting in ("events.NAME=page-faults", "metrics.NAME=cpu.busy", "store.path=none",
                    "jobs.track=schedulers", "jobs.track=containers", "jobs.track=none"):
        if check(setting).returncode == 0:
            yield setting


def list_metrics():
    yield from (f"{metric['metric']} [{metric['unit']}]" for metric in catalog())
    for program in "hwtally", "hwtallyd":
        rows = literals(BUILD / program, r"(?:time|energy|mpi)\.[a-z_]{3,}|memory\.peak")
        yield from (f"report row {name}" for name in rows)


def list_routes():
    for path, methods in openapi()["paths"].items():
        for method in map(str.upper, methods):
            error = ask_json(f"{method} {re.sub('{.*', '1', path)}?zzzzzzzzzzzz=1")
            if error["code"] == "unknown_parameter":
                yield f"{method} {path}"
                taken = error["error"].partition("this route takes ")[2]
                yield from (f"{method} {path}?{name}=" for name in re.findall(r"\w+", taken))
    headers = ask("GET /v1/value/cpu.page_faults")[0].headers
    yield from (f"GET /v1/value/{{metric}} header {h}" for h in headers if h.startswith("Hwtally"))
    for request in ("GET /none", "PUT /healthz", "GET /v1/value/nonsense",
                    "GET /v1/value/event.absent", "GET /v1/value/event.*",
                    "GET /v1/snapshot?nonsense=1", "GET /v1/snapshot?scope=cpu9999",
                    "GET /v1/snapshot?after=9999999&timeout=1ms", "GET /v1/jobs/none",
                    "GET /v1/stream?metrics=cpu.busy&interval=1ms", "GET /v1/history?from=then"):
        reply, body = ask(request)
        yield f"{request} gives {reply.status} {json.loads(body)['code']}"


def fields(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            if not key.startswith("hwtally_"):  # the series in /v1/totals
                yield f"{path}.{key}"
                if key not in OPAQUE:
                    yield from fields(item, f"{path}.{key}")


def optional_fields(schema, path):
    """Those that a reply has only in some cases. http.bats holds the replies to the description."""
    for key, part in schema.get("properties", {}).items():
        if key not in schema.get("required", []):
            yield f"{path}.{key}"
        yield from optional_fields(part.get("items", part), f"{path}.{key}")
    yield from (f"{path} = {word}" for word in schema.get("enum", []))


def totals_with_a_job():
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        totals = ask_json("GET /v1/totals?step=1s")
        if any(point["jobs"] for point in totals["points"]):
            break
        ask(f"GET /v1/snapshot?after={ask_json('GET /v1/status')['seq']}")
    return totals


def list_json():
    documents = {"hwtally run": saved_run()}
    for verb, arguments in (("snapshot", BOTH), ("watch", f"{BOTH} --count 1"), ("history", BOTH),
                            ("history --total", BOTH), ("metrics", BOTH), ("status", ""),
                            ("jobs", ""), ("events", "page-faults"), ("encode", "page-faults"),
                            ("processes", ""), ("doctor", ""), ("mkl", f"{MKL_LOG} {MKL_LOG}")):
        documents[f"hwtally {verb}"] = json.loads(
            output(f"hwtally {verb} {arguments} --format json"))
    documents["hwtally selftest"] = json.loads(output(f"hwtally {SELFTEST} --format json"))
    for name, document in documents.items():
        yield from (f"{name}: {field}" for field in fields(document))

    for verb, arguments in ("snapshot", BOTH), ("history", BOTH), ("jobs", ""):
        several = json.loads(output(f"hwtally {verb} {arguments} {HOSTS} --format json"))
        further = set(fields(several)) - set(fields(documents[f"hwtally {verb}"]))
        yield from (f"hwtally {verb} --hosts: {field}" for field in further)

    pause = ask_json("POST /v1/pauses")
    replies = {"POST /v1/pauses": pause, "GET /v1/pauses": ask_json("GET /v1/pauses"),
               "DELETE /v1/pauses/{id}": ask_json(f"DELETE /v1/pauses/{pause['id']}"),
               "GET /v1/jobs/{id}": ask_json(f"GET /v1/jobs/{saved_run()['job']}"),
               "GET /v1/totals": totals_with_a_job(),
               "GET /v1/topology": ask_json("GET /v1/topology"),
               "any error": ask_json("GET /v1/value/event.absent")}
    for name, reply in replies.items():
        yield from (f"{name}: {field}" for field in fields(reply))
    for name, schema in openapi()["components"]["schemas"].items():
        yield from (f"schema {field}" for field in optional_fields(schema, name))


def list_csv():
    """With their places, since scripts also cut columns by number."""
    saved_run()
    one = "-m cpu.page_faults"
    headers = {verb.replace(HOSTS, "--hosts"): output(f"hwtally {verb} {rest} --format csv")
               for verb, rest in (
        ("snapshot", one), ("snapshot --long", one), (f"snapshot {HOSTS}", one),
        ("watch", f"{one} --count 1"), ("history", one), ("history --long", one),
        ("history --total", one), (f"history {HOSTS}", one), ("metrics", one), ("status", ""),
        ("jobs", one), (f"jobs {HOSTS}", one), ("report", "run.json"), ("events", "page-faults"),
        ("encode", "page-faults"), ("processes", ""), ("doctor", ""), (SELFTEST, ""),
        ("mkl", MKL_LOG))}
    for verb, text in headers.items():
        for place, column in enumerate(text.splitlines()[0].split(","), 1):
            yield f"hwtally {verb.replace(SELFTEST, 'selftest')}: {place:02} {column}"
    columns = Path("timeline.csv").read_text("utf-8").splitlines()[0].split(",")
    yield from (f"hwtally run --timeline: {place:02} {columns[place - 1]}" for place in (1, 2))
    yield from (f"hwtally run --timeline: {c}" for c in columns if "cpu.page_faults" in c)


def list_prometheus():
    saved_run()
    yield from (f"{metric['prometheus']} is {metric['metric']}" for metric in catalog())
    # Whether these have a sample depends on the machine, or on how busy it is.
    by_chance = {"hwtally_coverage", "hwtally_job_coverage", "hwtally_implausible",
                 "hwtally_gpu_info", "hwtally_operand_rows", "hwtally_job_shared"}
    for metric in catalog():
        if metric["metric"] not in ("cpu.busy", "cpu.page_faults", "memory.used"):
            name = metric["prometheus"]
            by_chance |= {name, name.replace("hwtally_", "hwtally_job_")}
    for by in "node", "socket", "numa", "core", "cpu", "job":
        text = ask(f"GET /metrics?by={by}")[1]
        types = dict(re.findall(r"^# TYPE (\S+) (\S+)", text, re.M))
        for name, labels in re.findall(r"^(\w+)(\S*)", text, re.M):
            if name not in by_chance:
                yield f"{name}{{{','.join(re.findall('[{,]([a-z_]+)=', labels))}}} {types[name]}"
    yield from literals(BUILD / "hwtallyd", "hwtally_[a-z_]*[a-z]")
    yield from literals(BUILD / "hwtally", "hwtally_push_[a-z_]+")


def list_exit_codes():
    for command in ("hwtally --version", "hwtally nonsense", "hwtally snapshot --nonsense",
                    "hwtally snapshot -m nonsense", "hwtally snapshot -m event.absent",
                    "hwtally --url unix:none status", "hwtally get cpu.page_faults",
                    "hwtally get event.absent", "hwtally snapshot --hosts unix:none",
                    "hwtally run sh -c 'exit 7'", "hwtally run ./none", "hwtally run /dev/null",
                    "hwtally pause sh -c 'exit 7'", "hwtally pause ./none", "hwtally report none",
                    "hwtally encode nonsense", "hwtally events no-such-event", "hwtally doctor",
                    "hwtally mkl /dev/null", "hwtally gpu decode /dev/null", "hwtally top",
                    "hwtally push", "hwtallyd --nonsense", "hwtallyd -c /dev/null --check",
                    "hwtallyd -c /dev/null --check --interval 0"):
        yield f"{command}: {run(command).returncode}"


def list_library():
    """Its symbols, and what a compiled program keeps of the header."""
    library = shlex.quote(str(LIBRARY))
    yield "soname " + re.search(r"SONAME\s+(\S+)", output(f"objdump -p {library}"))[1]
    symbols = output(f"nm -D --defined-only {library}")
    yield from (f"symbol {name}" for name in re.findall(r" T (\S+)", symbols))

    header = ROOT / "client/lib/hwtally.h"
    code = re.sub(r"/\*.*?\*/", "", header.read_text("utf-8"), flags=re.S)
    for prototype in re.findall(r"^\w[^;{\n]*hwtally_\w+\([^;]*", code, re.M):
        yield "function " + " ".join(prototype.split())
    members = re.search(r"struct hwtally_reading \{(.*?)\}", code, re.S)[1]
    numbers = {f"constant {name}": name for name in re.findall(r"^\t(HWTALLY_\w+)", code, re.M)}
    numbers["sizeof struct hwtally_reading"] = "sizeof(struct hwtally_reading)"
    for kind, name in re.findall(r"(\w+) (?!reserved)(\w+)[;\[]", members):
        numbers[f"offset of {kind} {name}"] = f"__builtin_offsetof(struct hwtally_reading, {name})"
    lines = "".join(f'printf("{name} = %d\\n", (int){value});' for name, value in numbers.items())
    subprocess.run(["cc", "-include", "stdio.h", "-include", header, "-o", "numbers", "-xc", "-"],
                   input=f"int main(void) {{ {lines} }}", text=True, check=True)
    yield from output("./numbers").splitlines()


def compare(path):
    """Returns whether everything that is recorded is still there."""
    recorded = set(path.read_text("utf-8").splitlines())
    found = set(globals()["list_" + path.stem.replace("-", "_")]())
    for line in sorted(recorded - found):
        print(f"{path.name}: missing: {line}")
    if os.environ.get("HWTALLY_RECORD") == "yes":
        path.write_text("".join(f"{line}\n" for line in sorted(recorded | found)), "utf-8")
    elif new := sorted(found - recorded):
        print(f"{path.name}: {len(new)} new, such as '{new[0]}'; to record what is new, run "
              "HWTALLY_RECORD=yes bats tests/cli/interface.bats")
    return recorded <= found


verdicts = [compare(path) for path in sorted(FOLDER.glob("*.txt"))]
if not verdicts or not all(verdicts):
    sys.exit("What has been released must stay: see 'Compatibility' in CONTRIBUTING.md")
