"""Idle, slow and vanishing callers beside large history queries. Root must still be served.

    crowd.py SOCKET PORT PID CALLERS SECONDS

The daemon has the database of wide_history. The figures are printed as JSON.
"""
import contextlib
import json
import os
import random
import resource
import socket
import struct
import sys
import time

from access_caller import Caller

path, port, pid, n_callers, seconds = sys.argv[1], *map(int, sys.argv[2:])
RANGE = "from=2026-12-25T10:00:00Z&to=2026-12-25T11:00:00Z"
SMALL = f"/v1/history?{RANGE}&total=yes"
LARGE = f"/v1/history?{RANGE}&by=cpu&step=2s&format=csv&layout=long"
STREAM = "/v1/stream?by=cpu"
WAITING = "/v1/snapshot?after=999999999&timeout=5m"

chance = random.Random(int(os.environ.get("SOAK_SEED", 1)))
root, tcp = Caller(path), Caller(("127.0.0.1", port))
users = [Caller(path, uid, uid) for uid in range(64001, 64007)]


def get(request):
    return f"GET {request} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def idle(connection):
    while True:
        yield


def slow_to_ask(connection):
    for byte in get("/v1/snapshot"):
        connection.send(bytes([byte]))
        yield


def never_reading(connection):
    connection.send(get(chance.choice([STREAM, WAITING, LARGE, "/metrics"])))
    yield from idle(connection)


def slow_to_read(connection):
    connection.send(get(chance.choice([STREAM, LARGE])))
    while True:
        with contextlib.suppress(BlockingIOError):
            if not connection.recv(100):
                return
        yield


def vanishing(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.send(get(chance.choice([STREAM, WAITING, LARGE])))
    for _ in range(chance.randrange(10)):
        yield


def visit():
    """One caller, who takes a step at each next()."""
    habit = chance.choice([idle, slow_to_ask, never_reading, slow_to_read, vanishing])
    with chance.choice([tcp, chance.choice(users)]).connect() as connection:
        connection.setblocking(False)
        with contextlib.suppress(ConnectionError):
            yield from habit(connection)


def fetch(caller, request):
    with caller.ask("GET", request) as reply:
        assert reply.status == 200, (request, reply.read())
        return reply.read()


def descriptors():
    return len(os.listdir(f"/proc/{pid}/fd"))


def await_true(condition, what):
    deadline = time.monotonic() + 25  # less than the idle time, and than a query's deadline
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.05)


def replies_that_are_not_taken_are_dropped(size):
    """Beyond 64 MiB they go, starting with the oldest of the user who is owed the most."""
    modest = users[1].ask("GET", LARGE)
    greedy = [users[0].ask("GET", LARGE) for _ in range((64 << 20) // size)]
    assert len(greedy[0].fp.read(size)) < size
    assert len(modest.read()) == len(greedy[-1].read()) == size
    for reply in greedy:
        reply.close()


resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
total, size = fetch(root, SMALL), len(fetch(root, LARGE))
before, fds_before = json.loads(fetch(root, "/v1/status")), descriptors()
replies_that_are_not_taken_are_dropped(size)

crowd = [visit() for _ in range(n_callers)]
visits, waits, most_fds, end = n_callers, [], 0, time.monotonic() + seconds
while time.monotonic() < end:
    for i, caller in enumerate(crowd):
        if next(caller, "gone"):
            crowd[i], visits = visit(), visits + 1
    start = time.monotonic()
    fetch(root, "/v1/snapshot")
    waits.append(time.monotonic() - start)
    assert fetch(root, SMALL) == total
    most_fds = max(most_fds, descriptors())
    time.sleep(0.1)
for caller in crowd:
    caller.close()

await_true(lambda: descriptors() <= fds_before, "descriptors are left open")
for caller in tcp, *users:
    assert fetch(caller, SMALL) == total
after = json.loads(fetch(root, "/v1/status"))
with open(f"/proc/{pid}/status") as lines:
    peak_kib = next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
print(json.dumps({
    "visits": visits, "reply_mib": size >> 20, "root_requests": len(waits),
    "longest_ms": round(max(waits) * 1e3), "more_fds": most_fds - fds_before,
    "intervals": after["seq"] - before["seq"], "late": after["late_ticks"] - before["late_ticks"],
    "streams": after["streams"], "peak_mib": peak_kib >> 10,
    "before_mib": before["resident_bytes"] >> 20, "after_mib": after["resident_bytes"] >> 20,
}))
