"""Turns the output of `graphsh --json -e help`, on stdin, into doc/commands.md."""

import itertools
import json
import sys

INTRODUCTION = """\
# graphsh commands

`make reference` writes this page from graphsh's table of commands, which `help` shows too.
[The language](language.md) explains patterns and graphs, and [The shell](shell.md) output and
the prompt. D is the graph that changes. Each example works as the first line of a session on the
trace of a threaded server; `local` needs a script.
"""


def main():
    print(INTRODUCTION, end="")
    for topic, commands in itertools.groupby(json.load(sys.stdin), lambda row: row["topic"]):
        print(f"\n## {topic}")
        for command in commands:
            also = f" Also spelt `{command['alias']}`." if command["alias"] else ""
            text = "".join("\\" + sign if sign in "*<$" else sign for sign in command["help"])
            print(f"\n### {command['name']}\n\n`{command['usage']}`\n\n{text}.{also}\n")
            print(f"    {command['example']}")


if __name__ == "__main__":
    main()
