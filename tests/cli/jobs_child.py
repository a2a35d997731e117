"""Registers a waiting child as a job: jobs_child.py SOCKET QUERY COMMAND.

It prints the reply. The child runs the command once a line arrives on stdin.
"""
import os
import socket
import sys

path, query, command = sys.argv[1:]
child = os.fork()
if not child:
    os.execlp("sh", "sh", "-c", f"read -r _ && {command}")
with socket.socket(socket.AF_UNIX) as daemon:
    daemon.connect(path)
    daemon.sendall(f"POST /v1/jobs?pid={child}&{query} HTTP/1.0\r\n\r\n".encode())
    print(daemon.makefile().read().partition("\n\n")[2], end="", flush=True)
os.waitpid(child, 0)
