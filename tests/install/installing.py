"""Installs the build that is being tested, into a test's own folder."""

import re

from harness import BUILD, ROOT, make

PROGRAMS = ["heddle", "graphsh", "heddle-viz"]
VERSION = re.search(r"^## (\d\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]


def install(*settings, **options):
    # --old-file: nothing is built under the other tests' feet.
    return make("install", "--old-file=all", f"BUILD={BUILD}", *settings, **options)


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))
