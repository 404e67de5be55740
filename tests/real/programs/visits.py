"""A Flask application that counts visits in Redis. /plant/NAME delays one visit in 50 from then on.

The lock and the pool are kept busy by housekeeping that no request starts, and that only the
delayed visits meet.
"""

import concurrent.futures
import itertools
import os
import threading
import time
import zlib

import flask
import redis

DELAY_S = float(os.environ["DELAY_S"])
PERIOD = int(os.environ["PERIOD"])
POOL_SIZE = 2

app = flask.Flask(__name__)
backend = redis.Redis("127.0.0.1", int(os.environ["REDIS_PORT"]))
serial = itertools.count(1)
ledger_lock = threading.Lock()
pool = concurrent.futures.ThreadPoolExecutor(POOL_SIZE)
planted = "none"


def take_lock():
    with ledger_lock:
        pass


def hold_lock():
    with ledger_lock:
        time.sleep(DELAY_S)
    time.sleep(DELAY_S / 20)


def fill_pool():
    list(pool.map(time.sleep, [DELAY_S] * POOL_SIZE))


def spin():
    """zlib lets go of the interpreter's lock, so the other visits go on."""
    block, end = bytes(1 << 22), time.thread_time() + DELAY_S
    while time.thread_time() < end:
        zlib.crc32(block)


def sync():
    """Syncs for as long as the other delays take, however fast the disk is."""
    end = time.monotonic() + DELAY_S
    journal = os.open("journal", os.O_WRONLY | os.O_CREAT)
    while time.monotonic() < end:
        os.pwrite(journal, bytes(1 << 18), 0)
        os.fsync(journal)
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
HOUSEKEEPING = {"lock": hold_lock, "pool": fill_pool}


def keep_house(name):
    while planted == name:
        HOUSEKEEPING[name]()


@app.route("/plant/<name>")
def plant(name):
    global planted
    planted = name
    if name in HOUSEKEEPING:
        threading.Thread(target=keep_house, args=(name,), daemon=True).start()
    return name


@app.route("/visit")
def visit():
    if next(serial) % PERIOD == 0:
        DELAYS[planted]()
    return str(backend.incr("visits"))
