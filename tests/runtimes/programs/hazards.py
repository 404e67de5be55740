"""Makes recorded calls while frames are half built, half freed, or freed by another thread."""

import os
import signal
import threading
import time

NULL = os.open(os.devnull, os.O_WRONLY | os.O_NONBLOCK)
LONG_FUNCTION = "def made(depth): " + "x = 1; " * 100 + "return made(depth - 1) if depth else 0"


def recurse(depth):
    """Frames this deep fill memory that is mapped for them, and unmapped on the way back."""
    return recurse(depth - 1) if depth else os.write(NULL, b".")


def outlive_the_interpreter():
    while True:
        recurse(400)


def churn():
    scope = {}
    exec(LONG_FUNCTION, scope)
    scope["made"](100)
    scope.clear()
    sum(sorted(range(20), key=lambda number: -number))


# The interpreter's own handler writes to this descriptor, wherever the signal finds it.
signal.set_wakeup_fd(NULL)
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
end = time.process_time() + 0.1
while time.process_time() < end:
    churn()
signal.setitimer(signal.ITIMER_REAL, 0)
for _ in range(4):
    threading.Thread(target=outlive_the_interpreter, daemon=True).start()
recurse(400)
print("hazards ok")
