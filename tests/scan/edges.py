"""Holds a scan to the stacks of a trace, by the second readers of both files."""

import collections

from scan import second_reader
from tests.trace.second_reader import Reader

BY_HEDDLE = 3


def traced_edges(trace):
    """Each call: its module's build id, its last byte, the callee's name, and its build id and
    address if the trace has those."""
    reader = Reader(trace.read_bytes())
    tables = reader.tables

    def function(number):
        name, source, module, address, _ = tables["function"][number]
        return source, (name, module is not None and tables["module"][module][2], address)

    def site(stack):
        number = tables["stack"][stack - 2][1]
        module, address, own = tables["site"][number]
        frames = reader.site_names.get(number, (None, []))[1]
        return module, address, frames[0] if frames else own

    pairs = {(call.stack, tables["boundary"][call.boundary][0]) for call in reader.calls}
    pairs |= {(stack - distance, site(stack)[2])
              for stack, (distance, _) in enumerate(tables["stack"], 2)}
    edges = set()
    for stack, callee in pairs:
        if stack > 1 and callee is not None:
            module, address, caller = site(stack)
            if BY_HEDDLE not in (function(caller)[0], function(callee)[0]):
                edges.add((tables["module"][module][2], address, *function(callee)[1]))
    return edges


def modules_on_stacks(traces):
    """Their paths. libc comes last, so that an allocator takes precedence over it."""
    paths = []
    for trace in traces:
        builds = {build for edge in traced_edges(trace) for build in (edge[0], edge[3])}
        paths += (path for _, path, build in Reader(trace.read_bytes()).tables["module"]
                  if build and build in builds and path.startswith("/"))
    return sorted(paths, key=lambda path: path.endswith("/libc.so.6"))


def judge(scan_path, traces):
    """The traces' edges from scanned modules, by "in the graph", "unresolved" and "missed"."""
    scan = second_reader.read(scan_path)
    builds = [module[2] for module in scan.modules]
    calls = collections.defaultdict(list)
    for function in scan.functions:
        for call in function.calls:
            calls[builds[function.module], call.last_byte].append(call)

    def verdict(build, address, name, *start):
        pending, entered, found = list(calls[build, address]), set(), "missed"
        for call in pending:
            if call.boundary is not None and scan.boundaries[call.boundary][0] == name:
                return "in the graph"
            if call.kind >= second_reader.POINTER:
                found = "unresolved"
            for target in set(call.targets) - entered:
                entered.add(target)
                function = scan.functions[target]
                if (builds[function.module], function.address) == start:
                    return "in the graph"
                pending += (onward for onward in function.calls if onward.is_tail)
        return found

    verdicts = collections.defaultdict(list)
    for edge in set().union(*map(traced_edges, traces)):
        if edge[0] in builds:
            verdicts[verdict(*edge)].append(edge)
    return verdicts
