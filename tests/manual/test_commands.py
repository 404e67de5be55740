"""The commands that the README and the tutorial show, taken from those pages."""

import contextlib
import os
import re
import signal
from typing import NamedTuple

import harness
import servers
from harness import BUILD, ROOT
from viz.pages import Page

TUTORIAL_PORT = "7379"


class Step(NamedTuple):
    command: str
    typed: list  # at graphsh's prompt
    shown: list  # as output


def steps_in(text):
    steps = []
    for line in re.findall(r"^    (.+)", text, re.MULTILINE):
        if line.startswith("$ "):
            steps.append(Step(re.sub(r" +# .*", "", line[2:]), [], []))
        elif line.startswith("graphsh> "):
            steps[-1].typed.append(line.removeprefix("graphsh> "))
        elif line.strip() != "...":
            steps[-1].shown.append(line)
    return steps


def words_in(lines):
    """Less what differs from run to run: numbers, addresses, and rows that are ranked by time."""
    steady = [line for line in lines if not re.match(r" *[\d.]+ [nµm]?s ", line)]
    return set(re.findall(r"[A-Za-z_:]{3,}", re.sub(r"fn_\w+", "fn_", "\n".join(steady))))


def outline(page):
    return [re.sub(r":\d+", ":PORT", label) for label in Page(page).labels]


def as_a_reader_types(lines, trace):
    """The tutorial has them follow their own typical request."""
    def follow_typical(_):
        [[commonest, *_]] = harness.graphsh_json(trace, "requests --shapes")
        return f"follow {commonest['typical']}"

    return re.sub(r"follow \d+", follow_typical, "\n".join(lines))


def test_the_readme_s_commands_draw_the_demo_and_a_server_of_one_s_own(tmp_path):
    demo, test, record, explain = (step.command
                                   for step in steps_in((ROOT / "README.md").read_text()))
    assert test == "make test"

    program, target = demo.split()
    assert program == "make"
    # All is built already, and other tests are running it.
    harness.make(target, f"BUILD={BUILD}", "MAKE=true", f"PAGE={tmp_path}/demo.svg")
    assert "Hello_Impl::say_hello" in Page(tmp_path / "demo.svg").labels

    port = harness.free_port()
    (tmp_path / "build").symlink_to(BUILD)
    (tmp_path / "server").write_text(
        f"#!/bin/sh\nexec redis-server --bind 127.0.0.1 --port {port} --save ''\n")
    (tmp_path / "server").chmod(0o755)
    with harness.server(*record.split(), cwd=tmp_path,
                        ready=lambda: harness.is_listening(port)) as heddle:
        with servers.RedisClient(port) as client:
            for _ in range(3):
                client.call("SET", "greeting", "hello")
        os.killpg(heddle.pid, signal.SIGINT)
        assert heddle.wait(harness.TIMEOUT_S) == 0
    harness.run("sh", "-c", explain, cwd=tmp_path)
    assert "::readQueryFromClient" in Page(tmp_path / "request.svg").labels


def test_the_tutorial_prints_what_it_shows_and_draws_its_figure(tmp_path):
    port = harness.free_port()
    text = (ROOT / "doc/tutorial.md").read_text().replace(TUTORIAL_PORT, str(port))
    there = {"cwd": tmp_path, "env": {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}}
    with contextlib.ExitStack() as jobs:
        for command, typed, shown in steps_in(text):
            if command.endswith("&"):
                job = jobs.enter_context(harness.server(
                    "sh", "-c", command[:-1], ready=lambda: harness.is_listening(port), **there))
            elif command == "wait":
                assert job.wait(harness.TIMEOUT_S) == 0
            else:
                script = as_a_reader_types(typed, tmp_path / command.split()[-1])
                result = harness.run("sh", "-c", command, input=script, **there)
                assert words_in(shown) <= words_in(result.stdout.splitlines()), command
    drawn = outline(tmp_path / "figure.svg")
    assert drawn == outline(ROOT / "doc/tutorial.svg")
    assert drawn.index("::setCommand") < drawn.index("fdatasync") < drawn.index("write 5 B")
