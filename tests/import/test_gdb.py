import re

import pytest

import harness
from tests.graphsh import reading
from tests.graphsh.inputs import DATA, EXAMPLE, ORB_LOG, outline, tree

HIT = "\nBreakpoint 1, f () at a.c:1\n"


@pytest.fixture
def log(tmp_path):
    def write(*stacks):
        path = tmp_path / "gdb.txt"
        path.write_text("".join(HIT + "\n".join(lines) + "\n" for lines in stacks))
        return path

    return write


def test_the_example_gives_its_trees():
    assert tree(EXAMPLE) == (DATA / "two-threads.before.txt").read_text().splitlines()
    result = harness.graphsh(EXAMPLE, "-f", DATA / "two-threads.gsh", "-e", "tree G")
    assert result.stdout == (DATA / "two-threads.after.txt").read_text()


def test_stats_count_stacks_and_frames_as_the_log_has_them():
    text = ORB_LOG.read_text()
    [stats] = harness.graphsh_json(ORB_LOG, "stats")
    assert stats["threads"] == 4
    assert stats["traces"] == len(re.findall(r"^#0 ", text, re.M))
    assert stats["frames"] == len(re.findall(r"^#\d+ ", text, re.M))
    assert stats["invocations_per_trace"] == pytest.approx(stats["invocations"] / stats["traces"])


def test_a_real_log_has_public_names_and_one_root_a_thread():
    [rows] = harness.graphsh_json(ORB_LOG, "list G")
    roots = [(row["thread"], row["name"]) for row in rows if row["caller"] is None]
    assert roots == [(1, "::main")] + [(n, "::pthread_start_thread") for n in (2, 3, 4)]
    names = {row["name"] for row in rows}
    assert {"::pthread_create", "::pthread_cond_signal", "::accept", "::recv", "::send",
            "Hello_Impl::say_hello", "libomniORB4::??"} <= names


def wrapped(text):
    return re.sub(r"^(#.*\)) (at|from) ", r"\1\n    \2 ", text, flags=re.M).replace(
        ", attr=", ", \n    attr=").replace("(cond=", "(\n    cond=")


SAVED_FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text[text.index("#0"):],
    "wrapped": wrapped,
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "indented": lambda text: text.replace("\n", "\n    "),
    "program output": lambda text: text.replace("\n#2 ", "\nserver: ready (port 80)\n#2 "),
    "bt full": lambda text: text.replace("\n#2 ", "\n        at = 0x0\n#2 "),
    "prompts": lambda text: text.replace("\n#0 ", "\n(gdb) #0 "),
    "pager": lambda text: text.replace("\n#3 ", "\n--Type <RET> for more, q to quit--#3 "),
    "colours": lambda text: re.sub(r"0x0000\w+", "\033[34m\\g<0>\033[m", text),
    "old gdb": lambda text: re.sub(r'Thread \d "omni_server" hit ', "", text),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, form):
    path = tmp_path / "saved.txt"
    path.write_bytes(SAVED_FORMS[form](ORB_LOG.read_text()).encode())
    result = harness.graphsh(path, "-e", "tree G")
    assert (result.stdout.splitlines(), result.stderr) == (tree(ORB_LOG), "")


@pytest.mark.parametrize("frame, name", [
    ("Log::write(char const*) const ()", "Log::write"),
    ("f(int) [clone .isra.0] [clone .cold] ()", "::f"),
    ("parse.part.0 ()", "::parse"),
    ("void run<std::string>(int) ()", "::run<std::string>"),
    ("std::function<void ()>::operator()() const ()", "std::function<void ()>::operator()"),
    ("A::operator() (this=0x1) at a.c:1", "A::operator()"),
    ("A::operator<(A const&) ()", "A::operator<"),
    ("operator new(unsigned long) ()", "::operator new"),
    ("(anonymous namespace)::f (x=1) at a.c:1", "(anonymous namespace)::f"),
    ("Q<void (*)(int)>::go (s=0x1 \"x) at y:3 (a=\") at a.c:1", "Q<void (*)(int)>::go"),
    ("pthread_cond_wait@@GLIBC_2.3.2 () from /lib64/libpthread.so.0", "::pthread_cond_wait"),
    ("__recv_chk ()", "::recv"),
    ("__GI___libc_read (fd=0) at read.c:26", "::read"),
    ("__new_sem_wait ()", "::sem_wait"),
    ("new_socket ()", "::new_socket"),
    ("größe ()", "::größe"),
])
def test_names_lose_parameters_and_libc_aliases(log, frame, name):
    members, = harness.graphsh_json(log([f"#0  0x0000000000000001 in {frame}"]), "list G")
    assert [member["name"] for member in members] == [name]


def test_a_fortified_wrapper_is_no_second_frame(log):
    assert outline(log([
        "#0  __libc_recv (fd=3) at recv.c:28",
        "#1  __libc_recv (fd=3) at recv.c:23",
        "#2  0x0000000000000010 in recv (__fd=3) at socket2.h:38",
        "#3  main () at a.c:5",
    ])) == ["::main", "  ::recv"]


def test_inlined_calls_are_marked_and_told_apart_by_line(log):
    path = log(*[[
        "#0  send () at send.c:1",
        f"#1  0x00000000000000{address} in put () at a.c:2",
        f"#2  main () at a.c:{line}",
    ] for address, line in [(10, 7), (20, 7), (30, 8)]])
    assert outline(path) == ["::main", "  ::put", "    ::send", "    ::send",
                             "  ::put", "    ::send"]
    [rows] = harness.graphsh_json(path, "list G")
    assert [(row["name"], row["call_line"]) for row in rows if row["inlined"]] == [
        ("::put", 7), ("::put", 8)]


def test_a_signal_handler_runs_inside_what_it_interrupted(log):
    assert outline(log(
        ["#0  recv () at recv.c:1", "#1  0x0000000000000010 in main ()"],
        ["#0  write () at write.c:1", "#1  0x0000000000000020 in on_alarm ()",
         "#2  <signal handler called>", "#3  0x0000000000000030 in recv ()",
         "#4  0x0000000000000010 in main ()"],
    )) == ["::main", "  ::recv", "    ::[signal]", "      ::on_alarm", "        ::write"]


@pytest.mark.parametrize("outer, root", [
    (["start_thread ()", "clone3 ()"], "::pthread_start_thread"),
    (["start_thread ()", "clone ()", "?? ()"], "::pthread_start_thread"),
    (["pthread_start_thread ()", "pthread_start_thread_event ()"], "::pthread_start_thread"),
    (["?? () from /lib/libc.so.6", "?? () from /lib/libc.so.6"], "::pthread_start_thread"),
    (["__libc_start_call_main ()", "__libc_start_main_impl ()", "_start ()"],
     "::__libc_start_main"),
    (["?? () from /lib/libc.so.6", "__libc_start_main ()", "?? ()"], "::__libc_start_main"),
])
def test_libc_start_up_code_is_one_node(log, outer, root):
    frames = [f"#{n}  0x0000000000000010 in {text}" for n, text in enumerate(["f ()"] + outer)]
    assert outline(log(frames)) == [root, "  ::f"]


WHOLE = ["#0  send ()", "#1  0x0000000000000010 in f ()", "#2  0x0000000000000020 in main ()"]
AROUND_A_CUT = ["::main", "  ::f", "    ::send", "    ::send", "::[cut]", "  ::f", "    ::send"]


@pytest.mark.parametrize("ending", [
    "(More stack frames follow...)",
    "Backtrace stopped: previous frame inner to this frame (corrupt stack?)",
])
def test_a_truncated_backtrace_has_its_own_root_and_splits_nothing(log, ending):
    assert outline(log(WHOLE, WHOLE[:2] + [ending], WHOLE)) == AROUND_A_CUT


@pytest.mark.parametrize("bad", ["#2  0x00000000000", "#5  0x0000000000000020 in main ()"])
def test_a_bad_frame_is_reported_with_its_line_and_cuts_its_stack(log, bad):
    path = log(WHOLE, WHOLE[:2] + [bad], WHOLE)
    line = path.read_text().splitlines().index(bad) + 1
    assert f"gdb.txt:{line}: " in harness.graphsh(path, "-e", "stats").stderr
    assert outline(path) == AROUND_A_CUT


def test_all_threads_dumped_twice_are_the_same_invocations(tmp_path):
    dump = DATA / "gdb-thread-apply-all-bt.txt"
    twice = tmp_path / "twice.txt"
    twice.write_text(dump.read_text() * 2)
    assert tree(twice) == tree(dump)


def test_two_logs_keep_their_threads_apart():
    [stats] = harness.graphsh_json(EXAMPLE, "stats")
    labels = tree(EXAMPLE, EXAMPLE)
    assert len(labels) == 2 * stats["invocations"]
    assert {re.search(r"'t(\d+)", label)[1] for label in labels} == set("123456")


def test_control_characters_in_names_stay_text(log):
    path = log(["#0  a\033]0;title\007\x9bb\u202e ()"])
    assert outline(path) == [r"::a\x1b]0;title\x07\u009bb\u202e"]
    assert "\033" not in harness.graphsh(path, "-e", "list G").stdout
    assert harness.graphsh_json(path, "list G")[0][0]["name"] == "::a\033]0;title\007\x9bb\u202e"


PAGER = "--Type <RET> for more, q to quit, c to continue without paging--"
OLD_PAGER = "---Type <return> to continue, or q <return> to quit---"
PAGED = """Thread 2 (Thread 0x7f0000001640 (LWP 701) "shop"):
#0  0x00007f0000001010 in wait () from /lib64/libc.so.6
#1  0x0000550000002020 in order (basket=0x55, till=0x56) at shop.c:20
#2  0x0000550000002030 in main () at shop.c:31
"""


@pytest.mark.parametrize("prompt", [PAGER + "\n", PAGER + "c\n", PAGER, OLD_PAGER + "\n"])
def test_the_pager_may_interrupt_at_any_column(prompt):
    paged = "".join(PAGED[:at] + prompt + PAGED[at:] for at in range(len(PAGED)))
    assert reading.warnings(paged) == ""
    assert reading.report(paged, "list G") == reading.report(PAGED * len(PAGED), "list G")


@pytest.mark.parametrize("before", ["ill=0x56", "0\n#2", "so.6"])
def test_a_prompt_copied_from_a_terminal_has_a_line_to_itself(before):
    paged = PAGED.replace(before, f"\n{OLD_PAGER}\n{before}")
    assert reading.report(paged, "list G") == reading.report(PAGED, "list G")


def test_a_real_terminals_paged_session_is_whole():
    text = (reading.FIXTURES / "gdb-pager.txt").read_bytes()
    stats = reading.report(text, "stats")
    assert (stats["frames"], stats["cut_traces"]) == (len(re.findall(rb"#\d  ", text)), 0)
    assert reading.warnings(text) == ""


def test_quitting_the_pager_cuts_the_stack():
    text = PAGED[:PAGED.index("#2")] + PAGER + "q\nQuit\n"
    assert reading.outline(text) == ["::[cut]", "  ::order", "    ::wait"]


def test_a_stack_without_its_first_frame_keeps_its_callers():
    text = re.sub("#0.*\n", "", PAGED)
    assert reading.outline(text) == ["::main", "  ::order", "    ::??"]
    assert "standard input:2: frame #0 is missing" in reading.warnings(text)


def test_frames_of_a_stack_without_a_start_join_no_other(log):
    other = ["#1  0x0000000000000030 in g ()", "#2  0x0000000000000040 in h ()"]
    assert outline(log(WHOLE[:2] + other)) == ["::f", "  ::send"]


def test_pt_eustack_resolver_has_gdbs_frames_without_arguments():
    text = (reading.FIXTURES / "pt-eustack-resolver.txt").read_text()
    assert [(row["name"], row["call_line"]) for row in reading.report(text, "list G")] == [
        ("::main", None), ("Shop::listen", 50), ("::poll", 20)]
    stripped = text.replace("poll at poll.c:29:10", "?? from /lib/libzmq.so.5")
    assert reading.outline(stripped)[-1] == "    libzmq::??"
