"""omniORB, Ice, ZeroMQ, Thrift and mosquitto."""

import itertools
import re
import struct

import zmq

import harness
import servers
from real import checks, web
from real.rig import Rig, simple_rig
from real.truth import Call
from real.wire import Subscribed, Wire

OVERLAP = 4


class NumberingClient(Wire):
    """For a protocol whose replies name their calls. A round is one call, then several at once."""

    number = 0

    def ask(self, count):
        numbers = range(self.number + 1, self.number + 1 + count)
        self.number += count
        self.send(b"".join(map(self.encode, numbers)))
        calls = {}
        for _ in numbers:
            number = self.take_reply()
            calls[number] = self.answered(self.operation, self.status, alone=count == 1)
        return [calls[number] for number in numbers]

    def round(self):
        return self.ask(1) + self.ask(OVERLAP)


def _cdr_bytes(data):
    return struct.pack("<I", len(data)) + data + bytes(-len(data) % 4)


class GiopClient(NumberingClient):
    protocol, operation, status = "giop", "say_hello", "NO_EXCEPTION"

    def __init__(self, reference):
        """`reference` is a little-endian IOR with an IIOP profile for 127.0.0.1."""
        address = bytes.fromhex(reference.removeprefix("IOR:")).partition(b"127.0.0.1\0")[2]
        port, key_size = struct.unpack_from("<HI", address)
        self.key = address[6:6 + key_size]
        super().__init__(port)

    def encode(self, number):
        body = (struct.pack("<IB3xH2x", number, 3, 0) + _cdr_bytes(self.key)
                + _cdr_bytes(self.operation.encode() + b"\0") + struct.pack("<I", 0))
        body += bytes(-(12 + len(body)) % 8) + _cdr_bytes(b"someone\0")
        return b"GIOP\1\2\1\0" + struct.pack("<I", len(body)) + body

    def take_reply(self):
        kind, size = struct.unpack("<7xBI", self.take(12))
        number, status = struct.unpack_from("<II", self.take(size))
        assert (kind, status) == (1, 0)
        return number


def _ice_string(text):
    return bytes([len(text)]) + text.encode()


class IceClient(NumberingClient):
    protocol, operation, status = "ice", "sayHello", "Ok"

    def __init__(self, proxy):
        super().__init__(int(re.search(r"-p (\d+)", proxy)[1]))
        self.take(14)  # ValidateConnection

    def encode(self, number):
        name = _ice_string("someone")
        body = (struct.pack("<I", number) + _ice_string("hello") + b"\0\0"
                + _ice_string(self.operation) + b"\0\0"
                + struct.pack("<IBB", 6 + len(name), 1, 1) + name)
        return b"IceP\1\0\1\0\0\0" + struct.pack("<I", 14 + len(body)) + body

    def take_reply(self):
        kind, size = struct.unpack("<8xBxI", self.take(14))
        number, status = struct.unpack_from("<IB", self.take(size - 14))
        assert (kind, status) == (2, 0)
        return number


class ZeromqClient:
    def __init__(self, endpoint):
        self.port = int(endpoint.rpartition(":")[2])
        self.socket = zmq.Context.instance().socket(zmq.REQ)
        self.socket.rcvtimeo = 1000 * harness.TIMEOUT_S
        self.socket.connect(endpoint)

    def close(self):
        self.socket.close(linger=0)

    def round(self):
        self.socket.send(b"someone")
        assert self.socket.recv() == b"Hello, someone"
        return [Call(self.port, None, "zmtp", "REQ", None)]


class SizedZeromqClient(ZeromqClient):
    """Its messages have a size of their own, and so a handler of their own."""

    def __init__(self, port, size):
        super().__init__(f"tcp://127.0.0.1:{port}")
        self.message = b"x" * size

    def round(self):
        self.socket.send(self.message)
        assert self.socket.recv() == self.message
        return [Call(self.port, None, "zmtp", "REQ", None)]


def _zeromq_handlers(recording):
    server = recording.serve("server", servers.program, [web.built("zeromq_server.c")])
    sizes = itertools.cycle(range(1, 9))
    recording.load(lambda: SizedZeromqClient(server.port, next(sizes)))


def _has_its_handler(report):
    framing = 4  # two frames' headers
    yield from checks.each_is_right(
        report.requests, report.followed(report.requests),
        lambda request, rows: any(row["name"] == f"::handle_{request['bytes_out'] - framing}"
                                  for row in rows),
        "`follow` has its own handler")


def _sample(name, sample, client, *arguments, **fields):
    def run(recording):
        def starter(folder, under):
            return servers.sample(sample, folder, *arguments, under=under)

        address = recording.serve("server", starter).client[1].read_text().strip()
        recording.load(lambda: client(address))
    return Rig(name, run, **fields)


class ThriftClient(NumberingClient):
    """The strict binary protocol, in frames."""

    protocol, operation, status = "thrift", "price", "success"
    CALL, REPLY, ONEWAY = 1, 2, 4

    def encode(self, number, kind=CALL, method=operation):
        message = (struct.pack(">HHI", 0x8001, kind, len(method)) + method.encode()
                   + struct.pack(">IBHiB", number, 8, 1, 21, 0))
        return struct.pack(">I", len(message)) + message

    def take_reply(self):
        message = self.take(*struct.unpack(">I", self.take(4)))
        assert message[3] == self.REPLY
        return struct.unpack_from(">I", message, 8 + len(self.operation))[0]

    def round(self):
        self.send(self.encode(0, self.ONEWAY, "note"))
        return [Call(*self.ports, self.protocol, "note", None, one_way=True), *super().round()]


def _thrift(folder, under):
    harness.run("thrift", "--gen", "py", "-out", folder, web.PROGRAMS / "shop.thrift")
    return web.script(folder, "thrift_server.py", folder, under=under)


def _mqtt_string(text):
    return struct.pack(">H", len(text)) + text.encode()


class MqttClient(Wire):
    """Version 3.1.1, with packets of under 128 bytes."""

    protocol = "mqtt"
    CONNECT, CONNACK, PUBLISH, SUBSCRIBE, SUBACK, PINGREQ, PINGRESP = (
        0x10, 0x20, 0x30, 0x82, 0x90, 0xC0, 0xD0)

    def __init__(self, port):
        super().__init__(port)
        self.put(self.CONNECT, _mqtt_string("MQTT") + b"\4\2\0\0" + _mqtt_string(""))
        self.expect(self.CONNACK)

    def put(self, kind, body=b""):
        self.send(bytes([kind, len(body)]) + body)

    def expect(self, kind):
        found, size = self.take(2)
        assert found == kind
        self.take(size)


class MqttPublisher(Subscribed, MqttClient):
    def new_subscriber(self, port):
        subscriber = MqttClient(port)
        subscriber.put(self.SUBSCRIBE, b"\0\1" + _mqtt_string(self.topic) + b"\0")
        subscriber.expect(self.SUBACK)
        return subscriber

    def round(self):
        """A publication, which lasts until its last delivery, and a ping, which is no request."""
        self.put(self.PUBLISH, _mqtt_string(self.topic) + b"news")
        for subscriber in self.subscribers:
            subscriber.expect(self.PUBLISH)
        most_ns = max(subscriber.arrived_ns for subscriber in self.subscribers) - self.sending_ns
        self.stay_idle()
        self.put(self.PINGREQ)
        self.expect(self.PINGRESP)
        return [Call(*self.ports, self.protocol, "PUBLISH", None, 0, most_ns, one_way=True)]


def _has_its_deliveries(report):
    publications = [request for call, request in report.pairs if call.one_way]
    yield from checks.each_is_right(
        publications, report.followed(publications),
        lambda _, rows: checks.count_writes(rows) == Subscribed.SUBSCRIBERS,
        "`follow` has one write for each subscriber")


RIGS = [
    _sample("omniorb", "hello", GiopClient, rounds=20),
    _sample("omniorb-pool", "hello", GiopClient, *servers.OMNIORB_POOL, rounds=20),
    _sample("ice", "ice", IceClient, rounds=20),
    _sample("zeromq", "zeromq", ZeromqClient, after_attach={"operation": None}),
    Rig("zeromq-handlers", _zeromq_handlers, checks=(_has_its_handler,), attaches=False),
    simple_rig("thrift", _thrift, ThriftClient, rounds=20),
    simple_rig("mosquitto", servers.mosquitto, MqttPublisher, checks=(_has_its_deliveries,)),
]
