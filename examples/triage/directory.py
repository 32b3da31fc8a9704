"""The internal API that triage.py calls. Start it with `python directory.py`."""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TEAMS = {
    "billing": "charges, invoices and receipts",
    "shipping": "parcels on their way",
    "returns": "sending things back, and refunds",
    "account": "signing in, and personal data",
    "repairs": "faults and warranties",
    "sales": "questions before buying",
}


class Directory(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        known = self.headers["Authorization"] == f"Bearer {os.environ['REGRAFT_SECRET_DIRECTORY']}"
        self.send_response(200 if known else 401)
        self.end_headers()
        self.wfile.write(json.dumps(TEAMS if known else {}).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8731), Directory).serve_forever()
