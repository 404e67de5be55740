"""Servers in a container and in a hardened unit, which root attaches to from outside."""

import os

from containers import confined
from real import stores
from real.rig import Rig, simple_rig


def _container(recording):
    server = recording.serve("server", confined.contained_redis)

    def connect():
        with confined.in_network_of(server.process.pid):
            return stores.RedisClient(server.port)

    recording.load(connect)


RIGS = [
    Rig("container", _container, rounds=25, attaches=False, always_attaches=True),
    simple_rig("hardened", confined.hardened_memcached, stores.MemcachedClient, rounds=20,
               attaches=False, always_attaches=True),
] if os.geteuid() == 0 else []
