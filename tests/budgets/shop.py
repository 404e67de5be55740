"""Ten requests. Request n, from 1, has n bytes and takes n locks, and its reply has 100 bytes."""

from causes.made_up import Trace

REQUESTS = 10
LOCKS = 55 + 1  # and one at the start
CALLS = 1 + 2 * REQUESTS + 2 * LOCKS
BYTES = 55 + 100 * REQUESTS
IDLE_US, SEND_US = 500, 1  # before each request, and for each reply
WAIT_NS = 1000 * (1 + REQUESTS * (IDLE_US + SEND_US))  # accept takes 1 µs


def shop(requests=REQUESTS, **options):
    trace = Trace(**options)

    def lock(label, time):
        trace.call(label, "lock", time, time, 64)
        trace.call(label, "unlock", time + 1, time + 1, 64)

    lock("start", 1)
    connection = trace.accept(10, "10.0.0.1:80", "10.0.0.2:5000")
    for size in range(1, requests + 1):
        time = 1000 * size
        trace.call("read_request", "recv", time - IDLE_US, time, connection, size)
        for turn in range(size):
            lock("look_up" if turn else "admit", time + 10 + 2 * turn)
        trace.send("reply", time + 100, connection, 100)
    return trace
