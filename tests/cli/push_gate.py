"""Stands before an engine. It demands what the options say, and misbehaves as a file says."""
import argparse
import ssl
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="gets gate.port and gate.held; may have gate.mood")
parser.add_argument("engine")
parser.add_argument("--tls", help="a certificate with its key; clients must have it too")
args = parser.parse_args()
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Gate(BaseHTTPRequestHandler):
    def answer(self, status, body=b"", kind="text/plain"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        file = args.folder / "gate.mood"
        mood, _, detail = file.read_text().strip().partition(" ") if file.exists() else ("",) * 3
        has_samples = len(body) > 1
        if mood == "demand" and not all(line in str(self.headers) for line in detail.split("|")):
            return self.answer(401, b"who are you?")
        if mood == "login":
            return self.answer(200, b"<form>", "text/html")
        if mood == "limit" and len(body) > int(detail):
            return self.answer(413)
        if mood == "answer" and has_samples:
            return self.answer(int(detail), b"not \x1b[31mnow\n")
        direct.open(urllib.request.Request(args.engine, body, dict(self.headers))).close()
        if mood == "hold" and has_samples:
            (args.folder / "gate.held").touch()
            threading.Event().wait()
        self.answer(204)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Gate)
if args.tls:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=args.tls)
    context.load_cert_chain(args.tls)
    context.verify_mode = ssl.CERT_REQUIRED
    server.socket = context.wrap_socket(server.socket, server_side=True)
(args.folder / "gate.port").write_text(str(server.server_port))
server.serve_forever()
