"""The server's side of a websocket, for a handler of http.server."""

import base64
import hashlib
import itertools
import struct
import threading

sending = threading.Lock()


def accept(handler):
    proof = hashlib.sha1((handler.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").encode())
    handler.send_response(101)
    handler.send_header("Upgrade", "websocket")
    handler.send_header("Connection", "Upgrade")
    handler.send_header("Sec-WebSocket-Accept", base64.b64encode(proof.digest()).decode())
    handler.end_headers()
    handler.close_connection = True


def send_frame(stream, payload, opcode=1):
    size = bytes([len(payload)]) if len(payload) < 126 else struct.pack("!BH", 126, len(payload))
    with sending:
        stream.write(bytes([0x80 | opcode]) + size + payload)


def messages(handler):
    while head := handler.rfile.read(2):
        size, opcode = head[1] & 127, head[0] & 15
        size = struct.unpack("!H", handler.rfile.read(2))[0] if size == 126 else size
        mask = itertools.cycle(handler.rfile.read(4))
        payload = bytes(byte ^ next(mask) for byte in handler.rfile.read(size))
        if opcode == 8:
            send_frame(handler.wfile, payload, opcode=8)
            return
        if opcode == 9:
            send_frame(handler.wfile, payload, opcode=10)
        else:
            yield payload
