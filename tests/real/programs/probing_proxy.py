"""usage: probing_proxy.py PORT BACKEND_PORT

Passes on one HTTP request from each connection, over one connection that it keeps. As redis-py's
pool does, it first checks with a non-blocking recv that the backend has not hung up.
"""

import contextlib
import socket
import sys

backend = socket.create_connection(("127.0.0.1", int(sys.argv[2])))
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with listener.accept()[0] as client:
        request = client.recv(4096)
        with contextlib.suppress(BlockingIOError):
            backend.recv(1, socket.MSG_DONTWAIT)
        backend.sendall(request)
        client.sendall(backend.recv(4096))
