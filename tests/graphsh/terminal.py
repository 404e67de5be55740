"""Runs graphsh on a real terminal, and types at it."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import termios
import tty
from pathlib import Path

import harness

PROMPT = "graphsh> "
CONTROL_SEQUENCE = re.compile(r"\x1b(\[[0-9;?]*[a-zA-Z]|[=>])|\a")


def as_seen(raw):
    """Without styles, and without what was written over."""
    lines = CONTROL_SEQUENCE.sub("", raw).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process = descriptor, process
        self.raw = ""  # all that has come since the last keys

    def wait_until(self, is_enough):
        seen = b""
        while not is_enough(as_seen(seen.decode(errors="replace"))):
            assert select.select([self.descriptor], [], [], harness.TIMEOUT_S)[0], seen
            seen += os.read(self.descriptor, 65536)
        self.raw = seen.decode(errors="replace")
        return as_seen(self.raw)

    def stop_echo(self):
        """The kernel signals first, so its ^C may come after a program's answer to it."""
        modes = termios.tcgetattr(self.descriptor)
        modes[tty.LFLAG] &= ~termios.ECHO
        termios.tcsetattr(self.descriptor, termios.TCSANOW, modes)

    def read_rest(self):
        """All that an ended program left. One read may give only a part of it."""
        rest = b""
        while select.select([self.descriptor], [], [], 0)[0]:
            rest += os.read(self.descriptor, 65536)
        return rest

    def press(self, keys, until):
        os.write(self.descriptor, keys.encode())
        return self.wait_until(lambda text: until in text)

    def page(self, keys):
        """What is shown up to the prompt of less, which a line of names begins like."""
        os.write(self.descriptor, keys.encode())
        shown = self.wait_until(lambda text: text.rpartition("\n")[2] == ":")
        # It overlooks a signal that comes between its prompt and its read.
        [less] = [pid for pid, name in descendants(self.process).items() if name == "less"]
        harness.wait_for(lambda: "(less) S" in Path(f"/proc/{less}/stat").read_text())
        return shown

    def finish(self, keys):
        """What is shown up to a new, empty prompt."""
        os.write(self.descriptor, keys.encode())
        return self.wait_until(lambda text: text.endswith("\n" + PROMPT)).split("\n")[:-1]

    def enter(self, line):
        """The lines of the answer."""
        return self.finish(line + "\n")[1:]


def descendants(process):
    """The name of each process below it, by its id; parents come first."""
    found, pending = {}, [process.pid]
    while pending:
        pid = pending.pop()
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found[pid] = Path(f"/proc/{pid}/comm").read_text().strip()
            pending += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    found.pop(process.pid, None)
    return found


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # Tests that were started in the background ignore it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextlib.contextmanager
def terminal(folder, *arguments, size=(24, 200), until=PROMPT, **environment):
    """graphsh in `folder`, which is its home too. There is no pager unless PAGER is given, or is
    None for the default."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, size)
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "xterm",
                   "LANG": "C.UTF-8", "INPUTRC": os.devnull, "PAGER": "", **environment}
    environment.update({key: value for key, value in os.environ.items() if "SAN_OPTIONS" in key})
    try:
        with harness.started(
                harness.GRAPHSH, *arguments, stdin=theirs, stdout=theirs, stderr=theirs, cwd=folder,
                env={key: value for key, value in environment.items() if value is not None},
                preexec_fn=take_terminal) as process:
            session = Terminal(ours, process)
            session.wait_until(lambda text: until in text)
            yield session
    finally:
        os.close(ours)
        os.close(theirs)
