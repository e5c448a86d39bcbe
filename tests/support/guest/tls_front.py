#!/usr/bin/python3
"""Take HTTPS on port 443, and pass it on to the scripted server."""

import asyncio
import ssl
from contextlib import suppress


async def copy(source, sink):
    with suppress(OSError):
        while chunk := await source.read(65536):
            sink.write(chunk)
    sink.close()


async def relay(reader, writer):
    answers, requests = await asyncio.open_connection("127.0.0.1", 18080)
    await asyncio.gather(copy(reader, requests), copy(answers, writer))


async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("/opt/tests/server.pem", "/opt/tests/server.key")
    await (await asyncio.start_server(relay, "127.0.0.1", 443, ssl=context)).serve_forever()


asyncio.run(main())
