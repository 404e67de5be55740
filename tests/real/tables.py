"""Prints scores."""

from bench.measure import print_table
from real.scoring import (PARENT_VERDICTS, is_beyond_margin, is_doubted, latency_error_ns,
                          shows_margin)


def _requests_row(score):
    report = score.report
    worst_ns = max((latency_error_ns(*pair) for pair in score.timed), default=None)
    return (len(report.truth.calls), len(report.requests), len(report.pairs) - score.count("words"),
            f"{len(score.timed) - score.count('latency')}/{len(score.timed)}",
            "-" if worst_ns is None else worst_ns / 1e6,
            sum(shows_margin(request) for _, request in score.timed),
            sum(is_beyond_margin(*pair) for pair in score.timed),
            sum(map(is_doubted, score.right)), len(score.wrong_without_doubt))


def print_scores(scores):
    """`scores` is by label. Returns whether every limit was met."""
    print_table(("", "sent", "found", "right words", "right latency", "worst, ms",
                 "with margin", "beyond it", "right, in doubt", "wrong, no doubt"),
                *((label, *_requests_row(score)) for label, score in scores.items()))
    if proxies := {label: score for label, score in scores.items() if score.backend_calls}:
        print()
        print_table(("parents", "backend requests", *PARENT_VERDICTS),
                    *((label, score.backend_calls, *(score.parents[v] for v in PARENT_VERDICTS))
                      for label, score in proxies.items()))
    faults = [f"{label}: {fault}" for label, score in scores.items() for fault in score.faults()]
    print("", *faults, sep="\n")
    return not faults
