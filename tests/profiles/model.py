"""Compaction, naively, from its definition; and inputs whose paths are known."""

import fnmatch

# Each function with the scopes that it lies in.
FUNCTIONS = {
    "app.main": ["app"],
    "app.Job.run": ["app", "app.Job"],
    "app.Job.run.func1": ["app", "app.Job", "app.Job.run"],
    "net.Sock.read": ["net", "net.Sock"],
    "net.Sock.write": ["net", "net.Sock"],
    "net.Buf.fill": ["net", "net.Buf"],
    "net.tls.Hello.send": ["net", "net.tls", "net.tls.Hello"],
    "db::Table::get": ["db", "db::Table"],
    "db::open": ["db"],
    "::idle": [],
}
SMALL = [("app.main net.Sock.read net.Buf.fill".split(), 60),
         ("app.main net.Sock.write".split(), 10),
         ("app.main db::Table::get net.Sock.read".split(), 30)]


def write_folded(path, stacks):
    """`stacks` are (functions from the outermost, weight)."""
    path.write_text("".join(f"{';'.join(frames)} {weight}\n" for frames, weight in stacks))
    return path


def random_stacks(chance, count, names=tuple(FUNCTIONS)):
    stacks = []
    for _ in range(count):
        stem = chance.choice(stacks)[0] if stacks and chance.random() < 0.85 else []
        frames = stem[:chance.randint(0, len(stem))] + chance.choices(names, k=chance.randint(1, 4))
        stacks.append((frames, chance.randint(1, 1000)))
    return stacks


class Model:
    def __init__(self, rows, weigh, levels):
        """`rows` are those of `list`, `weigh` gives one's self weight, and `levels` go by id."""
        self.rows, self.weigh, self.levels = {row["id"]: row for row in rows}, weigh, levels

    def chain(self, id):
        return [*self.chain(self.rows[id]["caller"]), id] if id is not None else []

    def path(self, id):
        row = self.rows[id]
        return (*filter(None, [row["module"]]), *FUNCTIONS[row["name"]], row["name"])

    def place(self, id):
        return tuple(self.path(each) for each in self.chain(id))

    def boxes(self):
        """From each box, as the prefixes that lead to it, to its invocations."""
        deepest, boxes = {}, {}
        for id in self.rows:
            deepest[self.place(id)] = max(deepest.get(self.place(id), 0), self.levels[id])
        for id in self.rows:
            shown = [self.path(each)[:deepest[self.place(each)]] for each in self.chain(id)]
            key = tuple(this for last, this in zip([None, *shown], shown) if this != last)
            boxes.setdefault(key, []).append(id)
        return boxes

    def listing(self):
        boxes = self.boxes()
        return sorted((min(ids), key[-1][-1],
                       sum(self.weigh(id) for other in boxes if other[:len(key)] == key
                           for id in boxes[other]),
                       min(boxes[key[:-1]]) if key[:-1] else None) for key, ids in boxes.items())

    def move(self, command, pattern, whole=False):
        boxes, targets = self.boxes(), {}
        for key, ids in boxes.items():
            label = f"{key[-1][-1]}'t{self.rows[min(ids)]['thread']}-{min(ids)}"
            if not fnmatch.fnmatchcase(label, pattern if "'" in pattern else pattern + "'*"):
                continue
            level = len(key[-1]) + (1 if command == "expand" else -1)
            if level == 0 or level > max(len(self.path(id)) for id in ids):
                continue
            for other in self.region(boxes, key, key[-1][:-1]) if whole else [key]:
                targets[other] = min(level, targets.get(other, level))
        for key, level in targets.items():
            self.levels.update(dict.fromkeys(boxes[key], level))

    @staticmethod
    def region(boxes, start, outer):
        found = [start]
        for key in found:
            found += [other for other in boxes
                      if other not in found and other[-1][:len(outer)] == outer
                      and (other[:-1] in (key, key[:-1]) or other == key[:-1])]
        return found


def listing(boxes):
    return [(box["id"], box["name"], box["total"], box["caller"]) for box in boxes]
