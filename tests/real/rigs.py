"""Every rig, by name."""

from real import cases, middleware, multiplexing, proxies, stores

RIGS = {rig.name: rig for module in (proxies, multiplexing, stores, middleware, cases)
        for rig in module.RIGS}
