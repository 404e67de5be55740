"""customers.py HOST CLIENTS ROUNDS PREFIX: concurrent clients, whose requests all have one size."""

import http.client
import sys
from concurrent.futures import ThreadPoolExecutor

host, clients, rounds, prefix = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]


def visit(client):
    connection = http.client.HTTPConnection(host)
    for number in range(rounds):
        connection.request("GET", f"/{prefix}{client:03}{number:06}")
        assert connection.getresponse().read() == b"1"


with ThreadPoolExecutor(clients) as threads:
    list(threads.map(visit, range(clients)))
