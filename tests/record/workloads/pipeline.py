"""Four threads send numbers through sockets and a queue; a child process prints the sum."""

import queue
import socket
import subprocess
import sys
import threading


def work(results, rounds):
    near, far = socket.socketpair()
    with near, far:
        for number in range(rounds):
            near.send(b"%d" % number)
            results.put(int(far.recv(32)))


def main(rounds):
    results = queue.Queue(8)
    for _ in range(4):
        threading.Thread(target=work, args=(results, rounds)).start()
    total = sum(results.get() for _ in range(4 * rounds))
    subprocess.run(["echo", str(total)], check=True)


main(int(sys.argv[1]))
