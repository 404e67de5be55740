"""Every rig, by name."""

from real import proxies

RIGS = {rig.name: rig for module in (proxies,) for rig in module.RIGS}
