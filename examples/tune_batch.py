#!/usr/bin/env python3
"""Sizes a batch from a metric: larger while it is under a limit, and half as large when over.

    tune_batch.py cpu.context_switches 50000 --interval 10ms

It follows each interval over HTTP, and outlasts a restart of the daemon.
"""
import argparse
import http.client
import json
import os
import socket
import sys
import time
import urllib.parse
from typing import Any, Iterator, Optional

MAX_BATCH = 64


class UnixConnection(http.client.HTTPConnection):
    """The daemon knows who calls on its socket, so an operator needs no token there."""

    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self.socket_path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(60)
        self.sock.connect(self.socket_path)


def connect(url: str) -> http.client.HTTPConnection:
    if url.startswith("unix:"):
        return UnixConnection(url[len("unix:"):])
    if not url.startswith("http://"):
        sys.exit(f"{url} is neither unix:PATH nor http://HOST:PORT")
    return http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=60)


def snapshots(url: str, metric: str, interval: Optional[str]) -> Iterator[dict[str, Any]]:
    """Yields the newest snapshot whenever there is one that it has not yielded yet."""
    connection = connect(url)
    seq = 0
    answered = False
    while True:
        query = {"metrics": metric, "interval": interval or "", "after": seq, "timeout": "30s"}
        try:
            connection.request("GET", "/v1/snapshot?" + urllib.parse.urlencode(query))
            response = connection.getresponse()
            reply = json.load(response)
        except (OSError, http.client.HTTPException) as error:
            if not answered:
                sys.exit(f"no daemon answers at {url}: {error}")
            # The next daemon will number its intervals from 1 again.
            connection.close()
            seq = 0
            time.sleep(0.2)
            continue
        answered = True
        if response.status == 200:
            seq = reply["seq"]
            yield reply
        elif response.status in (503, 504):  # it is stopping, or nothing came in time
            time.sleep(0.2)
        else:
            sys.exit(reply["error"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("metric")
    parser.add_argument("limit", type=float)
    parser.add_argument("--interval", help="from 1ms; by default the daemon's")
    parser.add_argument("--url",
                        default=os.environ.get("HWTALLY_URL", "unix:/run/hwtally/api.sock"))
    args = parser.parse_args()

    batch = 1
    for snapshot in snapshots(args.url, args.metric, args.interval):
        reading = snapshot["values"][0]
        if reading["value"] is None:
            print(f"batch={batch} ({reading['reason']})", flush=True)
            continue
        batch = max(batch // 2, 1) if reading["value"] > args.limit else min(batch + 1, MAX_BATCH)
        print(f"batch={batch} value={reading['value']:g} seq={snapshot['seq']}", flush=True)


if __name__ == "__main__":
    main()
