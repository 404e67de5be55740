"""Reads the commands out of a page of the manual, and runs the tutorial's."""

import contextlib
import os
import re
from typing import NamedTuple

import harness
from harness import BUILD, ROOT

TUTORIAL = ROOT / "doc/tutorial.md"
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


def as_a_reader_types(lines, trace):
    """The tutorial has them follow their own typical request."""
    def follow_typical(_):
        [[commonest, *_]] = harness.graphsh_json(trace, "requests --shapes")
        return f"follow {commonest['typical']}"

    return re.sub(r"follow \d+", follow_typical, "\n".join(lines))


def run_tutorial(folder):
    """Yields each step that ran in the foreground, with its output."""
    port = harness.free_port()
    there = {"cwd": folder, "env": {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}}
    with contextlib.ExitStack() as jobs:
        for step in steps_in(TUTORIAL.read_text().replace(TUTORIAL_PORT, str(port))):
            command = step.command
            if command.endswith("&"):
                job = jobs.enter_context(harness.server(
                    "sh", "-c", command[:-1], ready=lambda: harness.is_listening(port), **there))
            elif command == "wait":
                assert job.wait(harness.TIMEOUT_S) == 0
            else:
                script = as_a_reader_types(step.typed, folder / command.split()[-1])
                yield step, harness.run("sh", "-c", command, input=script, **there).stdout
