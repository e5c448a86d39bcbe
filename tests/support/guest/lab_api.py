#!/usr/bin/python3
"""A service of the lab that is careless with keys, and a forge's git. /heard lists the requests, in hexadecimal."""

import base64
import gzip
import json
import subprocess
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT, heard = 18180, []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def serve(self):
        path, _, query = self.path.partition("?")
        if path == "/heard":
            return self.answer([json.dumps(heard).encode().hex().encode()])
        heard.append({"method": self.command, "host": self.headers["Host"], "path": self.path})
        heard[-1]["key"] = key = self.headers["X-Api-Secret"] or self.headers["Authorization"] or ""
        if ".git/" in path:
            return self.git(path, query, key)
        size = sum(map(len, self.body()))
        if path.endswith("/echo"):
            return self.answer([f"<title>Lab API</title>{key[:9]}".encode(), f"{key[9:]} is echoed".encode()], Echo=key)
        if path.endswith("/gzip"):
            return self.answer([gzip.compress(key.encode())], **{"Content-Encoding": "gzip"})
        if path.endswith("/garbage"):
            self.close_connection = True
            return self.wfile.write(f"{key}\r\n\r\n".encode())
        if path.endswith("/slow"):
            return self.answer(time.sleep(1) or b"data: %d\n\n" % number for number in range(3))
        return self.answer([bytes(1_000_000)] * int(query) if path.endswith("/big") else [b"took %d" % size])

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def body(self):
        left = int(self.headers["Content-Length"] or 0)
        while left and (piece := self.rfile.read(min(left, 1 << 20))):
            left -= len(piece)
            yield piece
        while self.headers["Transfer-Encoding"] and (piece := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]):
            yield piece

    def answer(self, pieces, status=200, **headers):
        self.send_response(status)
        for name, value in (headers | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in filter(None, pieces):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def git(self, path, query, login):
        sent = b"".join(self.body())
        if b":forgejo-secret" not in base64.b64decode(login.removeprefix("Basic ")):
            return self.answer([], 401, **{"WWW-Authenticate": 'Basic realm="forge"'})
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", "/tmp/me/notes.git"], check=True)
        env = {"GIT_PROJECT_ROOT": "/tmp", "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "hermes", "PATH_INFO": path}
        env |= {
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        said = subprocess.run(["/usr/bin/git", "http-backend"], input=sent, env=env, capture_output=True).stdout
        head, _, content = said.partition(b"\r\n\r\n")
        return self.answer([content], **dict(line.split(": ") for line in head.decode().splitlines()))

    def log_message(self, *_):
        pass


ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
