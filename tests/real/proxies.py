"""Proxies before a traced backend, whose log says for which client's request each of its own is."""

from functools import partial

import servers
from real import web
from real.rig import Rig

BACKEND_DELAY_US = 1000


def _through(starter, recording):
    backend = recording.serve("backend", web.backend, "-d", BACKEND_DELAY_US)
    proxy = recording.serve("proxy", starter, upstream=backend.port)
    recording.load(lambda: web.HttpClient(proxy.port))
    recording.calls += web.forwarded_calls(recording, backend.port)


def _script(name, folder, upstream, under):
    return web.script(folder, name, upstream, under=under)


def _proxy(name, starter, **limits):
    return Rig(name, partial(_through, starter), rounds=100, **limits)


RIGS = [
    _proxy("haproxy", servers.haproxy),
    _proxy("nginx-proxy", servers.nginx),
    _proxy("mod_proxy", servers.apache),
    _proxy("asyncio", partial(_script, "asyncio_proxy.py")),
    _proxy("node", partial(_script, "node_proxy.cjs"), least_parents=0, most_doubted=1),
]
