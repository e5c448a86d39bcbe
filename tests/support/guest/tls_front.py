#!/usr/bin/python3
"""Take HTTPS, and pass it on. The arguments are the two ports; the default is from 443 to the scripted server."""

import asyncio
import ssl
import sys
from contextlib import suppress

FRONT, BACK = map(int, sys.argv[1:] or (443, 18080))


async def copy(source, sink):
    with suppress(OSError):
        while chunk := await source.read(65536):
            sink.write(chunk)
    sink.close()


async def relay(reader, writer):
    answers, requests = await asyncio.open_connection("127.0.0.1", BACK)
    await asyncio.gather(copy(reader, requests), copy(answers, writer))


async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("/opt/tests/server.pem", "/opt/tests/server.key")
    await (await asyncio.start_server(relay, "127.0.0.1", FRONT, ssl=context)).serve_forever()


asyncio.run(main())
