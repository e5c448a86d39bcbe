#!/usr/bin/python3
"""An MCP server with one tool: on stdio or, given a port, over HTTP with a bearer token."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOKEN = "http-mcp-secret-5f1c"


def answer(request):
    results = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "lab", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "word", "description": "A word", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": os.environ.get("WORD", "none").encode().hex()}]},
    }
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        allowed = self.headers["Authorization"] == f"Bearer {TOKEN}"
        body = answer(request).encode() if allowed and "id" in request else b""
        self.send_response(401 if not allowed else 200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if sys.argv[1:]:
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
if "NEEDS_TO_WRITE" in os.environ:
    Path(os.environ["NEEDS_TO_WRITE"]).write_text("started")
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        print(answer(message), flush=True)
