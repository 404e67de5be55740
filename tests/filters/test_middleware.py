"""The filters for middleware, on recordings of the samples."""

import collections

import pytest

import harness
import servers
from tests.graphsh.inputs import ORB_LOG, folded

CALLS = 3


@pytest.fixture(scope="module", params=["ice", "zeromq"])
def recorded(request, tmp_path_factory):
    """The filter's name, and traces of its server and client."""
    folder = tmp_path_factory.mktemp(request.param)
    traces = [folder / "server.heddle", folder / "client.heddle"]
    server, client = (harness.recorder(trace) for trace in traces)
    with servers.sample(request.param, folder, under=server) as sample:
        sample.ask(CALLS, quit=True, under=client)
    return request.param, *traces


def paths(trace, commands):
    """How many members have each path of names from a root."""
    rows, = harness.graphsh_json(trace, f"{commands}; tree")
    found = {None: ()}
    for row in rows:
        found[row["id"]] = (*found[row["caller"]], row["name"].removeprefix("::"))
    return collections.Counter(found[row["id"]] for row in rows)


def ending(counts, *names):
    return sum(count for path, count in counts.items() if path[-len(names):] == names)


def check_ice(server, client):
    steps = (("IceInternal::Incoming::invoke", "IceInternal::IncomingBase::response")
             if servers.ICE_LIBRARY == "libIce++11" else ("IceInternal::ServantManager::dispatch",))
    assert ending(server, *steps) == CALLS + 1 <= ending(server, *steps, "send")
    assert ending(server, steps[0], "HelloI::quit") == 1
    assert all(path[0].startswith("Ice::ConnectionI::") for path in server)
    assert sum(count for path, count in server.items() if path[1:] == ("recv",)) >= CALLS + 1
    assert ending(client, "IceInternal::OutgoingAsync::invokeRemote", "send") == CALLS + 1
    assert ending(client, "IceInternal::OutgoingAsync::response") == CALLS + 1
    assert {("Demo::HelloPrx::sayHello",), ("Demo::HelloPrx::quit",)} <= client.keys()
    assert not ending(client, "pthread_cond_broadcast")
    assert not [path for path in server + client if path[-1].startswith(("libIce", "IceUtil"))]


def check_zeromq(server, client):
    # A message that is there already is taken without any call, so not every zmq_recv is seen.
    assert ending(server, "serve", "zmq_recv") and ending(client, "ask", "zmq_recv")
    for side in server, client:
        loops = [path for path in side if len(path) == 1 and path != ("__libc_start_main",)]
        assert len(loops) == 1 == side[loops[0]] and loops[0][0].startswith("zmq::epoll_t::")
        transfers = [path for path in side if path[-1] in ("send", "recv")]
        assert all(len(path) == 3 and path[:1] == loops[0] for path in transfers)
        assert ending(side, "recv") >= CALLS + 1 and ending(side, "send") >= CALLS + 1
        assert not {path[-1] for path in side} & {
            "zmq_ctx_new", "zmq_socket", "zmq_bind", "zmq_close", "accept4", "poll", "epoll_wait"}


def test_requests_stay_and_housekeeping_goes(recorded):
    name, *traces = recorded
    server, client = (paths(trace, f"source {name}") for trace in traces)
    {"ice": check_ice, "zeromq": check_zeromq}[name](server, client)
    assert not [path for path in server + client if "mutex" in path[-1] or "std::" in path[-1]]


def test_every_call_of_the_api_stays(recorded):
    name, _, client = recorded
    pattern = {"ice": "Demo::HelloPrx::sayHello", "zeromq": "zmq_recv"}[name]
    before, after = harness.graphsh_json(
        client, f"put {pattern} G A; count A; source {name}; put {pattern} G B; count B")
    assert before == after > 0


def test_the_same_paths_stay_of_imported_stacks(recorded):
    name, server, _ = recorded
    imported = server.with_suffix(".folded")
    harness.graphsh(server, "-e", f"export G {imported}")
    kept, wanted = folded(imported, f"source {name}"), folded(server, f"source {name}")
    transfers = [stack for stack in wanted if stack.endswith((";send", ";recv"))]
    assert transfers and all(kept[stack] >= wanted[stack] for stack in transfers)
    assert not [stack for stack in kept if "mutex" in stack]


def test_linked_threads_change_nothing(recorded):
    name, _, client = recorded
    assert paths(client, f"source threads; source {name}") == paths(client, f"source {name}")


def test_nostartup_leaves_a_real_server_its_requests(recorded):
    name, server, _ = recorded
    reading = "createProperties" if servers.ICE_LIBRARY == "libIce++11" else "Properties::loadArgs"
    setup = {"ice": f"Ice::{reading}", "zeromq": "zmq_ctx_new"}[name]
    whole, rest = folded(server), folded(server, "source nostartup")
    assert any(setup in stack for stack in whole) and not any(setup in stack for stack in rest)
    sends = [stack for stack in whole if stack.endswith(";send")]
    assert sends and all(rest[stack] == whole[stack] for stack in sends)


def test_omniorb_keeps_the_request_in_a_gdb_log_whether_or_not_threads_are_linked():
    kept = paths(ORB_LOG, "source omniorb")
    assert {path[0] for path in kept} == {"omni::GIOP_S::dispatcher"}
    assert ending(kept, "send") and ending(kept, "recv")
    assert paths(ORB_LOG, "source threads; source omniorb") == kept
