"""A server on loopback for replies that the real daemon does not give on demand.

Usage: client_stub.py FOLDER [CERTIFICATE KEY]

It writes its port to FOLDER/port, appends each request to FOLDER/requests, and answers with the
bytes that FOLDER/reply holds at that moment. It does the same on the socket FOLDER/stub.sock.
"""
import pathlib
import socketserver
import ssl
import sys
import threading

folder = pathlib.Path(sys.argv[1])


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with open(folder / "requests", "ab") as log:
            while (line := self.rfile.readline()).strip():
                log.write(line)
        self.wfile.write((folder / "reply").read_bytes())


local = socketserver.UnixStreamServer(str(folder / "stub.sock"), Handler)
threading.Thread(target=local.serve_forever, daemon=True).start()
with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
    if len(sys.argv) > 2:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*sys.argv[2:])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    (folder / "port").write_text(str(server.server_address[1]))
    server.serve_forever()
