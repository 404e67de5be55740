"""usage: unknown_server.py PORT

Speaks a protocol of its own. Each 8 bytes are a call, which a timer echoes after as many
milliseconds as its last byte says, so that replies overtake each other.
"""

import asyncio
import contextlib
import sys


async def serve(reader, writer):
    with contextlib.suppress(asyncio.IncompleteReadError):
        while call := await reader.readexactly(8):
            asyncio.get_running_loop().call_later(call[-1] / 1000, writer.write, call)


async def main():
    await (await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))).serve_forever()


asyncio.run(main())
