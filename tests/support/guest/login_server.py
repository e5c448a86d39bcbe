#!/usr/bin/python3
"""OpenAI's device login, for a user who confirms at once. A refresh token works once."""

import base64
import json
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl

issued = []


def tokens():
    claims = {"exp": int(time.time()) + 86400, "https://api.openai.com/auth": {"chatgpt_account_id": "a"}}
    encoded = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    issued.append(f"refresh-secret-{len(issued)}")
    return {"access_token": f"e30.{encoded}.signature-secret-{len(issued)}", "refresh_token": issued[-1]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        reply = {"user_code": "WXYZ-1234", "device_auth_id": "1", "interval": "1"}
        reply |= {"authorization_code": "2", "code_verifier": "3"}
        is_spent = "refresh_token" in form and [form["refresh_token"]] != issued[-1:]
        if self.path == "/oauth/token":
            reply = {"error": "invalid_grant"} if is_spent else tokens()
        self.send_response(400 if is_spent else 200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


HTTPServer(("127.0.0.1", 18130), Handler).serve_forever()
