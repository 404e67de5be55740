"""A Flask application that counts visits in Redis. /visit?delay=NAME is delayed in that way.

/occupy/NAME has background work take the lock or fill the pool, and answers once that is so.
"""

import concurrent.futures
import os
import threading
import time
import zlib

import flask
import redis

DELAY_S = float(os.environ["DELAY_S"])
POOL_SIZE = 2

app = flask.Flask(__name__)
backend = redis.Redis("127.0.0.1", int(os.environ["REDIS_PORT"]))
ledger_lock = threading.Lock()
pool = concurrent.futures.ThreadPoolExecutor(POOL_SIZE)


def take_lock():
    with ledger_lock:
        pass


def hold_lock():
    with ledger_lock:
        time.sleep(DELAY_S)


def spin():
    """zlib lets go of the interpreter's lock, so the other visits go on."""
    block, end = bytes(1 << 24), time.thread_time() + DELAY_S
    while time.thread_time() < end:
        zlib.crc32(block)


def sync():
    """Syncs for as long as the other delays take, however fast the disk is."""
    journal, left = os.open("journal", os.O_WRONLY | os.O_CREAT), DELAY_S
    while left > 0:
        os.pwrite(journal, bytes(1 << 20), 0)
        start = time.monotonic()
        os.fsync(journal)
        left -= time.monotonic() - start
    os.close(journal)


DELAYS = {
    "none": lambda: None,
    "sleep": lambda: time.sleep(DELAY_S),
    "lock": take_lock,
    "backend": lambda: backend.execute_command("DEBUG", "SLEEP", DELAY_S),
    "cpu": spin,
    "sync": sync,
    "pool": lambda: pool.submit(int).result(),
}


@app.route("/occupy/<name>")
def occupy(name):
    jobs = {"lock": [hold_lock], "pool": [lambda: time.sleep(DELAY_S)] * POOL_SIZE}.get(name, [])
    begun = threading.Semaphore(0)
    for job in jobs:
        pool.submit(lambda job=job: (begun.release(), job()))
    for job in jobs:
        begun.acquire()
    return "0"


@app.route("/visit")
def visit():
    DELAYS[flask.request.args.get("delay", "none")]()
    return str(backend.incr("visits"))
