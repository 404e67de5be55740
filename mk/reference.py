"""Turns the output of `graphsh --json -e help`, on stdin, into doc/reference/commands.md."""

import itertools
import json
import sys

INTRODUCTION = """\
# graphsh commands

`make reference` writes this page. At the prompt, `help COMMAND` adds an example. D is the graph
that changes, and S is a source. [The language](language.md) explains patterns and graphs.
"""


def row(command):
    usage = command["usage"].replace("|", "\\|")
    text = "".join("\\" + sign if sign in "*<$|" else sign for sign in command["help"])
    also = f" Also spelt `{command['alias']}`." if command["alias"] else ""
    return f"| `{usage}` | {text}.{also} |"


def main():
    print(INTRODUCTION, end="")
    topics = itertools.groupby(json.load(sys.stdin), lambda command: command["topic"])
    for topic, commands in topics:
        print(f"\n## {topic}\n\n| Command | Effect |\n| --- | --- |")
        print(*map(row, commands), sep="\n")


if __name__ == "__main__":
    main()
