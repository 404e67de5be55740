"""Holds a report against its truth, and against its rig's limits."""

from collections import Counter, defaultdict

from real.report import Report

PARENT_VERDICTS = ("right", "right, in doubt", "undecided", "wrong, in doubt", "wrong")
TOLERANCE_NS, TOLERANCE_SHARE = 1_000_000, 0.05


def latency_error_ns(call, request):
    """How far the request's latency lies outside what the client measured."""
    return max(call.least_ns - request["duration_ns"], request["duration_ns"] - call.most_ns, 0)


def is_beyond_margin(call, request, tolerance_ns=TOLERANCE_NS):
    """Whether its latency is wrong even with the margin that it states."""
    too_short_ns = call.least_ns - request["duration_ns"] - request["margin_ns"]
    return max(too_short_ns, request["duration_ns"] - call.most_ns) > max(
        tolerance_ns, TOLERANCE_SHARE * call.least_ns)


def shows_margin(request):
    return request["margin_ns"] > max(TOLERANCE_NS, TOLERANCE_SHARE * request["duration_ns"])


def is_doubted(request):
    return bool(request.get("doubts"))


class Score:
    """`errors` has, for each request that is wrong, what is wrong with it, by kind."""

    def __init__(self, rig, folder, tolerance_ns=TOLERANCE_NS):
        self.rig, self.report, self.tolerance_ns = rig, Report(folder), tolerance_ns
        self.errors = defaultdict(dict)
        self.parents = Counter()
        self.within_margin = set()  # the ids of those whose latency is short by no more than that
        self.timed = [(call, request) for call, request in self.report.pairs
                      if call.most_ns is not None]
        for request in self.report.unpaired:
            self.errors[request["id"]]["count"] = "its connection has too many or too few"
        self._judge_words()
        self._judge_latencies()
        self._judge_parents()
        self._judge_graphs()

    def _judge_words(self):
        attached = self.report.truth.attached
        for call, request in self.report.pairs:
            vaguer = self.rig.after_attach if attached else {}
            # The bytes of a read that was under way at the attach cannot be had.
            if attached and request["bytes_in"] == 0 and is_doubted(request):
                vaguer = {**vaguer, "operation": None}
                # If the connection then ends, one reply is too little to recognise a protocol by.
                if sum(other["client"] == request["client"] for _, other in self.report.pairs) == 1:
                    vaguer |= {"protocol": None, "status": None}
            for field in ("protocol", "operation", "status", "one_way"):
                true = getattr(call, field)
                if request.get(field) not in (true, vaguer.get(field, true)):
                    self.errors[request["id"]]["words"] = (
                        f"its {field} is {request.get(field)}, not {true}")

    def _judge_latencies(self):
        for call, request in self.timed:
            tolerance_ns = max(self.tolerance_ns, TOLERANCE_SHARE * call.least_ns)
            if latency_error_ns(call, request) > tolerance_ns:
                self.errors[request["id"]]["latency"] = (
                    f"it took {request['duration_ns']} ns, not {call.least_ns} to {call.most_ns}")
                if not is_beyond_margin(call, request, self.tolerance_ns):
                    self.within_margin.add(request["id"])

    def _forwarded(self):
        """Each backend request with the one that it was truly made for, where both were found."""
        fronts = {call.name: request for call, request in self.report.pairs if not call.forwarded}
        return [(request, fronts[call.name])
                for call, request in self.report.pairs if call.forwarded and call.name in fronts]

    def _judge_parents(self):
        for request, front in self._forwarded():
            doubt = ", in doubt" * is_doubted(request)
            if request["parent"] == front["id"]:
                self.parents["right" + doubt] += 1
                continue
            self.parents["undecided" if request["parent"] is None else "wrong" + doubt] += 1
            self.errors[request["id"]]["parent"] = (
                f"its parent is {request['parent']}, not {front['id']}")

    def _judge_graphs(self):
        """A proxy's request is followed into its own backend request, and into no other."""
        forwarded = self._forwarded()
        by_reply = {request["last_write"]: request["id"] for request, _ in forwarded}
        graphs = self.report.followed([front for _, front in forwarded])
        for (request, front), rows in zip(forwarded, graphs):
            reached = [by_reply[row["id"]] for row in rows if row["id"] in by_reply]
            if reached != [request["id"]]:
                self.errors[front["id"]]["follow"] = (
                    f"it is followed into {reached}, not into {request['id']} alone")

    def count(self, kind):
        return sum(kind in kinds for kinds in self.errors.values())

    @property
    def backend_calls(self):
        return sum(call.forwarded for call in self.report.truth.calls)

    @property
    def right(self):
        return [request for request in self.report.requests if request["id"] not in self.errors]

    @property
    def wrong_without_doubt(self):
        return [request for request in self.report.requests
                if request["id"] in self.errors and not is_doubted(request)]

    def _false_kinds(self, number):
        return self.errors[number].keys() - ({"latency"} if number in self.within_margin else set())

    def _describe(self, kind, numbers):
        if numbers:
            yield (f"{len(numbers)} requests have wrong {kind}; "
                   f"request {numbers[0]}: {self.errors[numbers[0]][kind]}")

    def faults(self):
        """A sentence for each limit that is missed."""
        return [*self.falsehoods(), *self.shortfalls()]

    def falsehoods(self):
        """What must not happen under any schedule."""
        report, rig = self.report, self.rig
        sent, found = len(report.truth.calls), len(report.requests)
        if rig.fits_the_model and (len(report.pairs) != sent or report.unpaired):
            yield (f"{found} requests were found for {sent} sent, {len(report.pairs)} of them on "
                   "connections with the right count")
        for kind in ("words", "latency"):
            yield from self._describe(
                kind, [number for number in self.errors if kind in self._false_kinds(number)])
        if wrong := [row for row in self.wrong_without_doubt if self._false_kinds(row["id"])]:
            yield (f"{len(wrong)} requests are wrong without a doubt; request {wrong[0]['id']}: "
                   + "; ".join(self.errors[wrong[0]["id"]].values()))
        for check in rig.checks:
            yield from check(report)

    def shortfalls(self):
        """What Heddle said that it could not tell. How much that is depends on the schedule."""
        rig = self.rig
        yield from self._describe("latency", sorted(self.within_margin))
        own = self.parents["right"] + self.parents["right, in doubt"]
        if own < rig.least_parents * self.backend_calls:
            yield f"{own} of {self.backend_calls} backend requests have their own parent"
        doubted = list(filter(is_doubted, self.right))
        if len(doubted) > rig.most_doubted * len(self.right):
            [(commonest, _)] = Counter(r["doubts"][0] for r in doubted).most_common(1)
            yield f"{len(doubted)} of {len(self.right)} right requests are in doubt: {commonest}"
