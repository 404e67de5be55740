"""Proxies before a traced backend, whose log says for which client's request each of its own is."""

from functools import partial

import servers
from real import web
from real.rig import Rig

BACKEND_DELAY_US = 1000


def through(starter, recording, client=web.HttpClient, **options):
    backend = recording.serve("backend", web.backend, "-d", BACKEND_DELAY_US)
    proxy = recording.serve("proxy", starter, upstream=backend.port, **options)
    recording.load(lambda: client(proxy.port))
    recording.calls += web.forwarded_calls(recording, backend.port)


def script(name, folder, upstream, under, tls=None):
    return web.script(folder, name, upstream, *[tls] if tls else [], under=under)


def _proxy(name, starter, **limits):
    return Rig(name, partial(through, starter), rounds=100, **limits)


RIGS = [
    _proxy("haproxy", servers.haproxy),
    _proxy("nginx-proxy", servers.nginx),
    _proxy("mod_proxy", servers.apache),
    _proxy("asyncio", partial(script, "asyncio_proxy.py")),
    _proxy("node", partial(script, "node_proxy.cjs"), least_parents=0, most_doubted=1),
]
