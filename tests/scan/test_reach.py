"""What `reach` says of programs whose every path is known."""

import pytest

import harness
from scan.scanning import PROGRAMS, ask, locks_in, reached_locks, scan, scan_alone
from viz.pages import Page

BUILDS = ["gcc -O0", "gcc -O2 -no-pie -fno-pie", "gcc -O2 -fno-plt -fcf-protection", "clang -O2"]
POINTED_TO = dict.fromkeys(["hooked", "spare", "once", "threaded"], "indirect")


def direct(*names):
    return dict.fromkeys(names, "direct")


def build(line, source, folder):
    harness.run(*line.split(), "-pthread", PROGRAMS / source, "-o", folder / "program")
    return folder / "program"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reach")
    program = build("gcc -O2", "reaching.c", folder)
    harness.record(folder / "t.heddle", program)
    return scan(program, folder), folder / "t.heddle"


@pytest.mark.parametrize("line", BUILDS)
def test_calls_tail_calls_tables_threads_and_callbacks_are_followed(tmp_path, line):
    files = [scan(build(line, "reaching.c", tmp_path), tmp_path)]
    *resolved, pointer, (jumped_to, unresolved) = reached_locks(
        files, "request", "tail", "choose", "starts", "calls_back", "through_pointer",
        "computed_goto")
    assert resolved == [(direct("common", "rare"), 0), (direct("last"), 0),
                        (direct(*(f"case{i}" for i in range(6))), 0), (direct("threaded"), 0),
                        ({"once": "indirect"}, 0)]
    assert pointer[1] == 1 and POINTED_TO.items() <= pointer[0].items()
    assert "unused" not in pointer[0] and set(pointer[0].values()) == {"indirect"}
    assert jumped_to["labelled"] == "direct" and unresolved == 1


def test_a_site_is_seen_only_if_it_ran_beneath_the_function(recorded):
    request, everything, recover = reached_locks(recorded, "request", "main", "recover")
    assert request == ({"common": "seen", "rare": "direct"}, 0)
    assert {name for name, how in everything[0].items() if how == "seen"} == {
        "common", "hooked", "threaded"}
    assert recover == (direct("rare"), 0)


def test_a_site_that_was_not_seen_has_its_path(recorded):
    report, = ask(recorded, "reach request --locks")
    assert [(site["boundary"], site["function"], site["path"]) for site in report["sites"]
            if site["how"] == "direct"] == [
        ("::pthread_mutex_lock", "::rare", ["::request", "::recover", "::rare"])]
    text = harness.graphsh(*recorded, "-e", "reach request --locks").stdout
    assert "::request > ::recover > ::rare" in text
    assert text.endswith("1 seen, 1 direct and not seen, 0 only through a pointer; "
                         "0 unresolved calls\n")


def test_a_call_through_a_pointer_that_a_trace_has_is_added(recorded):
    def way_to_hooked(files):
        report, = ask(files, "reach through_pointer --locks")
        return [site["through"] for site in report["sites"] if site["object"] == "hooked_lock"]

    assert (way_to_hooked(recorded[:1]), way_to_hooked(recorded)) == (
        ["any pointer"], ["known pointer"])


def test_the_picture_has_the_paths_and_tells_what_was_seen(recorded, tmp_path):
    harness.graphsh(*recorded, "-e", f"reach request --locks --picture {tmp_path}/r.svg")
    text = Page(tmp_path / "r.svg").text
    assert all(words in text for words in (
        "recover", "✓ pthread_mutex_lock common_lock", "○ pthread_mutex_lock rare_lock"))


@pytest.mark.parametrize("line", ["g++ -fno-devirtualize-speculatively -O2", "clang++ -O0"])
def test_virtual_calls_go_by_slot_and_class_and_handlers_are_followed(tmp_path, line):
    # Speculating, GCC 16 would inline both methods, and the virtual call would never run.
    program = build(line, "classes.cc", tmp_path)
    harness.record(tmp_path / "t.heddle", program)
    libc = harness.run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    files = scan_alone(program, tmp_path, libc), tmp_path / "t.heddle"
    own, any_class, plain, catches, counts = ask(
        files, *(f"reach {name} --locks" for name in ("Shape::show", "draw_any", "handle",
                                                      "catches")), "scanned")

    def by_virtual_call(report):
        return locks_in({"sites": [site for site in report["sites"]
                                   if site["through"] != "any pointer" and len(site["path"]) == 2]})

    drawn = {"square": "seen", "circle": "indirect"}
    if line.endswith("-O2"):
        assert (locks_in(own), own["unresolved"]) == (drawn, 0)
    assert by_virtual_call(any_class).items() >= drawn.items()
    assert "name" not in by_virtual_call(any_class)
    assert plain["unresolved"] > 0 and locks_in(plain)["plain"] == "seen"
    assert locks_in(catches)["caught"] == "seen"
    assert counts["seen_and_missed"] == 0


def test_a_stripped_program_has_its_main_and_the_same_calls(recorded, tmp_path):
    harness.run("strip", "-o", tmp_path / "program", recorded[0].with_name("program"))
    stripped, named = (ask([scanned, recorded[1]], "reach main")[0]
                       for scanned in (scan(tmp_path / "program", tmp_path), recorded[0]))
    assert sorted((site["boundary"], site["how"]) for site in stripped["sites"]) == sorted(
        (site["boundary"], site["how"]) for site in named["sites"])
    assert stripped["unresolved"] == named["unresolved"] == 2


def test_a_scan_of_another_build_is_refused(recorded, tmp_path):
    other = scan_alone(build("gcc -O1", "reaching.c", tmp_path), tmp_path)
    said = harness.graphsh(other, recorded[1], "-e", "scanned", status=2).stderr
    assert "the scan is of another build of program" in said


def test_a_missing_scan_or_function_is_explained(recorded):
    assert "heddle scan PROGRAM" in harness.graphsh(recorded[1], "-e", "reach main",
                                                    status=2).stderr
    assert "no function of the scan matches nothing" in harness.graphsh(
        *recorded, "-e", "reach nothing", status=2).stderr


@pytest.mark.parametrize("line", [
    "gcc -O2 -fcf-protection=none -mindirect-branch=thunk",
    "gcc -O2 -fcf-protection=none -mindirect-branch=thunk-inline", "clang -O2 -mretpoline"])
def test_a_retpoline_is_an_unresolved_call_and_no_return(tmp_path, line):
    files = [scan_alone(build(line, "retpolines.c", tmp_path), tmp_path)]
    for function in "calls", "jumps":
        report, bound = ask(files, f"reach {function} --locks", f"bound locks {function}")
        assert locks_in(report) == {"hooked": "indirect"} and report["unresolved"] > 0
        assert not bound["proved"]
