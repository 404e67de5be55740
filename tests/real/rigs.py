"""Every rig, by name."""

from real import cases, confinement, middleware, multiplexing, proxies, stores, tls

RIGS = {rig.name: rig
        for module in (proxies, multiplexing, stores, middleware, cases, tls, confinement)
        for rig in module.RIGS}
