"""Writes to a pipe from many kinds of frames. Each write has a size of its own, and the program
prints that size with the frames that Python itself sees, outermost first, as one JSON object."""

import asyncio
import json
import os
import signal
import sys
import threading
import weakref

READER, WRITER = os.pipe()
seen = {}


def describe(frame):
    module = frame.f_globals.get("__name__", "__main__")
    if module == "__main__":
        module = os.path.basename(frame.f_code.co_filename).removesuffix(".py")
    return f"{module}.{frame.f_code.co_qualname}", frame.f_lineno


def frames_from(frame):
    frames = []
    while frame:
        frames.insert(0, describe(frame))
        frame = frame.f_back
    return frames


def mark(*_):
    size = 1000 + len(seen)
    seen[size] = os.write(WRITER, bytes(size)) and frames_from(sys._getframe())
    os.read(READER, size)


class Basket:
    def __init__(self):
        mark()

    @property
    def total(self):
        mark()

    def __del__(self):
        mark()


def größe_関数():
    sorted([1], key=lambda _: [mark() for _ in "a"])


def generator():
    try:
        yield mark()
    except KeyError:
        yield mark()


def delegating():
    yield from generator()


async def coroutine():
    await asyncio.sleep(0)
    mark()


def recurse(depth):
    return recurse(depth - 1) if depth else mark()


def make_functions():
    """Each is freed before the next is made, which then has the same addresses."""
    for number in range(20):
        scope = {"__name__": "made", "mark": mark}
        exec(f"def function_{number:02}(): mark()", scope)
        scope.pop(f"function_{number:02}")()


def use_baskets():
    """The interpreter specialises a call that it has made often."""
    for _ in range(20):
        basket = Basket()
        watcher = weakref.ref(basket, mark)
        basket.total
        del basket, watcher


def main():
    größe_関数()
    steps = delegating()
    next(steps)
    steps.throw(KeyError)
    asyncio.run(coroutine())
    recurse(300)
    make_functions()
    use_baskets()
    thread = threading.Thread(target=recurse, args=[2])
    thread.start()
    thread.join()
    signal.signal(signal.SIGUSR1, mark)
    os.kill(os.getpid(), signal.SIGUSR1)
    if os.fork() == 0:
        recurse(1)
        print(json.dumps(seen), flush=True)
        os._exit(0)
    os.wait()


main()
