"""The site over HTTP on loopback, with faults."""

import math
import random
import re
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from horse_pipeline_tests.replica.site import Reply, Site

PASSING_FAULTS = ("another meeting", 429, 500, 503, "cut off", "half sent", "hang up")


@dataclass
class Rule:
    pattern: str
    fault: object
    times: float


class Replica(Site):
    """Serves inside a `with` block, at `url`. `today` may be moved at any time; `requests` lists the addresses asked.

    A share `faults` of the addresses meet one of the passing faults when they are first asked for.
    """

    def __init__(self, history, today=None, faults=0.0, port=0):
        super().__init__(history, today)
        self.faults = faults
        self.passes_for_real = False
        """Its races are then stored as real ones, so that a test can import files beside them."""
        self.rules = []
        self.requests = []
        self.user_agents = set()
        self.faults_met = Counter()
        self._seen = set()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._server.replica = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def fail(self, pattern, fault, times=math.inf):
        """Meet the addresses that match a regular expression with a fault.

        It is one of PASSING_FAULTS, "time-out", any HTTP status, a whole Reply, or a function that edits the page.
        """
        self.rules.append(Rule(pattern, fault, times))

    def fault_at(self, address):
        is_first_time = address not in self._seen
        self._seen.add(address)
        for rule in self.rules:
            if rule.times and re.search(rule.pattern, address):
                rule.times -= 1
                return rule.fault
        luck = random.Random(address)
        return luck.choice(PASSING_FAULTS) if is_first_time and luck.random() < self.faults else None

    def faulty_reply(self, address, fault):
        if isinstance(fault, Reply):
            return fault
        if isinstance(fault, int):
            return Reply("<html><body>Sorry</body></html>", fault)
        if fault == "another meeting":
            return Reply(self.another_meeting(address))
        reply = self.reply(address)
        if fault == "cut off":
            return replace(reply, body=reply.body[: len(reply.body) * 2 // 3])
        return replace(reply, body=fault(reply.body)) if callable(fault) else reply


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        replica = self.server.replica
        replica.requests.append(self.path)
        replica.user_agents.add(self.headers["User-Agent"])
        fault = replica.fault_at(self.path)
        if isinstance(fault, str | int):
            replica.faults_met[fault] += 1
        self.close_connection |= fault in ("time-out", "hang up", "half sent")
        if fault == "time-out":
            self.rfile.read()  # until the client gives up
        elif fault != "hang up":
            self._send(replica.faulty_reply(self.path, fault), is_half=fault == "half sent")

    def _send(self, reply, is_half):
        body = reply.body.encode()
        headers = {
            "Date": format_datetime(datetime.combine(self.server.replica.today, time(1), UTC), usegmt=True),
            "Content-Type": "text/html; charset=utf-8",
            "Content-Length": len(body),
        }
        if not self.server.replica.passes_for_real:
            headers["X-Simulated"] = "true"
        self.send_response_only(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if is_half else body)
