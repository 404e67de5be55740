"""Chrome trace JSON, read by the format's rules and in the order that Perfetto takes events."""

import collections
import decimal
import json
import random
import types

import pytest

import harness
from tests.causes.made_up import Trace
from tests.graphsh.inputs import EXAMPLE, spell_trace


class Timeline:
    """Checks that slices nest, and that each arrow has two ends, in order, inside slices."""

    def __init__(self, *files, commands=""):
        result = harness.graphsh(*files, "-e", f"{commands}; export G /dev/stdout --format chrome")
        events = json.loads(result.stdout, parse_float=decimal.Decimal)["traceEvents"]
        self.notes, self.slices, self.arrows = result.stderr, [], []
        self.names = {(event["name"], event["tid"]): event["args"]["name"]
                      for event in events if event["ph"] == "M"}
        self.remarks = [event for event in events if event.get("cat") == "note"]
        self.open, self.latest, self.tails = collections.defaultdict(list), {}, {}
        timed = [event for event in events if event["ph"] != "M" and event not in self.remarks]
        for event in sorted(timed, key=lambda event: (event["ts"], event["ph"] != "E")):
            assert ("thread_name", event["tid"]) in self.names
            self.take(event, int(event["ts"] * 1000), event["tid"])
        assert not any(self.open.values()) and not self.tails
        self.members = [slice for slice in self.slices if slice.category != "cause"]

    def take(self, event, time, thread):
        stack = self.open[thread]
        if event["ph"] in "Bi":
            slice = types.SimpleNamespace(
                name=event["name"], category=event["cat"], thread=thread, start=time, end=time,
                parent=stack[-1] if stack else None, args=event.get("args"))
            self.slices.append(slice)
            self.latest[thread] = slice
            stack += [slice] * (event["ph"] == "B")
        elif event["ph"] == "E":
            stack.pop().end = time
        else:
            assert self.latest[thread].start == time
            key = event["id"], event["cat"], event["name"]
            if event["ph"] == "s":
                assert self.tails.setdefault(key, self.latest[thread]) is self.latest[thread]
            else:
                assert (event["ph"], event["bp"]) == ("f", "e")
                self.arrows.append((event["name"], self.tails.pop(key), self.latest[thread]))

    def spans(self):
        return [(slice.name, slice.category, slice.start, slice.end) for slice in self.members]

    def callers(self):
        return {slice.args["id"]: slice.parent and slice.parent.args["id"]
                for slice in self.members}


def callers(path, commands=""):
    return {row["id"]: row["caller"] for row in harness.graphsh_json(path, f"{commands}; list")[0]}


def test_only_a_measured_call_has_a_bare_name_and_a_width(tmp_path):
    trace = spell_trace(tmp_path / "trace", """
        0 1000 whole lock 0 main@0 handle@1
        0 2001 enter recv 0 main@0 handle@1
        0 5432 exit recv 0
        0 9000 whole unlock 0 main@0""")
    assert Timeline(trace).spans() == [
        ("seen: main", "seen", 1000, 9001), ("seen: handle", "seen", 1000, 5432),
        ("lock", "moment", 1000, 1000), ("recv", "measured", 2001, 5432),
        ("unlock", "moment", 9000, 9000)]
    assert Timeline(trace, commands="remove recv G; absPatern main G; remove *lock G").spans() == [
        ("seen: handle", "seen", 1000, 5432)]


def test_the_callers_of_a_selection_span_only_that(tmp_path):
    trace = spell_trace(tmp_path / "trace", """
        0 10 enter pthread_start_thread 1
        0 20 whole lock 0 pthread_start_thread@0 work@1
        0 500 whole send 0 pthread_start_thread@0 work@1
        0 900 whole lock 0 pthread_start_thread@0 work@1""")
    assert [span[2] for span in Timeline(trace, commands="source only send").spans()] == [500] * 3
    assert Timeline(trace, commands="remove lock G; remove send G").spans()[1][2:] == (20, 901)


def test_a_call_that_never_returned_is_a_lower_bound_and_losses_are_noted(tmp_path):
    trace = Trace()
    trace.call("wait", "sem_wait", 10, None, 1)
    trace.lose(70, 80)
    timeline = Timeline(trace.save(tmp_path / "trace"))
    assert timeline.spans()[1] == ("at least: sem_wait", "partial", 10_000, 70_000)
    assert [(remark["name"], remark["ts"]) for remark in timeline.remarks] == [
        ("t1 lost 1 events", 70)]


@pytest.mark.parametrize("seed", range(10))
def test_slices_nest_as_the_call_tree_however_close_their_times(tmp_path, seed):
    rng = random.Random(seed)
    lines, time = [], 1
    for thread in [0, 1, 2, *rng.choices(range(3), k=60)]:
        stack = " ".join(f"{name}@1" for name in ["main", *rng.choices("ab", k=rng.randint(0, 3))])
        phases = rng.choice([["whole"], ["enter", "exit"], ["enter", "whole", "exit"]])
        for index, phase in enumerate(phases):
            time += rng.choice([0, 0, 1, 2, 500])
            lines.append(f"{thread} {time} whole write 0 {stack} handler@2" if index and
                         phase == "whole" else f"{thread} {time} {phase} read 0 {stack}")
    trace = spell_trace(tmp_path / "trace", "\n".join(lines))
    for commands in ("", "absPatern a G"):
        timeline = Timeline(trace, commands=commands)
        assert timeline.callers() == callers(trace, commands)
        assert len(timeline.members) == len(timeline.callers())


def test_a_cut_stack_interrupts_spans_and_never_a_measured_call(tmp_path):
    trace = spell_trace(tmp_path / "trace", """
        0 10 whole lock 0 main@0
        0 20 whole lock 0 cut jit@1
        0 30 enter recv 0 main@0
        0 40 whole write 0 cut handler@1
        0 50 exit recv 0""")
    assert [span for span in Timeline(trace).spans() if span[0] in ("seen: main", "recv")] == [
        ("seen: main", "seen", 10, 11), ("seen: main", "seen", 30, 50),
        ("recv", "measured", 30, 50)]


def test_an_arrow_runs_from_a_signal_to_the_end_of_the_wait(tmp_path):
    trace = Trace()
    trace.call("consumer", "cond_wait", 10, 50, 1, argument=2)
    trace.call("producer", "signal", 40, 40, 1, thread=1)
    path = trace.save(tmp_path / "trace")
    for commands in ("", "fuse signal cond_wait G"):
        (name, tail, head), = Timeline(path, commands=commands).arrows
        assert (name, tail.name, tail.start) == ("signal", "signal", 40_000)
        assert (head.parent.name, head.start) == ("cond_wait", 49_999)
    assert Timeline(path, commands="source drop producer").arrows == []


def test_a_recording_has_every_member_and_an_arrow_for_every_cause(relay):
    timeline = Timeline(relay)
    assert timeline.callers() == callers(relay) and timeline.notes == ""
    kinds = collections.Counter(name.removeprefix("inferred ") for name, _, _ in timeline.arrows)
    assert [kinds[kind] for kind in ("message", "create", "fork", "exit")] == [10, 1, 1, 2]
    assert len(timeline.arrows) == len(harness.graphsh_json(relay, "why *")[0])
    sends = [slice for slice in timeline.members if slice.name == "send"]
    assert sorted(slice.args["result"] for slice in sends) == [3] * 5 + [5] * 5
    assert {slice.args["object"] for slice in timeline.members if slice.name == "sem_post"} == {
        "queue"}
    processes = [name for (what, _), name in timeline.names.items() if what == "process_name"]
    assert len(set(processes)) == 2 and all(name.startswith("relay (pid ") for name in processes)


def test_a_link_between_hidden_invocations_is_still_an_arrow(relay):
    (tail, head), = [arrow[1:] for arrow in Timeline(relay, commands="source threads").arrows
                     if arrow[0] == "create"]
    assert tail.parent.name == "seen: main" and head.thread != tail.thread


def test_a_log_without_times_is_laid_out_in_order_and_says_so():
    timeline = Timeline(EXAMPLE, commands="fuse pthread_create pthread_start_thread G")
    assert timeline.callers() == callers(EXAMPLE) and "no times" in timeline.notes
    assert {slice.category for slice in timeline.members} == {"seen", "moment"}
    assert [slice.args["id"] for slice in timeline.members] == sorted(callers(EXAMPLE))
    assert [(name, tail.parent.name, head.name) for name, tail, head in timeline.arrows] == [
        ("inferred link", "seen: pthread_create", "seen: pthread_start_thread")] * 2
    [process] = [name for (what, _), name in timeline.names.items() if what == "process_name"]
    assert "no times" in process


def test_imported_samples_are_as_wide_as_they_weigh(tmp_path):
    (tmp_path / "a.folded").write_text("main;parse 3\nmain;parse;lex 4\nmain;log 9\nmain;emit 5\n")
    assert Timeline(tmp_path / "a.folded", commands="source drop log").spans() == [
        ("seen: main", "seen", 0, 12_000), ("seen: parse", "seen", 0, 7000),
        ("seen: lex", "seen", 3000, 7000), ("seen: emit", "seen", 7000, 12_000)]


def test_a_recorded_sample_lasts_for_its_weight_or_until_the_next_call(tmp_path):
    timeline = Timeline(spell_trace(tmp_path / "trace", """
        0 10 enter sample 5 main@0 compute@1
        0 20 enter sample 50 main@0 parse@2
        0 30 whole lock 0 main@0"""))
    assert [(slice.name, slice.start, slice.end) for slice in timeline.members] == [
        ("seen: main", 10, 31), ("seen: compute", 10, 15), ("seen: parse", 20, 30),
        ("lock", 30, 30)]


def test_names_stay_text_and_equal_pids_of_two_hosts_stay_apart(tmp_path):
    name = 'a"}\\\n\x1bgröße'
    traces = [Trace(host) for host in ("here", "there")]
    for trace in traces:
        trace.call(name, "lock", 1, 1, 1)
    timeline = Timeline(*(trace.save(tmp_path / trace.host) for trace in traces))
    assert [slice.name for slice in timeline.members].count(f"seen: {name}") == 2
    assert [what for what, _ in timeline.names].count("process_name") == 2


def test_an_empty_graph_is_an_empty_timeline():
    assert Timeline(EXAMPLE, commands="remove * G").slices == []
