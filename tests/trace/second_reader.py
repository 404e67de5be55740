"""A reader that follows doc/trace-format.md and shares nothing with Heddle's own."""

import collections
import functools
import itertools
from types import SimpleNamespace

import zstandard

MAGIC = b"\x89HEDDLE\n"
HEADER = MAGIC + b"\x02\x00\x00\x00"
LASTING, TIMED, SECTION, CARRIED = 0, 3, 5, 6
FUNCTION, SAMPLE = 39, 40
BY_FUNC, BY_TABLE = 5, 6
# n: number, s: string, o: optional id
LINKER = 8
BY_ADDRESS = 1
LAYOUTS = {
    1: ("host", "ssnnn"), 2: ("process", "nnosn"), 3: ("process end", "nn"),
    4: ("thread", "nnnnn"), 5: ("thread state", "nnsnn"), 6: ("module", "sss"),
    7: ("mapping", "nnnnnn"), 8: ("function", "snons"), 9: ("boundary", "onnn"),
    10: ("site", "onn"), 12: ("stack", "nn"), 13: ("descriptor", "nnnnnnss"),
    14: ("address", "ns"), 15: ("gap", "nnnn"), 16: ("note", "nns"), 18: ("stop", "s"),
    19: ("end", "n"), 20: ("unmapping", "nnn"), 21: ("variable", "nns"),
    22: ("pointer", "nnnsnn"), 24: ("sampling", "nnnnnnn"), 26: ("sample", "nnn"),
    27: ("stall", "nnn"), 28: ("routine", "nn"), 29: ("memory", "nnnnnnnnns"),
    30: ("message type", "nnsss"), 33: ("unrecorded send", "nn"),
}


class Fields:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def byte(self):
        self.at += 1
        return self.data[self.at - 1]

    def number(self):
        value = 0
        for shift in itertools.count(0, 7):
            byte = self.byte()
            value |= (byte & 127) << shift
            if byte < 128:
                return value

    def difference(self):
        number = self.number()
        return (number >> 1) ^ -(number & 1)

    def span(self):
        length = self.number()
        self.at += length
        return self.data[self.at - length:self.at]

    def field(self, letter):
        if letter == "s":
            return self.span().decode(errors="replace")
        number = self.number()
        return number if letter == "n" else number - 1 if number else None

    def read(self, layout):
        return [self.field(letter) for letter in layout]


def kinds_and_chunks(data):
    assert data.startswith(MAGIC)
    at = len(HEADER)
    while at + 4 <= len(data):
        end = at + 4 + int.from_bytes(data[at:at + 3], "little")
        if end > len(data):
            return
        yield data[at + 3], zstandard.decompress(data[at + 4:end])
        at = end


def chunks(data):
    """Those that a reader needs if it begins at the first section."""
    return (chunk for kind, chunk in kinds_and_chunks(data) if kind != CARRIED)


def records(chunk):
    content = Fields(chunk)
    while content:
        yield content.number(), content.span()


def signed(number):
    return number - (number >> 63 << 64)


class Reader:
    def __init__(self, data):
        self.tables = collections.defaultdict(list)
        self.site_names = {}
        self.calls = []
        self.contexts = {}
        self.first_samples = set()
        self.codes_seen = collections.Counter()
        self.threads = collections.defaultdict(lambda: SimpleNamespace(
            time=0, previous=0, open=[], probed=[], whole=collections.deque(maxlen=16)))
        self.begin_section()
        for kind, payload in itertools.chain.from_iterable(map(records, chunks(data))):
            fields = Fields(payload)
            if kind in LAYOUTS:
                name, layout = LAYOUTS[kind]
                self.tables[name].append(fields.read(layout))
            elif kind == 11:
                site, callee, count = fields.read("non")
                frames = [fields.read("nnnsn") for _ in range(count)]
                outermost_flags = frames[0][1] if frames else 0
                self.site_names[site] = callee, [frame[0] for frame in frames], outermost_flags
            elif kind == 23:
                boundary, function = fields.read("nn")
                self.tables["boundary"][boundary] = (function,
                                                     *self.tables["boundary"][boundary][1:])
            elif kind == 25:
                former, *life = fields.read("oonnosnn")
                lives = self.tables["life"]
                at = len(lives) if former is None else former
                lives[at:at + 1] = [life]
            elif kind == 60:
                self.begin_section()
            elif kind == 17:
                self.read_events(*(Fields(fields.span()) for _ in range(8)))
            elif kind == 31:
                self.read_messages(fields)
            elif kind == 32:
                call, earliest_us, width_us = fields.number(), fields.difference(), fields.number()
                self.tables["arrival"].append((call, earliest_us, earliest_us + width_us))
            elif kind == 35:
                coroutine, steps = fields.number(), []
                while fields:
                    steps.append(fields.number())
                self.tables["pointer set"].append((coroutine, set(itertools.accumulate(steps))))
            elif kind == 36:
                self.read_contexts(fields)
        for number, call in enumerate(self.calls):
            call.coroutine, call.pointers = self.contexts.get(number, (0, set()))
        self.calls_by_number = list(self.calls)
        self.calls.sort(key=lambda call: call.start_ns)

    def begin_section(self):
        self.shapes = [(0, 0xff0000, 0, 0)] * 65536
        self.successors = [0] * 65536
        self.newest = 0
        self.first_samples.add(len(self.tables["sample"]))
        self.first_set = len(self.tables["pointer set"])
        for thread in self.threads.values():
            thread.time = thread.previous = 0

    def read_messages(self, fields):
        first = exchange = 0
        while fields:
            kind, flags, protocol, operation, status = self.tables["message type"][fields.number()]
            first += fields.difference()
            last, start, size = first + fields.difference(), fields.number(), fields.number()
            exchange = (exchange + fields.difference()) % 2**64
            self.tables["message"].append(SimpleNamespace(
                kind=kind, flags=flags, protocol=protocol, operation=operation, status=status,
                first_call=first, last_call=last, start=start, bytes=size, exchange=exchange,
                content=fields.number()))

    def read_contexts(self, fields):
        call, pointer_set = 0, self.first_set
        while fields:
            call += fields.number()
            pointer_set += fields.difference()
            self.contexts[call] = self.tables["pointer set"][pointer_set]

    def read_events(self, runs, codes, low, high, places, values, delays, long_delays):
        while runs:
            thread_id, count = runs.read("nn")
            thread = self.threads[thread_id]
            if count == 0:
                thread.open.clear()
                thread.whole.clear()
            for _ in range(count):
                slot, code = self.successors[thread.previous], codes.byte()
                self.codes_seen[min(code, 16)] += 1
                if code == 1:
                    slot = low.byte() + 256 * high.byte()
                elif code:
                    slot = self.new_shape(slot, code, places, values)
                self.successors[thread.previous] = slot
                thread.previous = slot
                delay = delays.byte()
                thread.time += delay + (long_delays.number() if delay == 255 else 0)
                self.apply(thread_id, *self.shapes[slot])

    def new_shape(self, base, code, places, values):
        stack, kind, thing, value = self.shapes[base]
        self.newest = (self.newest + 1) % 65536
        self.successors[self.newest] = self.successors[base]
        self.shapes[self.newest] = (
            places.number() if code & 1 else stack,
            places.number() if code & 2 else kind,
            (thing + values.difference()) % 2**64 if code & 4 else thing,
            (value + values.difference()) % 2**64 if code & 8 else value)
        return self.newest

    def result(self, call, value):
        return None if self.tables["boundary"][call.boundary][1] == FUNCTION else signed(value)

    def apply(self, thread_id, stack, kind, thing, value):
        thread = self.threads[thread_id]
        boundary, phase = kind & 0xffff, kind >> 16 & 255
        if phase < 2:
            call = SimpleNamespace(
                thread=thread_id, boundary=boundary, stack=stack, start_ns=thread.time,
                object=signed(thing), argument=0, output=0, messages=0, end_ns=None, result=None,
                waited=phase == 1 and bool(kind >> 24 & 1), probed=False)
            self.calls.append(call)
            if phase == 0:
                call.end_ns, call.result = thread.time, self.result(call, value)
                thread.whole.append(call)
            else:
                call.argument = signed(value)
                role = self.tables["boundary"][boundary][1]
                call.probed = bool(kind >> 24 & 4) and role != SAMPLE
                if call.probed:
                    thread.probed.append(call)
                elif role not in (FUNCTION, SAMPLE):
                    thread.open.append(call)
        elif phase == 2:
            for depth in reversed(range(len(thread.open))[-64:]):
                call = thread.open[depth]
                if call.boundary == boundary:
                    call.end_ns, call.result = thread.time, self.result(call, value)
                    call.output, call.messages = signed(thing), stack if stack > 1 else 0
                    del thread.open[depth:]
                    break
        elif phase == 3:
            for call in reversed(thread.whole):
                if call.boundary == boundary:
                    call.result = self.result(call, value)
                    break
        elif phase == 5:
            while thread.probed and thread.probed[-1].end_ns is not None:
                thread.probed.pop()
            named = self.calls[-thing:][:1] if 0 < thing <= len(self.calls) else []
            for call in named if thing else thread.probed[-1:]:
                if call.probed and call.end_ns is None and call.start_ns <= thread.time:
                    call.end_ns = thread.time
                    call.result = None if kind >> 24 & 16 else self.result(call, value)

    def name(self, function):
        name, source, *place, _ = self.tables["function"][function]
        return self.inferred_names.get(tuple(place), name) if source == BY_ADDRESS else name

    @functools.cached_property
    def inferred_names(self):
        return {(module, address): name for name, source, module, address, _
                in self.tables["function"] if source in (BY_FUNC, BY_TABLE)}

    def samples(self):
        """(pid, tid, time, names) of each."""
        time = 0
        for index, (life, delay, stack) in enumerate(self.tables["sample"]):
            image, tid, *_ = self.tables["life"][life]
            time = delay if index in self.first_samples else time + delay
            yield self.tables["life"][image][1], tid, time, self.names(stack, None)

    def stack_names(self, call):
        return self.names(call.stack, self.tables["boundary"][call.boundary][0])

    def without_stub(self, stack):
        """A sample's stack, and the function that it ends in if that is at none of its sites."""
        distance, site = self.tables["stack"][stack - 2]
        _, frames, flags = self.site_names.get(site, (None, [], 0))
        outer, functions = stack - distance, self.tables["function"]
        if outer < 2 or not flags & LINKER or functions[frames[0]][1] != BY_ADDRESS:
            return stack, None
        callee = self.site_names.get(self.tables["stack"][outer - 2][1], (None,))[0]
        jumped = callee is not None and functions[callee][2] == self.tables["site"][site][0]
        return outer, callee if jumped else None

    def names(self, stack, inner):
        """Built from the inside out, where the C reader goes from the outside in."""
        functions = self.tables["function"]
        if inner is None and stack > 1:
            stack, inner = self.without_stub(stack)
        names = [] if inner is None else [self.name(inner)]
        inner_flags = 0
        while stack > 1:
            distance, site = self.tables["stack"][stack - 2]
            callee, frames, flags = self.site_names.get(site, (None, [], 0))
            frames = frames or [self.tables["site"][site][2]]
            here = [self.name(function) for function in frames]
            if inner is not None:
                same = (functions[inner][0], *functions[inner][2:4])
                is_boundary = any(
                    (functions[function][0], *functions[function][2:4]) == same
                    for function, role, _, _ in self.tables["boundary"]
                    if role not in (FUNCTION, SAMPLE))
                while is_boundary and len(here) > 1 and here[-1] == names[0]:
                    here.pop()
                if len(here) == len(frames) and callee is not None and not inner_flags & LINKER:
                    same_code = same[2] != 0 and tuple(functions[callee][2:4]) == same[1:]
                    here += [self.name(callee)] * (self.name(callee) != names[0] and not same_code)
            names, inner, inner_flags, stack = here + names, frames[0], flags, stack - distance
        return ["::[cut]", *names] if stack == 1 or not names else names
