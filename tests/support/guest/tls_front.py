#!/usr/bin/python3
"""Take HTTPS, and pass it on.

The arguments are two ports, by default from 443 to the scripted server. Or they are an address, and NAME=PORT for each
service that is to be found at its own name there.
"""

import asyncio
import ssl
import sys
from contextlib import suppress

BY_NAME = dict(each.split("=") for each in sys.argv[2:] if "=" in each)
FRONT, BACK = (443, 18080) if BY_NAME else map(int, sys.argv[1:] or (443, 18080))


async def copy(source, sink):
    with suppress(OSError):
        while chunk := await source.read(65536):
            sink.write(chunk)
            await sink.drain()
    sink.close()


async def relay(reader, writer):
    back = BY_NAME.get(writer.get_extra_info("ssl_object").name, BACK)
    answers, requests = await asyncio.open_connection("127.0.0.1", back)
    await asyncio.gather(copy(reader, requests), copy(answers, writer))


async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(
        *(["/opt/tests/by_name.pem"] if BY_NAME else ["/opt/tests/server.pem", "/opt/tests/server.key"])
    )
    context.sni_callback = lambda line, name, _: setattr(line, "name", name)
    address = sys.argv[1] if BY_NAME else "127.0.0.1"
    await (await asyncio.start_server(relay, address, FRONT, ssl=context)).serve_forever()


asyncio.run(main())
