"""Conversations with data stores, built from the protocols' specifications.

A conversation is a list of turns, each of which begins with nothing due. A turn is a list of Part.
"""

import struct
from typing import NamedTuple


class Part(NamedTuple):
    direction: str  # at the server
    data: bytes
    kind: str = "control"
    word: str = ""  # the operation, or a reply's status
    answers: int = 0  # which call of its turn a reply answers


def call(operation, *data, kind="call"):
    return Part("receive", b"".join(data), kind, operation)


def reply(status, *data, to=0):
    return Part("send", b"".join(data), "reply", status, to)


def push(operation, *data):
    return Part("send", b"".join(data), "one_way", operation)


def client_control(*data):
    return Part("receive", b"".join(data))


def server_control(*data):
    return Part("send", b"".join(data))


def resp(*items, kind=b"*"):
    encoded = (b":%d\r\n" % item if isinstance(item, int)
               else b"$%d\r\n%s\r\n" % (len(item), item.encode()) for item in items)
    return kind + b"%d\r\n" % len(items) + b"".join(encoded)


OK = b"+OK\r\n"
REDIS = [
    [client_control(resp("HELLO", "3")), server_control(b"%1\r\n+proto\r\n:3\r\n")],
    [call("SET", resp("set", "secret", "a\r\n*1\r\n")), reply("OK", OK)],
    [call("LRANGE", resp("LRANGE", "k", "0", "9")), reply("OK", resp("message", "a", "b"))],
    [call("GET", resp("GET", "k")), call("INCR", resp("INCR", "k")), call("", resp("secret")),
     reply("OK", b"$-1\r\n"), reply("WRONGTYPE", b"-WRONGTYPE Operation\r\n", to=1),
     reply("ERR", b"-secret\r\n", to=2)],
    [call("PING", b"PING\r\n"), reply("OK", b"+PONG\r\n")],
    [call("JSON.GET", resp("json.get", "k")), call("", resp("secret.name")),
     reply("OK", b"|1\r\n+ttl\r\n,1.5\r\n~3\r\n#t\r\n_\r\n=5\r\ntxt:a\r\n"),
     reply("OOM", b"!5\r\nOOM a\r\n", to=1)],
    [call("MULTI", resp("MULTI")), call("GET", resp("GET", "k")), call("EXEC", resp("EXEC")),
     reply("OK", OK), reply("OK", b"+QUEUED\r\n", to=1), reply("OK", b"*1\r\n*-1\r\n", to=2)],
    [call("GET", resp("GET", "k")), push("invalidate", b">2\r\n$10\r\ninvalidate\r\n", resp("k")),
     reply("OK", b"_\r\n")],
    [client_control(resp("CLIENT", "REPLY", "SKIP")), call("DEL", resp("DEL", "k"), kind="one_way"),
     call("TTL", resp("TTL", "k")), reply("OK", b":-2\r\n")],
    [client_control(resp("CLIENT", "REPLY", "OFF")), call("DEL", resp("DEL", "k"), kind="one_way"),
     client_control(resp("CLIENT", "REPLY", "ON")), server_control(OK)],
    [call("SUBSCRIBE", resp("SUBSCRIBE", "a", "b")), call("PSUBSCRIBE", resp("PSUBSCRIBE", "*")),
     reply("OK", resp("subscribe", "a", 1), resp("subscribe", "b", 2)),
     push("message", resp("message", "a", "x")), reply("OK", resp("psubscribe", "*", 3), to=1)],
    [push("pmessage", resp("pmessage", "*", "a", "x", kind=b">"))],
    [call("PING", resp("PING")), push("message", resp("message", "a", "x")),
     reply("OK", resp("pong", ""))],
    [call("MONITOR", resp("MONITOR")), reply("OK", OK)],
    [push("monitor", b'+1339518083.107412 [0 127.0.0.1:60866] "keys" "*"\r\n')],
]

MEMCACHED_TEXT = [
    [client_control(b"version\r\n"), server_control(b"VERSION 1.6.18\r\n")],
    [call("set", b"set secret 0 0 7\r\nget a\r\n\r\n"), reply("STORED", b"STORED\r\n")],
    [call("get", b"get a b\r\n"), call("incr", b"incr a 1\r\n"), call("", b"secret\r\n"),
     reply("END", b"VALUE a 0 3\r\nEND\r\nVALUE b 0 0\r\n\r\nEND\r\n"),
     reply("OK", b"12\r\n", to=1), reply("ERROR", b"ERROR\r\n", to=2)],
    [call("cas", b"cas a 0 0 1 9 noreply\r\nx\r\n", kind="one_way"),
     call("delete", b"delete a\r\n"), reply("NOT_FOUND", b"NOT_FOUND\r\n")],
    [call("gets", b"gets", b" key" * 1000, b"\r\n"), reply("END", b"END\r\n")],
    [call("stats", b"stats\r\n"), reply("END", b"STAT pid 1\r\nSTAT uptime 2\r\nEND\r\n")],
    [call("ms", b"ms a 2 T0\r\nhi\r\n"), reply("HD", b"HD\r\n")],
    [call("mg", b"mg a v q O1\r\n"), call("ms", b"ms a 1 q\r\nx\r\n", kind="one_way"),
     call("mg", b"mg b v q k\r\n"), call("mg", b"mg c v q k\r\n"), call("mg", b"mg d v q k\r\n"),
     client_control(b"mn\r\n"), reply("VA", b"VA 2 kc\r\nhi\r\n", to=2), server_control(b"MN\r\n")],
    [call("mg", b"mg a v\r\n"), reply("EN", b"EN\r\n")],
]


def binary(magic, opcode, key=b"", value=b"", extras=b"", status=0, opaque=0):
    body = extras + key + value
    return struct.pack(">BBHBxHIIQ", magic, opcode, len(key), len(extras), status, len(body),
                       opaque, 0) + body


MEMCACHED_BINARY = [
    [call("set", binary(0x80, 1, b"secret", b"value", bytes(8))), reply("OK", binary(0x81, 1))],
    [call("get", binary(0x80, 0, b"a")), reply("NOT_FOUND", binary(0x81, 0, status=1))],
    [*(call("getkq", binary(0x80, 13, key)) for key in (b"a", b"b", b"c")),
     client_control(binary(0x80, 10)), reply("OK", binary(0x81, 13, b"b", b"x", bytes(4)), to=1),
     server_control(binary(0x81, 10))],
    [call("addq", binary(0x80, 0x12, b"a", b"x", bytes(8)), kind="one_way"),
     call("getq", binary(0x80, 9, b"a", opaque=1)), call("get", binary(0x80, 0, b"b", opaque=2)),
     server_control(binary(0x81, 0x12, status=2)), reply("OK", binary(0x81, 0, opaque=2), to=1)],
    [call("stat", binary(0x80, 16)), reply("OK", binary(0x81, 16, b"pid", b"1"), binary(0x81, 16))],
]


def packets(*payloads, first=1):
    pieces = [payload[at:at + 0xffffff] for payload in payloads
              for at in range(0, len(payload) + 1, 0xffffff)]
    return b"".join(struct.pack("<I", len(piece))[:3] + bytes([(first + index) % 256]) + piece
                    for index, piece in enumerate(pieces))


def command(*payload):
    return packets(b"".join(payload), first=0)


def ok(flags=2, first=b"\0"):
    return first + struct.pack("<BBHH", 0, 0, flags, 0)


def eof(flags=2):
    return struct.pack("<BHH", 0xfe, 0, flags)


def mysql_login(capabilities=0x200):
    return [server_control(command(b"\x0a10.11.6-MariaDB\0", bytes(50))),
            client_control(packets(struct.pack("<I", capabilities) + bytes(28) + b"secret\0"))]


COLUMN = b"\x03def" + bytes(20)
MYSQL = [
    [*mysql_login(), server_control(packets(b"\xfemysql_native_password\0", first=2)),
     client_control(packets(bytes(20), first=3)), server_control(packets(ok(), first=4))],
    [call("SELECT", command(b"\x03/* secret, and longer than a header */ -- a\n (select 1)")),
     reply("OK", packets(b"\x01", COLUMN, eof(), b"\0", b"\xfb", b"\x011", eof()))],
    [call("SELECT", command(b"\x03\x00\x01SELECT 1")),
     reply("OK", packets(b"\x01", COLUMN, ok(first=b"\xfe")))],
    [call("SET", command(b"\x03/*!40101 SET NAMES utf8 */")), call("QUERY", command(b"\x03secret")),
     reply("OK", packets(ok())), reply("1064", packets(b"\xff\x28\x04#42000secret"), to=1)],
    [call("CALL", command(b"\x03call p()")),
     reply("OK", packets(b"\x01", COLUMN, eof(10), b"\x011", eof(10), ok(10), ok()))],
    [call("ALTER", command(b"\x03ALTER TABLE t")),
     reply("OK", packets(b"\xff\xff\xff\x01\x01\x02", ok()))],
    [client_control(command(b"\x0e")), server_control(packets(ok()))],
    [call("PREPARE", command(b"\x16SELECT ?")),
     reply("OK", packets(struct.pack("<BIHHxH", 0, 7, 1, 1, 0), COLUMN, eof(), COLUMN)),
     server_control(packets(eof(), first=5)),
     call("SELECT", command(b"\x17", struct.pack("<IBI", 7, 1, 1))),
     reply("OK", packets(b"\x01", COLUMN, eof(0x42)), to=1),
     call("FETCH", command(b"\x1c", struct.pack("<II", 7, 5))),
     reply("OK", packets(b"\0\0\1", eof(0x82)), to=2),
     call("SELECT", command(b"\x17", struct.pack("<IBI", 7, 0, 1))),
     reply("OK", packets(b"\x01\x00", eof(), b"\0\0\1", eof()), to=3),
     client_control(command(b"\x19", struct.pack("<I", 7)))],
    [call("EXECUTE", command(b"\x17", struct.pack("<IBI", 7, 0, 1))),
     reply("1243", packets(b"\xff\xdb\x04#HY000"))],
    [call("LOAD", command(b"\x03LOAD DATA LOCAL")), reply("OK", packets(b"\xfbsecret")),
     client_control(packets(b"1\n", b"\x03SELECT 1", b"", first=255)),
     reply("OK", packets(ok(), first=2))],
]


def pg(kind, *body):
    return kind.encode() + struct.pack(">I", 4 + sum(map(len, body))) + b"".join(body)


def parse(text, name=b""):
    return pg("P", name, b"\0", text, b"\0\0\0")


def execute(name=b""):
    return pg("B", b"\0", name, bytes(7)) + pg("D", b"P\0") + pg("E", bytes(5))


SSL_REQUEST = struct.pack(">II", 8, 80877103)
SYNC, READY, DONE = pg("S"), pg("Z", b"I"), pg("C", b"SELECT 1\0")
BOUND, ROWS = pg("2") + pg("n"), pg("T", bytes(2)) + pg("D", bytes(2))
FAILED = pg("E", b"SERROR\0C23505\0Msecret\0\0")
NOTIFICATION = pg("A", struct.pack(">I", 77), b"secret\0\0")
POSTGRESQL = [
    [client_control(SSL_REQUEST), server_control(b"N"),
     client_control(struct.pack(">II", 16, 3 << 16), b"user\0a\0\0"),
     server_control(pg("R", struct.pack(">I", 3))), client_control(pg("p", b"secret\0")),
     server_control(pg("R", bytes(4)), pg("S", b"a\0b\0"), pg("K", bytes(8)), READY)],
    [call("SELECT", pg("Q", b"/* a /* secret */ b */ select 1; select 2\0")),
     reply("OK", ROWS, DONE, pg("N", b"\0"), ROWS, DONE, READY)],
    [call("QUERY", pg("Q", b"secret\0")), reply("23505", FAILED, READY)],
    [call("INSERT", parse(b"INSERT 1"), execute(), SYNC),
     reply("23505", pg("1"), BOUND, DONE, FAILED, READY)],
    [call("PREPARE", parse(b"UPDATE t", b"s"), pg("D", b"Ss\0"), pg("H")),
     reply("OK", pg("1"), pg("t", bytes(2)), pg("n")),
     call("UPDATE", execute(b"s")), call("UPDATE", execute(b"s"), SYNC),
     reply("OK", BOUND, DONE, to=1), reply("OK", BOUND, DONE, READY, to=2),
     client_control(pg("C", b"Ss\0"), SYNC), server_control(pg("3"), READY)],
    [call("EXECUTE", execute(b"s")), call("EXECUTE", execute(b"s")),
     call("EXECUTE", execute(b"s"), SYNC), call("BEGIN", pg("Q", b"BEGIN\0")),
     reply("23505", FAILED), reply("ABORTED", READY, to=2), reply("OK", DONE, READY, to=3)],
    [call("DELETE", parse(b"DELETE"), execute(), pg("H")), reply("OK", pg("1"), BOUND, DONE),
     client_control(SYNC), server_control(READY)],
    [call("COPY", parse(b"COPY t"), execute(), SYNC),
     reply("OK", pg("1"), BOUND, pg("G", bytes(3))),
     client_control(pg("d", b"1\n"), pg("c"), SYNC), reply("OK", DONE, READY)],
    [call("COPY", pg("Q", b"COPY t TO STDOUT\0")),
     reply("OK", pg("H", bytes(3)), pg("d", b"1\n"), pg("c"), DONE, READY)],
    [push("NOTIFY", NOTIFICATION)],
    [call("NOTIFY", pg("Q", b"NOTIFY a\0")), reply("OK", DONE), push("NOTIFY", NOTIFICATION),
     reply("OK", READY)],
]

CONVERSATIONS = {"redis": REDIS, "memcached text": MEMCACHED_TEXT, "mysql": MYSQL,
                 "memcached binary": MEMCACHED_BINARY, "postgresql": POSTGRESQL}
