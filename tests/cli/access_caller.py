"""A caller of the daemon under test: a listener, and credentials or a token."""
import http.client
import os
import socket
from dataclasses import dataclass


@dataclass
class Caller:
    address: object  # a socket's path, or (host, port)
    uid: int = 0
    gid: int = 0
    groups: tuple = ()
    token: str = ""

    def connect(self):
        if not isinstance(self.address, str):
            return socket.create_connection(self.address, 60)
        connection = socket.socket(socket.AF_UNIX)
        os.setgroups(self.groups)
        os.setegid(self.gid)
        os.seteuid(self.uid)
        try:
            connection.connect(self.address)
        finally:
            os.seteuid(0)
        connection.settimeout(60)
        return connection

    def ask(self, method, path):
        """Returns the reply with its body unread, which keeps a stream open."""
        client = http.client.HTTPConnection("localhost")
        client.sock = self.connect()
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        client.request(method, path, headers=headers)
        return client.getresponse()

    def status(self, method, path):
        with self.ask(method, path) as reply:
            return reply.status
