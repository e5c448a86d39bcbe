#!/usr/bin/python3
"""A web search provider that answers in Tavily's shape and in Firecrawl's, and counts what it is asked."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

asked = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/search"):
            asked.append(request["query"])
        found = {"results": [{"title": "A release", "url": "https://news.example/1", "content": "Version 2 is out."}]}
        found |= {
            "success": True,
            "data": {"web": [each | {"description": each["content"]} for each in found["results"]]},
        }
        body = json.dumps(asked if self.path.startswith("/control") else found).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("127.0.0.1", 18120), Handler).serve_forever()
