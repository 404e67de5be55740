"""A recording follows every new process and program, which start as they would have."""

import errno
import os
import re
import shutil

import pytest

import harness
from record.recorded import PROGRAMS, Recorded

FORMS = ("execve execv execvp execvpe execl execlp execle fexecve execveat syscall posix_spawn "
         "posix_spawnp system popen").split()
LOADER = "/lib64/ld-linux-x86-64.so.2"


@pytest.fixture
def launches(program):
    return program(PROGRAMS / "launches.c")


def as_untraced(trace, *command, **options):
    run = Recorded(trace, *command, **options)
    assert run.stdout == harness.run(*command, env=options.get("env")).stdout
    return run


@pytest.mark.parametrize("own", [{}, {"LD_PRELOAD": ""}], ids=["unset", "empty"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_followed_with_the_environment_as_it_was(launches, trace, form, own):
    env = {"A": "it's $x", **own, "Z": ""}
    run = as_untraced(trace, launches, "launch", form, launches, env=env)
    assert len(run.probes_under("child")) == 1
    assert run.one("execve" if form == "syscall" else form, under="main")


@pytest.mark.parametrize("form", ["execve", "execv", "execvp", "posix_spawn", "system"])
def test_a_users_own_preload_is_kept_and_called(launches, program, trace, form):
    env = {"LD_PRELOAD": str(program(PROGRAMS / "own-preload.c"))}
    own = "".join(f"own {name}\n" for name in (form, "lock") if name in ("execv", "execvp", "lock"))
    run = Recorded(trace, "env", *map("=".join, env.items()), launches, "launch", form, launches,
                   env={})
    assert run.stdout == harness.run(launches, "launch", form, launches, env=env).stdout
    assert own in run.stdout and len(run.probes_under("child")) == 1


@pytest.mark.parametrize("command", [
    "echo 'a  b' \"$0\" $# \\' '\\'", "echo one\necho two # '", "exit 3", "", "kill -9 $$",
    "exec 2>&1; no-such-command"])
def test_system_runs_the_command_as_written(launches, trace, command):
    as_untraced(trace, launches, "shell", command)


def test_a_command_that_looks_like_an_option_starts_no_shell(launches, trace):
    done = harness.record(trace, launches, "shell", "-e", input="echo a shell ran\n")
    assert done.stdout == harness.run(launches, "shell", "-e").stdout


def test_a_failed_exec_is_recorded_and_changes_nothing(launches, trace):
    run = Recorded(trace, launches, "failed_exec")
    assert run.one("execv")["result"] == -2 and len(run.probes) == 1


def test_a_launch_from_wild_pointers_fails_as_it_would_have(launches, trace):
    run = as_untraced(trace, launches, "wild_pointers")
    launched = run.named("execve") + run.named("posix_spawn")
    assert [call["result"] for call in launched] == [-errno.EFAULT] * 16 and len(run.probes) == 1


@pytest.mark.parametrize("form", ["execv", "posix_spawn", "system"])
def test_a_static_program_is_launched_untraced_and_noted(launches, program, trace, form):
    static = program(PROGRAMS / "launches.c", "-static")
    run = as_untraced(trace, launches, "launch", form, static, env={"A": "b"}, clean=False)
    (note,) = run.notes
    assert "statically linked" in note and not run.probes


def test_a_set_user_id_program_is_launched_untraced_and_noted(launches, trace, tmp_path):
    command = ["/usr/bin/mount", "--version"]
    if os.getuid() == 0:
        command = [shutil.copy(launches, tmp_path), "child"]
        os.chown(command[0], 65534, -1)
        os.chmod(command[0], 0o4700)
    run = as_untraced(trace, "env", *command, env={}, clean=False)
    (note,) = run.notes
    assert "set-user-ID" in note


@pytest.mark.parametrize("command", [
    ["ldd", "/bin/true"], ["ldd", "-u", "-r", "/bin/true"], [LOADER, "--list", "/bin/true"],
    ["env", LOADER, "--inhibit-cache", "--argv0", "x", "--list", "/bin/true"],
    ["env", LOADER, "--list-diagnostics"], ["env", "LD_TRACE_LOADED_OBJECTS=", "/bin/true"],
    ["env", "LD_DEBUG=unused", "/bin/true"]], ids=" ".join)
def test_a_loader_that_only_lists_shows_nothing_of_heddle(trace, command):
    def libraries_and_variables(output):
        return re.findall(r"\S+\.so\S*|LD_PRELOAD|HEDDLE", output)

    env = {"PATH": os.environ["PATH"]}
    plain = harness.run(*command, env=env, status=None)
    run = Recorded(trace, *command, env=env, clean=False, status=plain.returncode)
    assert libraries_and_variables(run.stdout) == libraries_and_variables(plain.stdout)
    assert {note["kind"] for note in run.info["notes"]
            if "only to list or verify" in note["text"]} == {"remark"}


def test_a_program_that_the_loader_is_told_to_run_is_judged_as_itself(launches, program, trace):
    words = ["env", LOADER, "--library-path", "--list"]
    assert as_untraced(trace, *words, launches, "child", "--list", env={}).probes
    static = program(PROGRAMS / "launches.c", "-static")
    (note,) = as_untraced(trace, *words, static, "child", env={}, clean=False).notes
    assert "statically linked" in note


def test_the_loaders_option_in_a_scripts_first_line_counts(launches, program, trace, tmp_path):
    def run_script(option, *words):
        script = tmp_path / "script"
        script.write_text(f"#!{LOADER} \t{option} \n")
        script.chmod(0o755)
        return Recorded(trace, "env", script, *words, env={}, clean=False)

    listed = run_script("--list-diagnostics")
    assert "HEDDLE" not in listed.stdout and "only to list" in listed.notes[0]
    assert run_script("--argv0", launches, "child").probes
    static = run_script("--argv0", program(PROGRAMS / "launches.c", "-static"), "child")
    assert static.stdout == harness.run(launches, "child", env={}).stdout
    assert "statically linked" in static.notes[0]


@pytest.mark.parametrize("form, name", [("chdir", "./it"), ("fchdir", "it"), ("open", "./it")])
@pytest.mark.parametrize("is_static", [False, True])
def test_a_spawned_program_is_judged_in_the_childs_folder(launches, program, trace, tmp_path,
                                                          form, name, is_static):
    both = [launches, program(PROGRAMS / "launches.c", "-static")]
    (tmp_path / "outer/inner").mkdir(parents=True)
    (tmp_path / "outer/inner/it").symlink_to(both[is_static])
    (tmp_path / "it").symlink_to(both[not is_static])
    run = as_untraced(trace, "/usr/bin/env", "-C", tmp_path, "PATH=.", launches, "spawn_elsewhere",
                      form, name, env={}, clean=not is_static)
    assert bool(run.probes) != is_static


@pytest.mark.parametrize("form", ["execv", "posix_spawn", "system"])
def test_a_child_that_landlock_keeps_from_the_shim_is_untraced_and_noted(launches, trace, form):
    run = as_untraced(trace, launches, "landlocked", form, launches.parent, env={}, clean=False)
    (note,) = run.notes
    assert "Landlock" in note and not run.probes


def test_a_child_that_landlock_lets_read_the_shim_is_followed(launches, trace):
    assert as_untraced(trace, launches, "landlocked", "execv", "/", env={}).probes


@pytest.mark.parametrize("change, reason", [
    ("mount --bind $0 $0; mount -o remount,bind,noexec $0", "noexec"),
    ("mount --bind /etc/passwd $0", "cannot be opened and mapped"),
    ("mount -t tmpfs none ${0%/*}", "no access"),
    ("mount -t tmpfs none /proc; mkdir -p /proc/thread-self/attr; "
     "echo confined_t > /proc/thread-self/attr/exec", "SELinux"),
], ids=["noexec", "other file", "hidden", "label"])
def test_a_child_whose_mounts_would_fail_the_loader_is_untraced_and_noted(trace, change, reason):
    run = as_untraced(trace, "unshare", "-rm", "sh", "-ec", f"{change}; exec env", harness.SHIM,
                      env={"PATH": os.environ["PATH"]}, clean=False, verify=False)
    assert any("env was not traced" in note and reason in note for note in run.notes)


@pytest.mark.parametrize("drop", ["--bounding-set=-all", "--securebits=+noroot"])
def test_root_that_needs_a_capability_to_reach_the_shim_and_drops_it(trace, tmp_path, drop):
    for file in harness.HEDDLE, harness.SHIM:
        copy = tmp_path / file.relative_to(harness.BUILD)
        copy.parent.mkdir()
        shutil.copy(file, copy)
    copy.chmod(0)
    done = harness.run("unshare", "-r", tmp_path / "bin/heddle", "record", "-o", trace, "--",
                       "setpriv", "--inh-caps=-all", drop, "env", env={})
    assert done.stdout == "" and "ld.so" not in done.stderr
    (note,) = harness.info(trace)["notes"]
    assert "no access to libheddle.so" in note["text"]


def test_a_vfork_childs_descriptors_are_not_taken_for_its_parents(launches, trace):
    run = Recorded(trace, launches, "vfork_child_moves_descriptors")
    before, after = run.named("write")
    assert before["object"] == after["object"] and after["descriptor"]["kind"] == "unix_stream"
    assert not run.named("dup2") and not run.named("close")
    assert [call["pid"] for call in run.probes] == [run.one("vfork")["result"]]


def test_a_child_has_its_own_pid_however_it_was_forked(launches, trace):
    run = Recorded(trace, launches, "forks_of_every_kind")
    parent = run.calls[0]["pid"]
    children = [call["result"] for call in run.named("waitpid")]
    assert [call["pid"] for call in run.probes] == [parent, *children, parent]


def test_a_process_forked_by_a_vfork_child_is_recorded(launches, trace):
    run = Recorded(trace, launches, "fork_in_a_vfork_child")
    assert len({call["pid"] for call in run.probes}) == 2


def test_calls_of_a_clone_on_its_parents_thread_data_are_counted_as_lost(launches, trace):
    run = Recorded(trace, launches, "clone_shares_memory", clean=False)
    assert not run.probes and run.info["lost"] == 3  # its lock and unlock, and the parent's wait


def test_a_new_pid_namespace_is_followed_under_the_outer_pids(launches, trace):
    run = Recorded(trace, launches, "new_pid_namespace")
    assert [(call["pid"], call["stack"][-3]) for call in run.probes] == [
        (run.facts["child"], "probing_thread"), (run.facts["child"], "child")]
