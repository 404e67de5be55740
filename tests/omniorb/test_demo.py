"""The demo, and the omniorb filter that it uses."""

import pytest

from harness import BUILD, ROOT, graphsh_json, record, run
from viz.pictures import Svg

SAMPLE = ROOT / "samples/omniorb"


def test_demo_draws_both_sides_of_one_request_on_a_page(tmp_path):
    run(SAMPLE / "demo.sh", BUILD, tmp_path)
    page = Svg(tmp_path / "say_hello.svg")
    assert page.width <= 1200 and page.height <= 1200
    path = ["_objref_Hello::say_hello", "omni::omniOrbPOA::dispatch", "_impl_Hello::_dispatch",
            "omniCallHandle::upcall", "Hello_Impl::say_hello", "omni::GIOP_S::SendReply"]
    assert [label for label in page.labels if label in path] == path
    assert [(start.label[:4], end.label[:4]) for start, end, _ in page.arrows] == [
        ("send", "recv")] * 2


@pytest.mark.parametrize("thread_per_connection", [1, 0], ids=["thread-per-connection", "pool"])
def test_filter_keeps_both_sides_of_a_request_and_no_locks(tmp_path, trace, thread_per_connection):
    record(trace, SAMPLE / "pair.sh", BUILD / "samples", tmp_path / "hello.ior",
           "-ORBthreadPerConnectionPolicy", thread_per_connection)
    members, = graphsh_json(trace, "source omniorb; list G")
    roots = {member["name"]: member["pid"] for member in members if member["caller"] is None}
    assert roots.keys() == {"_objref_Hello::say_hello", "omni::GIOP_S::dispatcher"}

    def transfers(pid):
        return [member["name"] for member in members
                if member["pid"] == pid and member["name"] in ("::send", "::recv")]

    assert transfers(roots["_objref_Hello::say_hello"]) == ["::send", "::recv"]
    assert transfers(roots["omni::GIOP_S::dispatcher"]) == ["::recv", "::send"]
    assert not [member for member in members if "mutex" in member["name"]]
