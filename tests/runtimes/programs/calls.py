"""Computes in functions whose frames are alike, so that each takes the last one's place in memory.
A function's name is its caller's and one more letter, and so gives its whole true stack.
Two threads compute for a while at each line of input, which is then echoed."""

import sys
import threading
import time

BODIES = "{0}a(); {0}b()", "any(map({0}a, [0])); any(map({0}b, [0]))"


def define(name, depth):
    body = BODIES[depth % 2].format(name) if depth else "sum(range(5))"
    exec(compile(f"def {name}(_=0): {body}", __file__, "exec"), globals())
    if depth:
        define(name + "a", depth - 1)
        define(name + "b", depth - 1)


def run(name):
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        for _ in range(100):
            globals()[name]()


class Runner:
    def __init__(self, name):
        if name:
            run(name)


def start(name):
    """Once it has specialised a constructor's call, the interpreter puts a frame of its own under
    __init__. That frame's code is immortal."""
    for each in [None] * 20 + [name]:
        Runner(each)


define("x", 4)
define("y", 4)
print("ready", flush=True)
for line in sys.stdin:
    thread = threading.Thread(target=start, args=["y"])
    thread.start()
    start("x")
    thread.join()
    print(line, end="", flush=True)
