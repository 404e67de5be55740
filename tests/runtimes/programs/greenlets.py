"""A greenlet goes on after the functions that started it have returned and others have run."""

import os

import greenlet


def resumed():
    greenlet.getcurrent().parent.switch()
    os.write(1, b"resumed\n")


def start(depth):
    if depth:
        return next(map(start, [depth - 1]))
    other = greenlet.greenlet(resumed)
    other.switch()
    return other


sorted([start(3)], key=greenlet.greenlet.switch)
