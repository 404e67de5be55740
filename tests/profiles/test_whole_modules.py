"""Pages of real servers that have every function of their own module watched."""

import socket

import harness

SAMPLES = harness.BUILD / "samples"
ROUNDS = 100


def test_the_servant_of_the_ice_sample_is_on_the_page(trace, tmp_path):
    proxy = tmp_path / "proxy"
    with harness.server(*harness.recorder(trace, "--at", "*@ice-server"), SAMPLES / "ice-server",
                        proxy, ready=proxy.exists) as server:
        harness.run(SAMPLES / "ice-client", proxy, ROUNDS, "quit")
        assert server.wait(harness.TIMEOUT_S) == 0
    [shapes] = harness.graphsh_json(trace, "requests --shapes --operation sayHello")
    assert [(shape["count"], shape["doubtful"]) for shape in shapes] == [(ROUNDS, 0)]
    harness.graphsh(trace, "-e", f"explain {tmp_path}/page.svg")
    assert ">HelloI::sayHello<" in (tmp_path / "page.svg").read_text()


def test_a_stripped_memcached_has_times_that_add_up_and_a_page_that_fits(trace, tmp_path):
    port = harness.free_port()
    with harness.server(*harness.recorder(trace, "--at", "*@memcached"), "memcached", "-u", "root",
                        "-l", "127.0.0.1", "-p", port,
                        ready=lambda: harness.is_listening(port)) as server:
        with socket.create_connection(("127.0.0.1", port)) as client:
            for key in range(ROUNDS):
                client.sendall(b"set %d 0 0 1\r\nx\r\n" % key)
                assert client.recv(100) == b"STORED\r\n"
        harness.stop(server)
    shapes, times = harness.graphsh_json(trace, "requests --shapes; top --by time")
    assert [(shape["count"], shape["doubtful"]) for shape in shapes] == [(ROUNDS, 0)]
    assert all(row["self"] <= row["total"] for row in times)
    assert any(row["name"].startswith("memcached::fn_") and row["invocations"] == ROUNDS
               and row["total_bound"] is None for row in times)
    drawn = harness.graphsh(trace, "-e", f"explain {tmp_path}/page.svg")
    assert "leaves out" not in drawn.stderr
