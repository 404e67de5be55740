"""OpenSSL's plaintext reaches the framers once, and on the connection that carried it."""

import collections
from pathlib import Path

import pytest

import servers
from following import report
from harness import graphsh_json, heddle, info, messages, recorder, run, stop
from tests.trace.second_reader import chunks

SOURCE = Path(__file__).parent / "programs/tls-conversation.c"
GET_BYTES, PUT_BYTES, OK_BYTES, GONE_BYTES = 27, 18, 38, 40


@pytest.fixture
def converse(program, trace, tmp_path):
    def speak(way, *flags):
        return heddle("record", "-o", trace, *flags, "--", program(SOURCE), way,
                      servers.certificate(tmp_path)).stdout
    return speak


def framed(trace):
    return [message for message in messages(trace) if message["kind"] != "control"]


def tally(trace):
    return collections.Counter(
        (message["direction"], message["operation"] or message["status"], message["bytes"])
        for message in framed(trace))


def both_ends(*rows):
    return {(direction, word, size): count
            for direction in ("sent", "received") for count, word, size in rows}


@pytest.mark.parametrize("way", ["reconnect", "peek"])
def test_each_message_counts_once_and_a_handshake_is_no_request(way, converse, trace):
    converse(way)
    assert tally(trace) == both_ends((10, "GET", GET_BYTES), (10, "200", OK_BYTES))
    assert [(row["operation"], row["status"], row["bytes_in"], row["bytes_out"], row["doubts"])
            for row in graphsh_json(trace, "requests")[0]] == [
                ("GET", "200", GET_BYTES, OK_BYTES, [])] * 10
    assert not info(trace)["notes"]


def test_a_write_that_is_repeated_counts_once(converse, trace):
    converse("retry")
    assert tally(trace) == both_ends((2, "GET", GET_BYTES), (1, "200", OK_BYTES),
                                     (1, "200", OK_BYTES + 6 + 4_000_000))


def test_plaintext_in_memory_bios_goes_to_the_connection_that_carried_it(converse, trace):
    getting, putting = map(int, converse("crossed").split())
    assert collections.Counter(
        (message["descriptor"]["fd"], message["operation"] or message["status"])
        for message in framed(trace) if message["descriptor"]["fd"] in (getting, putting)
    ) == {(getting, "GET"): 10, (getting, "200"): 10, (putting, "PUT"): 10, (putting, "410"): 10}


def test_records_that_nginx_reads_at_once_each_begin_at_their_own_send(trace, tmp_path):
    count, client = 20, tmp_path / "client.heddle"
    with servers.nginx(tmp_path, under=recorder(trace), workers=1, settings="return 204;",
                       tls=servers.certificate(tmp_path)) as server:
        run(*recorder(client), "/usr/bin/python3", "-I", SOURCE.with_name("tls_pipeline.py"),
            server.port, count)
        assert stop(server.process) == 0
    [requests] = report([trace, client], "requests")
    assert len({row["start_ns"] for row in requests}) == len(requests) == count


def test_early_data_is_framed(converse, trace):
    converse("early")
    assert tally(trace) == both_ends((1, "GET", GET_BYTES), (1, "200", OK_BYTES),
                                     (1, "PUT", PUT_BYTES), (1, "410", GONE_BYTES))


def test_the_trace_has_no_plaintext(converse, trace):
    converse("reconnect")
    content = b"".join(chunks(trace.read_bytes()))
    assert b"GET" in content and b"hush" not in content


def test_a_function_of_openssl_can_be_watched_too(converse, trace):
    converse("reconnect", "--at", "SSL_write", "--at", "SSL_free")
    assert tally(trace) == both_ends((10, "GET", GET_BYTES), (10, "200", OK_BYTES))
    counts = info(trace)["boundaries"]
    assert (counts["::SSL_write"], counts["::SSL_free"]) == (20, 20)


@pytest.mark.parametrize("flags, is_patched", [((), True), (("--no-protocols",), False)])
def test_without_protocols_the_library_is_left_as_it_is(flags, is_patched, trace):
    script = ("import ctypes\n"
              "print(ctypes.string_at(ctypes.CDLL('libssl.so.3').SSL_read, 16).hex())")
    command = ("/usr/bin/python3", "-c", script)
    recorded = heddle("record", "-o", trace, *flags, "--", *command).stdout
    assert (recorded != run(*command).stdout) == is_patched
