"""Maps of real programs, against those programs' own figures."""

import signal
from pathlib import Path

import harness
import servers
from attach.attached import attached
from real.recording import is_asleep
from topology.maps import fit, recording, topology

WORKER = "nginx in ngx_process_events_and_timers"


def test_nginx_has_n_workers(tmp_path):
    runs = [(n, tmp_path / f"{n}.heddle") for n in (1, 2, 4, 8)]
    for n, trace in runs:
        with servers.nginx(tmp_path, recording(trace), workers=n,
                           settings="return 200 hello;") as nginx:
            for _ in range(3 * n):
                servers.http_get(nginx.port, "/")
            harness.stop(nginx.process, signal.SIGQUIT)
    found = fit(runs)
    assert found.instances == {"nginx": "1", WORKER: "n", "127.0.0.1": "1"}
    assert found.created == {("nginx", WORKER): "n"}
    assert found.nodes["127.0.0.1"]["connections"] == found.traffic[WORKER, "127.0.0.1"][0] == "3*n"


def memcached_bytes(client):
    """What it had read and written before it was asked."""
    client.socket.sendall(b"stats\r\n")
    lines = list(iter(client.replies.readline, b"END\r\n"))
    figures = {words[1]: words[2] for words in map(bytes.split, lines)}
    return (int(figures[b"bytes_read"]) - len(b"stats\r\n"), int(figures[b"bytes_written"]),
            len(b"".join(lines)) + len(b"END\r\n"))


def test_three_tiers_recorded_apart_give_one_map_with_their_own_byte_counts(tmp_path):
    traces = [tmp_path / f"{name}.heddle" for name in ("curl", "nginx", "memcached")]
    pages = {"/small": 10, "/medium": 5000, "/large": 300_000}
    with (servers.memcached(tmp_path, under=recording(traces[2])) as cache,
          servers.MemcachedClient(cache.port) as client):
        for path, size in pages.items():
            client.set(path, "x" * size)
        read_before, written_before, answer = memcached_bytes(client)
        settings = ("access_log bytes.log bytes; location / { set $memcached_key $uri; "
                    f"memcached_pass 127.0.0.1:{cache.port}; }}")
        with servers.nginx(tmp_path, recording(traces[1]), settings=settings) as nginx:
            urls = [f"http://127.0.0.1:{nginx.port}{path}" for path in [*pages] * 4]
            said = harness.run(*recording(traces[0]), "curl", "-qsf", "--noproxy", "*", "-w",
                               "%{stderr}%{size_request} %{size_header} %{size_download}\n",
                               *urls).stderr
            harness.stop(nginx.process, signal.SIGQUIT)
        harness.wait_for(lambda: is_asleep(cache.process.pid), "its last write to be counted")
        read, written, _ = memcached_bytes(client)
        cache.process.send_signal(signal.SIGTERM)
        cache.process.wait(harness.TIMEOUT_S)

    def sums(lines):
        return [sum(column) for column in zip(*(map(int, line.split()) for line in lines))]

    asked, headers, bodies = sums(line for line in said.splitlines() if line[0].isdigit())
    logged = sums((tmp_path / "bytes.log").read_text().splitlines())
    assert bodies == 4 * sum(pages.values())
    found = topology(*traces, options=f"--picture {tmp_path}/map.png")
    carried = {pair: edge["bytes"] for pair, edge in found.edges.items()}
    assert carried["curl", WORKER] == asked == logged[0]
    assert carried[WORKER, "curl"] == headers + bodies == logged[1]
    assert carried[WORKER, "mc-worker"] == logged[2] == read - read_before - len("stats\r\n")
    assert carried["mc-worker", WORKER] == logged[3] == written - written_before - answer
    assert found.traffic["curl", WORKER][0] == found.traffic[WORKER, "mc-worker"][0] == len(urls)


def test_attached_threads_are_grouped_though_no_creation_was_seen(tmp_path, trace):
    with (servers.memcached(tmp_path, "-t", 3) as cache,
          servers.MemcachedClient(cache.port) as client):
        client.set("key", "value")
        threads = len(list(Path(f"/proc/{cache.process.pid}/task").iterdir()))
        with attached(cache.process.pid, trace):
            client.get("key")
    found = topology(trace)
    assert found.instances["mc-worker"] == 3 and not found.created
    assert sum(found.instances.values()) == threads + 1
    assert found.traffic["127.0.0.1", "mc-worker"] == (1, len("get key\r\n"))


def test_threads_in_a_stripped_library_are_named_by_their_work(tmp_path):
    traces = [tmp_path / f"{side}.heddle" for side in ("server", "client")]
    with servers.sample("ice", tmp_path, under=recording(traces[0])) as ice:
        ice.ask(5, quit=True, under=recording(traces[1]))
    found = topology(*traces, options=f"--picture {tmp_path}/map.svg")
    timer = "IceUtil::Timer" if servers.ICE_LIBRARY == "libIce++11" else "IceInternal::Timer"
    assert {f"ice-{side}: {timer}::run" for side in ("server", "client")} <= set(found.nodes)
    assert not any("::fn_" in name or "#" in name for name in found.nodes)
