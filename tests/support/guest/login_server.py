#!/usr/bin/python3
"""OpenAI's device login, for a user who confirms at once."""

import base64
import json
import time
from http.server import BaseHTTPRequestHandler, HTTPServer


def token():
    claims = {"exp": int(time.time()) + 86400, "https://api.openai.com/auth": {"chatgpt_account_id": "a"}}
    return "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".x"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        reply = {"user_code": "WXYZ-1234", "device_auth_id": "1", "interval": "1"}
        reply |= {"authorization_code": "2", "code_verifier": "3", "access_token": token(), "refresh_token": "once-4"}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


HTTPServer(("127.0.0.1", 18130), Handler).serve_forever()
