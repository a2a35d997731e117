"""Users take all the room that the limits give them, and root must still be served.

    access_crowd.py SOCKET PORT TOKEN
"""
import sys

from access_caller import Caller

path, port, token = sys.argv[1], int(sys.argv[2]), sys.argv[3]
STREAM = "/v1/stream?metrics=cpu.busy&interval=1m"
FAST = "/v1/stream?metrics=cpu.page_faults&interval={}ms"
held = []


def take_all(caller, requests):
    for n, request in enumerate(requests):
        reply = caller.ask("GET", request)
        if reply.status != 200:
            assert reply.status == 429, reply.read()
            return n
        held.append(reply)
    raise AssertionError("there is no limit")


def crowd(caller, n):
    """Opens connections that never finish their request. The caller is still answered."""
    connections = [caller.connect() for _ in range(n)]
    for connection in connections[10:]:
        connection.sendall(b"GET /healthz HTTP/1.1\r\n")
    held.extend(connections)
    assert caller.status("GET", "/healthz") == 200


root, tcp = Caller(path), Caller(("127.0.0.1", port))
users = [Caller(path, uid, uid) for uid in range(64001, 64007)]
early = root.connect()

assert take_all(users[0], [FAST.format(ms) for ms in range(80, 90)]) == 6
assert take_all(users[0], [STREAM] * 99) == 16 - 6
assert [take_all(user, [STREAM] * 99) for user in users[1:4]] == [16, 16, 0]
assert take_all(tcp, [STREAM] * 99) == 48
for user in users:
    crowd(user, 80)
crowd(tcp, 300)

early.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
assert b" 200 " in early.recv(100)
for operator in root, Caller(tcp.address, token=token):
    for request in "/v1/snapshot", "/v1/history", STREAM, FAST.format(99):
        assert operator.status("GET", request) == 200, request
    assert operator.status("POST", "/v1/pauses?for=1ms") == 201
