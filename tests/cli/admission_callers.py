"""Callers past the daemon's limits. Each case is a function here.

    admission_callers.py CASE SOCKET PORT PID
"""
import http.client
import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from access_caller import Caller

case, path, port, pid = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
root, user, tcp = Caller(path), Caller(path, 64001, 64001), Caller(("127.0.0.1", port))
STREAM = "/v1/stream?metrics=cpu.busy&interval=1m"


def send(caller, method, request):
    """Gives the client, which never connects a second time."""
    client = http.client.HTTPConnection("localhost")
    client.sock, client.auto_open = caller.connect(), False
    client.request(method, request)
    return client


def take(client):
    reply = client.getresponse()
    body = reply.read()
    assert reply.status < 300, body
    return reply, body


def fetch(caller, method, request):
    return json.loads(take(send(caller, method, request))[1])


@contextmanager
def daemon_stopped():
    os.kill(pid, signal.SIGSTOP)
    while any(stat.read_text().rpartition(") ")[2][0] != "T"
              for stat in Path(f"/proc/{pid}/task").glob("*/stat")):
        os.sched_yield()
    yield
    os.kill(pid, signal.SIGCONT)


def waiting_child(caller):
    return subprocess.Popen("/bin/cat", stdin=subprocess.PIPE, user=caller.uid, group=caller.gid)


def kept_connections_outlast_a_crowd():
    for caller, limit in (tcp, 128), (root, 128), (user, 32):
        within = [send(caller, "GET", "/healthz") for _ in range(limit)]
        assert not any(take(client)[0].will_close for client in within)
        for route in "/metrics", "/v1/snapshot", "/v1/status":
            beyond = [send(caller, "GET", route) for _ in range(72)]
            assert all(take(client)[0].will_close for client in beyond)
            for client in within:
                client.request("GET", route)
                assert not take(client)[0].will_close
        for client in within:
            client.close()


def ends_outlive_their_callers():
    child, unregistered = waiting_child(user), waiting_child(user)
    reply, body = take(send(user, "POST", f"/v1/jobs?pid={child.pid}"))
    assert reply.will_close, "the end could come on this connection"
    job, pause = json.loads(body)["job"], fetch(root, "POST", "/v1/pauses")["id"]

    streams = [user.ask("GET", STREAM) for _ in range(17)]
    assert [stream.status for stream in streams] == [200] * 16 + [429]
    unfinished = [user.connect() for _ in range(100)]
    for connection in unfinished:
        connection.sendall(b"GET /healthz HTTP/1.1\r\n")
    with daemon_stopped():
        send(user, "POST", f"/v1/jobs?pid={unregistered.pid}").close()
        send(root, "POST", "/v1/pauses").close()
        send(user, "POST", f"/v1/jobs/{job}?end=yes&exit_status=7").close()
        send(root, "DELETE", f"/v1/pauses/{pause}").close()

    # These come after all of the above, and so does the main thread's answer to the last.
    take(send(user, "GET", "/healthz"))
    take(send(root, "POST", "/v1/jobs/4711?uid=0"))
    runs = fetch(root, "GET", "/v1/jobs?kind=run")["jobs"]
    assert [(run["job"], run["exit_status"]) for run in runs] == [(job, 7)], runs
    assert fetch(root, "GET", "/v1/pauses")["pauses"] == []


def callers_are_answered_without_descriptors():
    first_free = min(set(range(1 << 16)) - set(map(int, os.listdir(f"/proc/{pid}/fd"))))
    children = [waiting_child(user) for _ in range(21)]
    jobs = [fetch(user, "POST", f"/v1/jobs?pid={child.pid}")["job"] for child in children[1:]]
    # No descriptor is free below this limit, and those of the runs lie above it.
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (first_free, limits[1]))

    silent = [tcp.connect() for _ in range(20)]
    for caller in root, user, tcp:
        take(send(caller, "GET", "/metrics"))
    with user.ask("GET", STREAM) as reply:
        assert (reply.status, b"open files" in reply.read()) == (503, True)
    assert user.status("POST", f"/v1/jobs?pid={children[0].pid}") in (201, 503)
    for client in [send(user, "POST", f"/v1/jobs/{job}?end=yes") for job in jobs]:
        assert json.loads(take(client)[1])["state"] == "finished"

    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert user.status("GET", STREAM) == 200
    for connection in silent:
        connection.close()


globals()[case]()
