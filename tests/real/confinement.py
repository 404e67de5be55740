"""Servers in a container and in a hardened unit, which root attaches to from outside."""

import os
from functools import partial

from containers import confined
from real import stores
from real.rig import Rig, simple_rig


def _container(recording, flags=()):
    server = recording.serve("server", confined.contained_redis, *flags)

    def connect():
        with confined.in_network_of(server.process.pid):
            return stores.RedisClient(server.port)

    recording.load(connect)


RIGS = [
    Rig("container", _container, rounds=25, attaches=False, always_attaches=True),
    Rig("strict-container", partial(_container, flags=["--kill=socketpair"]), rounds=25,
        attaches=False, always_attaches=True),
    simple_rig("hardened", confined.hardened_memcached, stores.MemcachedClient, rounds=20,
               attaches=False, always_attaches=True),
] if os.geteuid() == 0 else []
