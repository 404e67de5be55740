"""What follows a connection's last framed message is left to the default framer."""

import json
import socket
import sys

import pytest

import harness
import servers

# It takes turns with one client, by sending the replies that its arguments give in hexadecimal.
SERVER = """import socket, sys
connection, _ = socket.create_server(("127.0.0.1", int(sys.argv[1]))).accept()
for reply in sys.argv[2:]:
    connection.recv(4096)
    connection.send(bytes.fromhex(reply))
connection.recv(1)"""
UPGRADE = b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
TEXT_FRAMES = b"\x81\x82\1\2\3\4ik", b"\x81\5hello"
TLS_RECORDS = b"\x17\3\3\0\x20" + bytes(range(200, 232)), b"\x17\3\3\0\x30" + bytes(range(200, 248))


@pytest.mark.parametrize("opening, turn", [
    ((b"GET / HTTP/1.1\r\nHost: a\r\n" + UPGRADE, b"HTTP/1.1 101 Switching\r\n" + UPGRADE),
     TEXT_FRAMES),
    ((b"PROXY TCP4 127.0.0.1 127.0.0.1 4000 443\r\n\x16\3\1\0\4\1\0\0\0", b"\x16\3\3\0\4\2\0\0\0"),
     TLS_RECORDS)], ids=["websocket", "tls-after-proxy-header"])
def test_each_later_turn_is_a_request_of_no_protocol(tmp_path, trace, opening, turn):
    turns = [opening, *[turn] * 5]
    with servers.program(tmp_path, (sys.executable, "-c", SERVER),
                         *(reply.hex() for _, reply in turns),
                         under=harness.recorder(trace)) as server:
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            for call, reply in turns:
                client.sendall(call)
                assert client.recv(4096) == reply
        assert server.process.wait(harness.TIMEOUT_S) == 0
    requests = json.loads(harness.graphsh(trace, "--json", "-e", "requests").stdout)
    assert harness.messages(trace)
    assert [(each["protocol"], each["bytes_in"], each["bytes_out"]) for each in requests
            if each["bytes_out"] != len(opening[1])] == [(None, *map(len, turn))] * 5
