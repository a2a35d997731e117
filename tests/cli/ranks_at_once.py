"""An ordinary user's runs register at once, each opens a stream of its job, and all end at once.

    ranks_at_once.py SOCKET RUNS [SECONDS BETWEEN THE START AND THE END]

No request is sent twice. The figures are printed as JSON.
"""
import http.client
import json
import os
import resource
import socket
import subprocess
import sys
import time

path, n_runs = sys.argv[1], int(sys.argv[2])
USER = 64001


def send(method, request):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)
    connection.settimeout(60)
    connection.sendall(f"{method} {request} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return connection


def ask_all(method, requests):
    """The replies, whose bodies are unread, and the seconds until the last had begun."""
    start = time.monotonic()
    replies = []
    for connection in [send(method, request) for request in requests]:
        with connection:
            replies.append(http.client.HTTPResponse(connection))
        replies[-1].begin()
        assert replies[-1].status < 300, replies[-1].read()
    return replies, round(time.monotonic() - start, 3)


def is_counted(values):
    return any(value["metric"] == "cpu.page_faults" and not value.get("reason") for value in values)


def is_whole(stream):
    events = [json.loads(line[6:]) for line in stream if line.startswith(b"data: ")]
    return events[-1]["code"] == "job_ended" and is_counted(events[-2]["values"])


resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
os.setgroups([])
os.setgid(USER)
os.setuid(USER)
gate, opener = os.pipe()
children = [subprocess.Popen("/bin/cat", stdin=gate) for _ in range(n_runs)]

registered, register_s = ask_all("POST", [f"/v1/jobs?pid={child.pid}" for child in children])
ids = [json.load(reply)["job"] for reply in registered]
streams, stream_s = ask_all("GET", [f"/v1/stream?scope=job:{job}" for job in ids])
# The streams of runs leave the user's other limits as they were.
others, _ = ask_all("GET", ["/v1/stream?metrics=cpu.busy&interval=1m"] * 16)
# A closed stream makes room at once, though it has nothing to send for a minute.
for _ in range(4):
    for stream in others:
        stream.close()
    others, _ = ask_all("GET", ["/v1/stream?metrics=cpu.busy&interval=1m"] * 16)
time.sleep(float(sys.argv[3]) if sys.argv[3:] else 0)
os.close(opener)
for child in children:
    child.wait()
ended, end_s = ask_all("POST", [f"/v1/jobs/{job}?end=yes" for job in ids])
print(json.dumps({
    "counted": sum(is_counted(json.load(reply)["rows"]) for reply in ended),
    "timelines": sum(map(is_whole, streams)),
    "register_s": register_s, "stream_s": stream_s, "end_s": end_s,
}))
