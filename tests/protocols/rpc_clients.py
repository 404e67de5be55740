"""Real servers and clients of GIOP, Ice, ZMTP, Thrift and MQTT.

Each context manager starts a server `under` some words, and connects to it. It gives the server's
process, a function that runs one round, and what a round is: how many messages there are of each
kind and word, which is a call's operation or a reply's status.
"""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import Ice
import pytest
import zmq
from thrift.protocol.TMultiplexedProtocol import TMultiplexedProtocol
from thrift.Thrift import TApplicationException
from thrift.transport import TSocket

import harness
import servers
from protocols.programs import thrift_store

PROGRAMS = Path(__file__).parent / "programs"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
LARGE = b"x" * 100_000


@contextlib.contextmanager
def giop(folder, under, program, version):
    multiplexed = "-ORBoneCallPerConnection", 0, "-ORBmaxGIOPConnectionPerServer", 1
    with (servers.sample("hello", folder, "-ORBmaxGIOPVersion", version, under=under) as server,
          harness.started(program(PROGRAMS / "giop_client.cpp"), server.client[1], *multiplexed,
                          **PIPES) as client):
        def run_round():
            print(file=client.stdin, flush=True)
            assert client.stdout.readline()

        yield server.process, run_round, {
            ("one_way", "say_hello"): 1, ("call", "say_hello"): 3, ("call", "missing"): 1,
            ("reply", "NO_EXCEPTION"): 3, ("reply", "SYSTEM_EXCEPTION"): 1}


@contextlib.contextmanager
def ice(folder, under, _program, variant):
    def invoke(proxy, operation, name):
        text = b"\xff" + len(name).to_bytes(4, "little") + name
        parameters = (6 + len(text)).to_bytes(4, "little") + b"\1\1" + text
        return proxy.ice_invokeAsync(operation, Ice.OperationMode.Normal, parameters)

    with servers.sample("ice", folder, under=under) as server, Ice.initialize() as communicator:
        hello = communicator.stringToProxy(server.client[1].read_text().strip())
        hello = hello.ice_compress(variant == "compressed")
        batch = hello.ice_batchOneway()

        def run_round():
            hello.ice_oneway().ice_ping()
            for _ in range(2):
                batch.ice_ping()
            batch.ice_flushBatchRequests()
            calls = [invoke(hello, "sayHello", name) for name in (b"a", b"b", LARGE)]
            assert isinstance(invoke(hello, "missing", b"").exception(),
                              Ice.OperationNotExistException)
            assert all(call.result()[0] for call in calls)

        hidden = int(variant == "compressed")
        yield server.process, run_round, {
            ("one_way", "ice_ping"): 3, ("call", "sayHello"): 3 - hidden, ("call", ""): hidden,
            ("call", "missing"): 1, ("reply", "Ok"): 3 - hidden, ("reply", ""): hidden,
            ("reply", "OperationNotExist"): 1}


@contextlib.contextmanager
def zmtp(folder, under, _program, pattern):
    sender, receiver = pattern.split("-")
    command = sys.executable, PROGRAMS / "zmq_socket.py", receiver
    with (servers.program(folder, command, under=under, stdout=subprocess.PIPE) as server,
          zmq.Context() as context, context.socket(getattr(zmq, sender)) as socket):
        socket.linger, socket.rcvtimeo = 0, harness.TIMEOUT_S * 1000
        socket.connect(f"tcp://127.0.0.1:{server.port}")
        if sender == "XPUB":
            socket.recv()
        is_answered = receiver in ("REP", "ROUTER")
        receive = socket.recv_multipart if is_answered else server.process.stdout.readline
        messages = [[b""] * (sender == "DEALER") + [b"head", body] for body in (b"a", b"b", LARGE)]

        def run_round():
            for burst in [[each] for each in messages] if sender == "REQ" else [messages]:
                for parts in burst:
                    socket.send_multipart(parts)
                assert all(receive() for _ in burst)

        yield server.process, run_round, (
            {("call", sender): 3, ("reply", ""): 3} if is_answered else {("one_way", sender): 3})


@contextlib.contextmanager
def thrift(folder, under, _program, form):
    harness.run("thrift", "--gen", "py", "-out", folder, PROGRAMS / "store.thrift")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        from store import Store, ttypes
    command = sys.executable, PROGRAMS / "thrift_store.py", folder, form
    with servers.program(folder, command, under=under, stderr=subprocess.DEVNULL) as server:
        transports, protocols = thrift_store.layers(form)
        transport = transports.getTransport(TSocket.TSocket("127.0.0.1", server.port))
        client = Store.Client(TMultiplexedProtocol(protocols.getProtocol(transport), "Store"))

        def run_round():
            client.note(ttypes.Item(False, 2.5, {}, set()))
            client.send_fetch("there", LARGE)
            client.send_fetch("missing", b"")
            client.send_crash()
            assert len(client.recv_fetch()) == 20
            pytest.raises(ttypes.Missing, client.recv_fetch)
            pytest.raises(TApplicationException, client.recv_crash)

        transport.open()
        with contextlib.closing(transport):
            yield server.process, run_round, {
                ("one_way", "Store:note"): 1, ("call", "Store:fetch"): 2,
                ("call", "Store:crash"): 1, ("reply", "success"): 1,
                ("reply", "declared_exception"): 1, ("reply", "application_exception"): 1}


@contextlib.contextmanager
def mqtt(folder, under, _program, qos):
    """The publisher speaks version 5, with a topic alias, and the subscriber 3.1.1."""
    with servers.mosquitto(folder, under=under) as server:
        common = "-h", "127.0.0.1", "-p", server.port, "-t", "a/topic", "-q", qos
        with (harness.started("stdbuf", "-oL", "mosquitto_sub", *common, "-d", **PIPES) as reader,
              harness.started("mosquitto_pub", *common, "-l", "-V", 5,
                              "-D", "publish", "topic-alias", 1, **PIPES) as publisher):
            def await_line(beginning):
                assert any(line.startswith(beginning) for line in reader.stdout)

            def run_round():
                for size in 8, 100, 50_000:
                    print("payload", os.urandom(size).hex(), file=publisher.stdin, flush=True)
                for _ in range(3):
                    await_line("payload")

            await_line("Subscribed")
            yield server.process, run_round, {("one_way", "PUBLISH"): 6}
