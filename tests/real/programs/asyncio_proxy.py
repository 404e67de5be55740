"""usage: asyncio_proxy.py PORT BACKEND_PORT [CERTIFICATE]

Passes on HTTP requests without a body, over a pool of connections that all clients share.
"""

import asyncio
import re
import ssl
import sys

PORT, BACKEND_PORT = map(int, sys.argv[1:3])
idle = []


async def ask_backend(request):
    reader, writer = idle.pop(0) if idle else await asyncio.open_connection("127.0.0.1",
                                                                            BACKEND_PORT)
    writer.write(request)
    head = await reader.readuntil(b"\r\n\r\n")
    body = await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))
    idle.append((reader, writer))
    return head + body


async def serve(reader, writer):
    try:
        while True:
            writer.write(await ask_backend(await reader.readuntil(b"\r\n\r\n")))
            await writer.drain()
    except asyncio.IncompleteReadError:
        writer.close()


async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if sys.argv[3:] else None
    if tls:
        tls.load_cert_chain(sys.argv[3])
    await (await asyncio.start_server(serve, "127.0.0.1", PORT, ssl=tls)).serve_forever()


asyncio.run(main())
