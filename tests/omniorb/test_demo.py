"""The demo, and the omniorb filter that it uses."""

from xml.etree import ElementTree

import pytest

from harness import BUILD, ROOT, graphsh_json, record, run

SAMPLE = ROOT / "samples/omniorb"


def test_demo_draws_one_request_in_a_picture_small_enough_to_read(tmp_path):
    run(SAMPLE / "demo.sh", BUILD, tmp_path)
    picture = ElementTree.parse(tmp_path / "say_hello.svg").getroot()
    names = [text.strip() for text in picture.itertext() if "::" in text]
    assert names.count("_objref_Hello::say_hello") == names.count("_impl_Hello::_dispatch") == 1
    assert len(names) < 40
    members, = graphsh_json(tmp_path / "hello.heddle", "source omniorb; put Hello_Impl::say_hello "
                            "G SERVANT; backward SERVANT G; list SERVANT")
    assert [member["name"] for member in members][-4:] == [
        "omni::omniOrbPOA::dispatch", "_impl_Hello::_dispatch", "omniCallHandle::upcall",
        "Hello_Impl::say_hello"]
    assert "Hello_Impl::say_hello" in names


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
