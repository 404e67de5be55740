"""Gives graphsh text on standard input, and reads what it makes of it."""

import json

import harness

FIXTURES = harness.ROOT / "tests/import/fixtures"


def run(content, *arguments, **options):
    data = content.encode() if isinstance(content, str) else content
    result = harness.graphsh("-", *arguments, input=data, **options)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def report(content, command, *arguments):
    return json.loads(run(content, "--json", "-e", command, *arguments).stdout)


def outline(content, *arguments):
    """The tree's full names, indented."""
    callees = {}
    for row in report(content, "list G", *arguments):
        callees.setdefault(row["caller"], []).append(row)

    def below(caller, indent):
        for row in callees.get(caller, []):
            yield indent + row["name"] + " [inlined]" * row["inlined"]
            yield from below(row["id"], indent + "  ")

    return list(below(None, ""))


def weights(content, *arguments):
    """By function, of the samples that it was innermost in."""
    rows = report(content, "top G --by samples --limit 0", *arguments)
    return {row["name"]: row["self"] for row in rows if row["self"]}


def thread_names(content, *arguments):
    return [row["name"] for row in report(content, "threads G", *arguments)]


def warnings(content, *arguments):
    return run(content, "-e", "stats", *arguments).stderr


def refusal(content, *arguments):
    return run(content, "-e", "stats", *arguments, status=2).stderr
