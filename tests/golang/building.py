"""Builds Go programs with the system's Go, and with each one that HEDDLE_GO_ROOTS lists."""

import os
from pathlib import Path

from harness import run

PROGRAMS = Path(__file__).parent / "programs"
TOOLCHAINS = ["go", *(f"{root}/bin/go" for root in os.environ.get("HEDDLE_GO_ROOTS", "").split())]

# Whether each has C code, and its flags.
BUILDS = {
    "static": (False, []),
    "stripped": (False, ["-ldflags=-s -w"]),
    "cgo": (True, []),
    "pie": (False, ["-buildmode=pie"]),
    "lld": (True, ["-buildmode=pie", "-ldflags=-extldflags=-fuse-ld=lld"]),
}


def build(toolchain, name, kind, folder):
    has_c, flags = BUILDS[kind]
    output = Path(folder) / name
    sources = [PROGRAMS / f"{name}.go", PROGRAMS / ("with_c.go" if has_c else "without_c.go")]
    environment = {**os.environ, "CGO_ENABLED": str(int(has_c)), "CC": "gcc", "GOFLAGS": "",
                   "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    run(toolchain, "build", "-o", output, *flags, *sources, env=environment, timeout=900)
    return output
