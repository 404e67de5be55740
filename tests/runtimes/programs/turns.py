"""Threads that compete for the GIL, sleep or wait. `turns.py serve` answers each line of input."""

import os
import sys
import threading
import time
import zlib


def count_until(done, count):
    while not done:
        count[0] += 1


def compete():
    """Five times the other thread takes the GIL during a sleep, and keeps it until it is asked."""
    done, count = [], [0]
    thread = threading.Thread(target=count_until, args=[done, count])
    thread.start()
    for _ in range(5):
        before = count[0]
        time.sleep(0.02)
        while count[0] == before:
            time.sleep(0.02)
    done.append(True)
    thread.join()


def add_up(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def check_sums(seconds):
    block, end = bytes(1 << 20), time.thread_time() + seconds
    while time.thread_time() < end:
        zlib.crc32(block)


def compute():
    add_up(0.2)
    check_sums(0.1)


def stay_blocked(lock):
    lock.acquire()


def answer(line):
    os.write(1, line)


def serve():
    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=stay_blocked, args=[lock], daemon=True).start()
    answer(b"ready\n")
    while line := os.read(0, 100):
        answer(line)


globals()[sys.argv[1]]()
