"""Stands in for systemd's side of the daemon.

    privilege_manager.py listen SOCKET   prints each datagram on a line
    privilege_manager.py hold TID        stops one thread of the test's daemon until this ends
"""
import ctypes
import signal
import socket
import sys

PTRACE_SEIZE, PTRACE_INTERRUPT = 0x4206, 0x4207

if sys.argv[1] == "listen":
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.bind(sys.argv[2].replace("@", "\0"))
    print("listening", flush=True)
    while True:
        print(manager.recv(4096).decode().replace("\n", " "), flush=True)
for request in PTRACE_SEIZE, PTRACE_INTERRUPT:
    assert ctypes.CDLL(None).ptrace(request, int(sys.argv[2]), None, None) == 0
signal.pause()
