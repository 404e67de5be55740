"""Writes traces call by call, for what a real run cannot be made to do at will."""

import itertools
import json
from typing import NamedTuple

import zstandard

import harness

ROLES = dict(lock=1, rdlock=2, unlock=3, cond_wait=6, signal=7, broadcast=8, sem_wait=9, post=10,
             futex_wait=12, futex_wake=13, open=24, pair=25, listen=27, accept=28, connect=29,
             close=31, send=33, recv=34, thread_start=15, poll=35, sync=36, watched=39,
             sleep=41, destroy=5, init=4)
CHANNELS = dict(pipe=2, eventfd=3, tcp=4, udp=5, unix_stream=6, unix_datagram=7)
EPOCH_NS = 1_700_000_000 * 10**9
EAGAIN, ETIMEDOUT = -11, -110
MESSAGE_KINDS = ["control", "call", "reply", "one_way"]
MESSAGE_FLAGS = ["continued", "cut", "in_order", "joined_late", "cancels", "unsure",
                 "reply_optional", "encrypted"]
NO_EXCHANGE = 2**64 - 1
NAMED = 1  # in a thread state record
inodes = itertools.count(100)


def numbers(*values):
    out = bytearray()
    for value in values:
        while value > 127:
            out.append(value & 127 | 128)
            value >>= 7
        out.append(value)
    return bytes(out)


def span(data):
    return numbers(len(data)) + data


def record(kind, *fields):
    return numbers(kind) + span(b"".join(
        numbers(field) if isinstance(field, int) else
        span(field.encode() if isinstance(field, str) else field) for field in fields))


def zigzag(value):
    return (value << 1 ^ value >> 63) % 2**64


class Call(NamedTuple):
    first_event: tuple
    result: int


class Trace:
    """One process. Times are true microseconds; the host's clock is `skew` ahead, and gains `drift`
    of each. A call's label names its caller, so that links can be read as pairs of labels. A tuple
    names several callers, outermost first."""

    def __init__(self, host="here", skew=0, drift=0, pid=10):
        self.host, self.skew, self.drift, self.pid = host, skew, drift, pid
        self.tables, self.events, self.frames, self.stacks = [], [], [], {(): 0}
        self.handles = itertools.count(3)
        self.call_records, self.watched = [], []
        self.messages, self.contexts = [], {}

    def ns(self, time):
        return round(time * 1000 * (1 + self.drift))

    def descriptor(self, kind, local="", remote="", identity=None, peer_pid=0, network=0):
        handle = next(self.handles)
        self.tables.append(record(13, 0, handle, CHANNELS[kind], identity or next(inodes), 0,
                                  peer_pid, local, remote, network))
        return handle

    def address(self, text):
        self.tables.append(record(14, key := next(inodes), text))
        return key

    def share(self, address, inode):
        """A page of a file, mapped from the start."""
        self.tables.append(record(29, 0, 0, address, address + 4096, 1, 1, inode, 0, 0, "/file"))

    def name_thread(self, name, thread=0):
        self.tables.append(record(5, thread, 1, name, 0, 0))

    def lose(self, start, end):
        self.tables.append(record(15, 0, self.ns(start), self.ns(end), 1))

    def stall(self, start, end, thread=0):
        self.tables.append(record(27, thread, self.ns(start), self.ns(end)))

    def cpu_span(self, start, end, off, blocked=False, preempted=False):
        self.tables.append(record(50, 0, self.ns(start), self.ns(end), self.ns(off),
                                  blocked | preempted << 1))

    def new_stack(self, names):
        """The innermost frame has a call site of its own, and the others are shared."""
        outer = names[:-1]
        if outer not in self.stacks:
            self.stacks[outer] = self.new_stack(outer)
        self.frames.append((names[-1], self.stacks[outer]))
        return len(self.frames) + 1

    def same_stack(self, *names):
        """A label for calls that are all made from one place."""
        if names not in self.stacks:
            self.stacks[names] = self.new_stack(names)
        return self.stacks[names]

    def call(self, label, name, start, end, on, result=0, *, thread=0, argument=0, output=0,
             messages=0, waited=False, pointers=(), coroutine=None):
        """With `end` equal to `start` it did not wait; with None it never returned. Context
        pointers and a coroutine are given as names, or any values that stand for addresses."""
        kind = list(ROLES).index(name)
        stack = label if isinstance(label, int) else self.new_stack(
            label if isinstance(label, tuple) else (label,))
        if end == start:
            self.events.append((start, thread, stack, kind, on, result))
        else:
            self.events.append((start, thread, stack, kind | 1 << 16 | waited << 24, on, argument))
        made = Call(self.events[-1], result)
        if pointers or coroutine:
            self.contexts[made.first_event] = coroutine, [*pointers, *filter(None, [coroutine])]
        if end not in (start, None):
            self.events.append((end, thread, messages, kind | 2 << 16, output, result))
        return made

    def probed(self, label, start, end, *, thread=0, bound=False, tail=False):
        """A call of the innermost function of `label`, which a probe saw. All calls of one label
        are made from one place. With `end` None, nothing shows it to be over."""
        if label[-1] not in self.watched:
            self.watched.append(label[-1])
        kind = len(ROLES) + self.watched.index(label[-1])
        stack = self.same_stack(*label[:-1])
        self.events.append((start, thread, stack, kind | 1 << 16 | (4 | tail << 3) << 24, 0, 0))
        if end is not None:
            self.events.append((end, thread, stack, kind | 5 << 16 | bound << 28, 0, 0))

    def send(self, label, time, on, size, **more):
        return self.call(label, "send", time, time + 1, on, size, **more)

    def recv(self, label, time, on, size, **more):
        return self.call(label, "recv", time - 1, time, on, size, **more)

    def message(self, kind, exchange, *calls, start=0, size=None, flags="", protocol="made-up",
                operation="", status="", content=0):
        """A framed message in these sends or receives: from `start` in the first, and by default
        to the end of the last. Add those of one connection in the order of their bytes."""
        size = sum(call.result for call in calls) - start if size is None else size
        bits = sum(1 << MESSAGE_FLAGS.index(flag) for flag in flags.split())
        self.messages.append(((MESSAGE_KINDS.index(kind), bits, protocol, operation, status),
                              calls[0], calls[-1], start, size, exchange, content))

    def arrival(self, read, earliest, latest):
        """When the kernel last received data before a read."""
        self.call_records.append((32, read, zigzag(earliest), latest - earliest))

    def unrecorded_send(self, read, size):
        """Bytes that the kernel had sent before a read, for no recorded call."""
        self.call_records.append((33, read, size))

    def found(self, label, name, time, on, thread=0):
        """A call that an attach found blocked, and whose return was not seen."""
        kind = list(ROLES).index(name) | 1 << 16 | 2 << 24
        self.events.append((time, thread, self.new_stack((label,)), kind, on, 0))

    def connect(self, time, local, remote, kind="tcp", **more):
        end = self.descriptor(kind, local, remote, **more)
        self.call("", "connect", time, time + 1, end)
        return end

    def accept(self, time, local, remote, kind="tcp", **more):
        end = self.descriptor(kind, local, remote, **more)
        self.call("", "accept", time - 1, time, 0, output=end)
        return end

    def open(self, time, kind, *addresses, **more):
        self.call("", "open", time, time + 1, 0, output=(end := self.descriptor(kind, *addresses,
                                                                                **more)))
        return end

    def pipe(self, time):
        inode = next(inodes)
        ends = [self.descriptor("pipe", identity=inode) for _ in range(2)]
        self.call("", "pair", time, time + 1, ends[0], output=ends[1])
        return ends

    def events_record(self):
        """Each event changes every field of the shape that is predicted."""
        columns, threads, slots = [b""] * 8, {}, [[0, 0, 0]]
        for time, thread, stack, kind, on, value in sorted(self.events):
            last_ns, previous = threads.get(thread, (0, 0))
            successor, old_on, old_value = slots[slots[previous][0]]
            slots[previous][0] = len(slots)
            threads[thread] = self.ns(time), len(slots)
            slots.append([successor, on, value])
            delay = self.ns(time) - last_ns
            fields = (numbers(thread, 1), b"\x1f", b"", b"", numbers(stack, kind),
                      numbers(zigzag(on - old_on), zigzag(value - old_value)),
                      bytes([min(delay, 255)]), numbers(delay - 255) if delay >= 255 else b"")
            columns = [column + field for column, field in zip(columns, fields)]
        return record(17, *columns)

    def call_ids(self):
        """By a call's first event."""
        begins = [event for event in sorted(self.events) if event[3] >> 16 & 255 < 2]
        return {event: number for number, event in enumerate(begins)}

    def message_records(self):
        """Each message has a type and a record of its own. Other records of calls follow."""
        ids = self.call_ids()
        for number, (kind, first, last, start, size, exchange, content) in enumerate(self.messages):
            first, last = ids[first.first_event], ids[last.first_event]
            signed = exchange - 2**64 * (exchange >= 2**63)
            yield record(30, *kind)
            yield record(31, number, zigzag(first), zigzag(last - first), start, size,
                         zigzag(signed), content)
        for kind, read, *values in self.call_records:
            yield record(kind, ids[read.first_event], *values)

    def context_records(self):
        """Each call has a pointer set and a record of its own."""
        calls, ids = self.call_ids(), {}
        for number, event in enumerate(sorted(self.contexts)):
            coroutine, pointers = self.contexts[event]
            held = sorted({ids.setdefault(pointer, len(ids) + 1) for pointer in pointers})
            yield record(35, ids.get(coroutine, 0), *(b - a for a, b in zip([0, *held], held)))
            yield record(36, calls[event], zigzag(number))

    def save(self, path, is_finished=True, calls_end=None):
        parts = [record(1, self.host, f"boot of {self.host}", 10**9 * len(self.host),
                        EPOCH_NS + 1000 * self.skew, 7),
                 record(2, self.pid, 0, 0, "/made-up", 0)]
        parts += [record(4, 0, self.pid + thread, thread, 0, 0)
                  for thread in range(1 + max(event[1] for event in self.events))]
        parts += [record(8, name, 0, 0, 0, "") for name in ROLES]
        parts += [record(8, name, 0, 0, 0, "") for name, _ in self.frames]
        parts += [record(9, index + 1, role, 7, 0) for index, role in enumerate(ROLES.values())]
        for index, name in enumerate(self.watched, len(ROLES) + len(self.frames)):
            parts += [record(8, name, 0, 0, 0, ""), record(9, index + 1, ROLES["watched"], 0, 0)]
        for index, (_, outer) in enumerate(self.frames):
            parts += [record(10, 0, index, len(ROLES) + index),
                      record(12, index + 2 - outer, index)]
        parts += [*self.tables, self.events_record(), *self.message_records()]
        parts += self.context_records()
        end = [max(self.events)[0] + 1000] if calls_end is None else [calls_end + 10**6, calls_end]
        parts += [record(19, *map(self.ns, end))] * is_finished
        chunk = zstandard.ZstdCompressor(write_checksum=True).compress(b"".join(parts))
        path.write_bytes(b"\x89HEDDLE\n\x01\0\0\0" + len(chunk).to_bytes(4, "little") + chunk)
        return path


class Loaded:
    """What graphsh makes of some traces. `links` maps an effect's label to its cause's, with a
    question mark after an inferred one."""

    def __init__(self, folder, *traces):
        self.paths = [trace.save(folder / f"{i}.heddle") for i, trace in enumerate(traces)]
        result = harness.graphsh(*self.paths, "--json", "-e", "list G; why *")
        members, reasons = map(json.loads, result.stdout.splitlines())
        label = {row["id"]: members[row["caller"]]["name"]
                 for row in members if row["caller"] is not None}
        self.order = [name for name in label.values() if name]
        self.reasons = {label[row["effect"]]: row for row in reasons}
        self.links = {label[row["effect"]]: label[row["cause"]] + "?" * row["inferred"]
                      for row in reasons}
        self.warnings = result.stderr
