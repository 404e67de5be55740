"""Perfetto's own format, as Perfetto's trace processor reads it. It must find there what
test_timeline.py finds in Chrome's JSON."""

import json
from pathlib import Path

import harness
from tests.causes.made_up import Trace
from tests.export.test_timeline import Timeline

PROCESSOR = (Path(__file__).with_name("trace_processor.js"), harness.BUILD / "parsers/perfetto")
ARGUMENTS = "id", "object", "result", "weight"
ON_THREAD = "join thread_track track on track_id = track.id join thread using (utid)"
QUERIES = {
    "slices": (
        "slice.id, slice.name, category, tid, ts, ts + dur, slice.parent_id, " + ", ".join(
            f"extract_arg(arg_set_id, 'debug.{name}')" for name in ARGUMENTS),
        f"slice {ON_THREAD}"),
    "arrows": ("slice_out, slice_in", "flow"),
    "threads": ("tid, thread.name, process.name", "thread join process using (upid) where tid > 0"),
    "remarks": ("name, ts", "slice where category = 'note'"),
    "faults": ("name", "stats where severity != 'info' and value > 0"),
}


def read(path):
    tables = ", ".join(f"'{name}', (select json_group_array(json_array({columns})) from {source})"
                       for name, (columns, source) in QUERIES.items())
    return json.loads(harness.run("node", *PROCESSOR, path, f"select json_object({tables})").stdout)


def test_perfetto_finds_every_slice_arrow_name_and_remark(relay, tmp_path):
    lossy = Trace("elsewhere")
    lossy.call('a"\ngröße', "sem_wait", 10, None, 1)
    lossy.lose(70, 80)
    # So many that they take several compressed packets.
    samples = tmp_path / "many.folded"
    samples.write_text("".join(f"main;function_{i} {i + 1}\n" for i in range(8000)))
    files = relay, lossy.save(tmp_path / "lossy.heddle"), samples
    harness.graphsh(*files, "-e", f"export G {tmp_path}/all.pftrace")
    found, expected = read(tmp_path / "all.pftrace"), Timeline(*files)

    def facts_of(slice):
        return slice and (slice.name, slice.category, slice.thread, slice.start, slice.end)

    facts = {row[0]: tuple(row[1:6]) for row in found["slices"]}
    assert found["faults"] == [] and len(facts) == len(expected.slices) > 8000
    assert {(facts[row[0]], facts.get(row[6]), *row[7:]) for row in found["slices"]} == {
        (facts_of(slice), facts_of(slice.parent), *map((slice.args or {}).get, ARGUMENTS))
        for slice in expected.slices}
    assert len(found["arrows"]) >= 14 and sorted(
        (facts[tail], facts[head]) for tail, head in found["arrows"]) == sorted(
        (facts_of(tail), facts_of(head)) for _, tail, head in expected.arrows)
    assert {("thread_name", tid): name for tid, name, _ in found["threads"]} == {
        key: name for key, name in expected.names.items() if key[0] == "thread_name"}
    assert {process for *_, process in found["threads"]} == {
        name for (what, _), name in expected.names.items() if what == "process_name"}
    assert len(found["remarks"]) == 1 and found["remarks"] == [
        [remark["name"], int(remark["ts"] * 1000)] for remark in expected.remarks]


def test_a_graph_that_no_viewer_would_open_is_said_to_be_too_large(tmp_path):
    path = tmp_path / "deep.folded"
    path.write_text("".join(f"root_{i}{';f' * 999} 1\n" for i in range(2001)))
    export = "export G /dev/null --format chrome"
    notes = harness.graphsh(path, "-e", export).stderr
    assert "may not open 2001000 slices" in notes and ".pftrace" in notes
    assert "may not open" not in harness.graphsh(path, "-e", f"remove f G; {export}").stderr
