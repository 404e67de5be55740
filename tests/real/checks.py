"""What some rigs must show beside counts, words and latencies. Each yields its faults."""

import re

from real.scoring import is_doubted

WRITES = {"::send", "::sendto", "::sendmsg", "::write", "::writev"}


def each_is_right(requests, results, is_right, claim):
    """A request in doubt may be wrong."""
    wrong = [request["id"] for request, result in zip(requests, results, strict=True)
             if not is_doubted(request) and not is_right(request, result)]
    if wrong:
        yield f"for {len(wrong)} requests without a doubt, such as {wrong[0]}, not true: {claim}"


def count_writes(rows):
    """Among a followed request's invocations."""
    return sum(row["name"] in WRITES for row in rows)


def one_shape(operation):
    def check(report):
        shapes = {request["shape"] for call, request in report.pairs if call.operation == operation}
        if len(shapes) != 1:
            yield f"{operation} has {len(shapes)} shapes, not one"
    return check


def says_that_the_model_does_not_fit(report):
    for command in ("requests --shapes", f'explain "{report.folder / "explained.svg"}"'):
        result = report.graphsh("-e", command, status=None)
        if not re.search(r"(?i)\btry\b", result.stdout + result.stderr):
            yield f"`{command.split()[0]}` does not say what to try"
