"""Names, files and hints that are inferred from a stripped program's strings and tables."""

import socket

import pytest

import servers
from breakpoints.mechanisms import by_both
from harness import compile_program, graphsh, graphsh_json, heddle, record, recorder, run, stop
from symbols.inferred import Truth, infer, judge, link_whole
from symbols.places import PROGRAMS, addresses

SOURCE = PROGRAMS / "evidence.c"
BUILDS = {"pie": [], "fixed": ["-fno-pie", "-no-pie"], "got": ["-fno-plt", "-fcf-protection"]}


def by_symbol(program, folder):
    truth = Truth(program)
    return {min(truth.names[address]): function
            for address, function in infer(truth, folder).items()}


@pytest.fixture(scope="module", params=BUILDS)
def functions(request, program, tmp_path_factory):
    return by_symbol(program(SOURCE, *BUILDS[request.param]), tmp_path_factory.mktemp("evidence"))


def named(functions, source):
    return {symbol: each["name"] for symbol, each in functions.items() if each["source"] == source}


def hint(function):
    return function["hint_by"], function["hint"]


def test_a_function_is_named_by_its_own_func_and_not_by_a_callees_or_an_assertions_text(functions):
    assert named(functions, "__func__") == {
        name: f"::{name}" for name in ("parse_header", "parse_body", "store_item")}
    assert hint(functions["has_one_inlined"]) == ("__func__", "inlined_once")
    assert hint(functions["first_of_two"]) == ("__func__", "inlined_twice")


def test_a_table_names_the_functions_that_follow_one_word(functions):
    assert named(functions, "table") == {"get": '::handler["get"]', "set": '::handler["set"]'}


def test_a_file_comes_from_the_function_or_from_both_neighbours(functions):
    assert [(functions[name]["file"], functions[name]["file_by"])
            for name in ("parse_header", "between_two_of_a_file", "store_item")] == [
        ("src/parser.c", "__FILE__"), ("src/parser.c", "neighbours"), ("src/store.c", "__FILE__")]
    assert functions["between_two_files"]["file"] == ""


def test_a_hint_is_a_string_of_its_own_or_else_its_rarest_calls(functions):
    assert hint(functions["between_two_files"]) == ("string", "out of memory writing the response")
    assert hint(functions["between_two_of_a_file"]) == ("calls", "getppid, pthread_mutex_lock")
    assert hint(functions["calls_only_the_nameless"]) == ("reaches", "getppid, pthread_mutex_lock")


def test_a_signature_gives_a_method_its_class(tmp_path):
    (tmp_path / "m.cpp").write_text("""
        #include <cassert>
        namespace shop { struct Till { const char *ring(int) const; }; }
        __attribute__((noipa)) const char *shop::Till::ring(int n) const { assert(n); return 0; }
        template <class T> __attribute__((noipa)) void count(T n) { assert(n); }
        int main(int n, char **) { count(n); return !!shop::Till().ring(n); }""")
    # GCC 14 would move the assertion to a cold part that nothing tells from another function.
    built = compile_program(tmp_path / "m.cpp", tmp_path / "m", "-fno-reorder-blocks-and-partition")
    functions = by_symbol(built, tmp_path)
    assert named(functions, "__func__") == {"shop::Till::ring": "shop::Till::ring"}
    assert hint(functions["count"]) == ("__func__", "count")


def test_what_a_tracking_strdup_copies_is_no_name(tmp_path):
    arguments = ['"first"', '"second"', '"third"'] + ["kept"] * 20
    users = "".join(f"APART void use_{n}(void) {{ kept = COPY({each}); }}"
                    for n, each in enumerate(arguments))
    (tmp_path / "m.c").write_text(f"""
        #define APART __attribute__((noipa))
        #define COPY(text) copy(text, __FILE__, __LINE__)
        const char *volatile kept;
        APART const char *copy(const char *text, const char *file, int line) {{ return text; }}
        {users}
        int main(void) {{ return 0; }}""")
    functions = by_symbol(compile_program(tmp_path / "m.c", tmp_path / "m"), tmp_path)
    assert named(functions, "__func__") == {}


def test_an_array_that_runs_on_into_a_files_name_is_no_file(tmp_path):
    truth = Truth(*link_whole("nettle", tmp_path))
    counts, mistakes = judge(truth, infer(truth, tmp_path))
    assert counts["__FILE__"] > 100 and counts["__FILE__", "wrong"] == 0, mistakes


def test_what_is_inferred_of_a_real_library_is_true(tmp_path):
    truth = Truth(*link_whole("gnutls", tmp_path))
    counts, mistakes = judge(truth, infer(truth, tmp_path))
    assert min(counts["__func__"], counts["__FILE__"], counts["neighbours"]) > 300
    assert len(mistakes) < 0.01 * counts["__func__"], mistakes


@pytest.fixture(scope="module")
def stripped(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("stripped") / "evidence"
    run("strip", "-o", path, program(SOURCE))
    return path


@pytest.fixture(scope="module")
def trace(stripped):
    record(stripped.with_suffix(".heddle"), stripped)
    return stripped.with_suffix(".heddle")


def test_each_kind_of_name_has_its_mark_and_a_hint_follows_an_address(trace, program):
    tree = graphsh(trace, "-e", "tree G").stdout
    lines = {line.split("'")[0].strip(): line for line in tree.splitlines()}
    at = addresses(program(SOURCE))
    assert lines["::parse_header"].endswith(" [__func__]")
    assert lines['::handler["get"]'].endswith(" [table]")
    assert lines['::thread["flusher-*"]'].endswith(" [thread]")
    assert lines[f"evidence::fn_{at['between_two_of_a_file']:x}"].endswith(
        "(≈parser.c, calls getppid, pthread_mutex_lock)")
    assert f"evidence::fn_{at['plain_routine']:x}" in lines


def test_describe_and_aliases_still_know_a_function_by_its_address(trace, program):
    by_address = f"evidence::fn_{addresses(program(SOURCE))['parse_header']:x}"
    (found,), = graphsh_json(trace, f"describe {by_address}")
    assert [found[key] for key in ("name", "named_by", "file", "file_by", "hint")] == [
        "::parse_header", "__func__", "src/parser.c", "__FILE__", None]
    script = f"aliasIn evidence {found['build_id']} {by_address} mine; describe mine"
    assert graphsh_json(trace, script)[-1][0]["original"] == "::parse_header"


def test_a_handlers_name_can_be_typed_as_a_pattern(trace):
    (found,), = graphsh_json(trace, 'describe ::handler["get"]')
    assert found["named_by"] == "table"


def test_a_glob_for_a_module_takes_them_and_one_for_the_nameless_does_not(trace):
    lists = graphsh_json(trace, "put evidence::* G X; list X; put *::fn_* G Y; list Y")
    module, nameless = ({each["name"] for each in rows} for rows in lists)
    assert {"::parse_header", '::thread["flusher-*"]'} <= module - nameless


def test_compact_groups_functions_by_their_files(trace):
    assert "parser.c" in graphsh(trace, "-e", "compact G 2; tree G").stdout


@by_both
def test_a_function_that_is_watched_by_its_address_is_one_frame(stripped, program, how, tmp_path):
    by_address = f"evidence::fn_{addresses(program(SOURCE))['parse_header']:x}"
    record(tmp_path / "t", stripped, flags=["--at", by_address], **how)
    names = [each["name"] for each in graphsh_json(tmp_path / "t", "list G")[0]]
    assert names.count("::parse_header") == 1 and by_address not in names


@pytest.mark.parametrize("name", ["::parse_header", '::handler["get"]'])
def test_a_function_can_be_watched_by_its_inferred_name(stripped, name, tmp_path):
    record(tmp_path / "t", stripped, flags=["--at", name, "--watch", "none"])
    (found,), = graphsh_json(tmp_path / "t", f"describe {name}")
    assert found["durations"]["exact"] == found["invocations"] == 1


def test_symbols_replace_what_was_inferred(trace, program, tmp_path):
    copy = tmp_path / "t.heddle"
    copy.write_bytes(trace.read_bytes())
    (tmp_path / "evidence").write_bytes(program(SOURCE).read_bytes())
    heddle("symbolize", copy, "--debug-dir", tmp_path)
    found = graphsh_json(copy, "describe get; describe parse_header; describe named_routine")
    assert [each["named_by"] for each, in found] == ["symbol"] * 3


def test_a_function_that_runs_for_one_operation_only_is_said_to_serve_it(tmp_path):
    trace = tmp_path / "t.heddle"
    with servers.memcached(tmp_path, under=recorder(trace)) as server:
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            for line in [b"set k 0 0 1\r\nv\r\n", b"delete k\r\n"] * 5:
                client.sendall(line)
                assert client.recv(64) in (b"STORED\r\n", b"DELETED\r\n")
        stop(server.process)

    def functions_of(operation):
        ids = [each["id"] for each in requests if each["operation"] == operation]
        lists = graphsh_json(trace, ";".join(f"follow {id} X; list X" for id in ids))
        return {each["name"] for rows in lists for each in rows if "fn_" in each["name"]}

    requests, = graphsh_json(trace, "requests")
    ran = {operation: functions_of(operation) for operation in ("set", "delete")}
    reports = graphsh_json(trace, ";".join(f"describe {name}" for name in set.union(*ran.values())))
    served = {each["name"]: each["hint"] for each, in reports if each["hint_by"] == "operation"}
    # Some builds inline all that only a delete runs.
    assert set(served.values()) == {"set", *["delete"] * bool(ran["delete"] - ran["set"])}
    for name, operation in served.items():
        assert [each for each in ran if name in ran[each]] == [operation]
