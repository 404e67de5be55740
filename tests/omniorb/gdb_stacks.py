"""Run inside gdb, itself under `heddle record`: writes down gdb's stack at each watched call.

The environment gives the FUNCTIONS to stop at and the OUTPUT file. Breakpoints are on the shim's
wrappers, so gdb and the recorder see the very same calls.
"""

import json
import os
import subprocess

import gdb

calls = []


def machine_frames():
    """Where unwind data is missing, gdb takes words on the stack for frames that are in no code."""
    frame = gdb.newest_frame()
    while frame:
        is_data = any(frame.pc() in addresses for addresses in data)
        is_code = not is_data and (frame.name() or module_of(frame))
        if is_code and frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            yield frame
        frame = frame.older()


def module_of(frame):
    return os.path.basename(gdb.solib_name(frame.pc()) or "")


class Watch(gdb.Breakpoint):
    def __init__(self, name, address):
        super().__init__(f"*{address}", internal=True)
        self.name = name

    def stop(self):
        callers = list(machine_frames())[1:]
        calls.append({"tid": gdb.selected_thread().ptid[1], "name": self.name,
                      "callers": [[frame.name(), module_of(frame), frame.pc() - orb_start]
                                  for frame in callers]})
        return False


for setting in ("backtrace past-main on", "startup-with-shell off", "disable-randomization off",
                "debuginfod enabled off"):
    gdb.execute(f"set {setting}")
gdb.execute("tcatch load libheddle")
gdb.execute("run")

with open(f"/proc/{gdb.selected_inferior().pid}/maps") as maps:
    mappings = [line.rstrip().split(maxsplit=5) for line in maps]
shim, orb = (next(fields for fields in mappings if name in fields[-1])
             for name in ("/libheddle.so", "/libomniORB4.so"))
orb_start = int(orb[0].split("-")[0], 16)
data = [range(*(int(bound, 16) for bound in fields[0].split("-")))
        for fields in mappings if "x" not in fields[1] and fields[-1].startswith("/")]
exports = subprocess.check_output(["nm", "-D", "--defined-only", shim[5]], text=True)
for line in exports.splitlines():
    offset, _, function = line.split("@")[0].split()
    if function in os.environ["FUNCTIONS"].split():
        Watch(function, int(shim[0].split("-")[0], 16) + int(offset, 16))
gdb.execute("continue")

with open(os.environ["OUTPUT"], "w") as output:
    json.dump(calls, output)
