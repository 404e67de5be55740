"""Every rig, by name."""

from real import cases, middleware, multiplexing, proxies, stores, tls

RIGS = {rig.name: rig for module in (proxies, multiplexing, stores, middleware, cases, tls)
        for rig in module.RIGS}
