"""The demo, and the omniorb filter that it uses."""

import re

import pytest

from harness import BUILD, ROOT, graphsh_json, record, run
from viz.pages import Page

SAMPLE = ROOT / "samples/omniorb"


def test_demo_draws_both_sides_of_one_request_on_a_page(tmp_path):
    run(SAMPLE / "demo.sh", BUILD, tmp_path)
    file = tmp_path / "say_hello.svg"
    page = Page(file)
    assert str(ROOT) not in file.read_text()
    assert not re.search(r"(source:|called at) /", file.read_text())
    assert "omni::internalLock" in page.text and "critical path" in page.text
    path = ["_objref_Hello::say_hello", "omni::omniOrbPOA::dispatch", "_impl_Hello::_dispatch",
            "omniCallHandle::upcall", "Hello_Impl::say_hello", "omni::GIOP_S::SendReply"]
    assert [label for label in page.labels if label in path] == path
    assert page.hops == [("send", "recv")] * 2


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
