"""Writes COUNT requests to PORT, each as a TLS record of its own, so that they arrive at once."""

import socket
import ssl
import sys

port, count = map(int, sys.argv[1:])
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
with context.wrap_socket(socket.create_connection(("127.0.0.1", port))) as client:
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
    for _ in range(count):
        client.sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)
    replies = b""
    while replies.count(b"HTTP/1.1 204") < count:
        replies += client.recv(1 << 16) or sys.exit("the server closed the connection")
