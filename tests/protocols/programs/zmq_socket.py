"""usage: zmq_socket.py TYPE PORT

A REP or ROUTER socket echoes each message. A PULL or SUB socket prints a line for it.
"""

import sys

import zmq

socket = zmq.Context().socket(getattr(zmq, sys.argv[1]))
socket.heartbeat_ivl = 20
socket.heartbeat_timeout = 60_000
if socket.type == zmq.SUB:
    socket.subscribe(b"")
socket.bind(f"tcp://127.0.0.1:{sys.argv[2]}")
while True:
    parts = socket.recv_multipart()
    if socket.type in (zmq.REP, zmq.ROUTER):
        socket.send_multipart(parts)
    else:
        print(flush=True)
