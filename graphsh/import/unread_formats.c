#include "graphsh/import/unread_formats.h"

#include "graphsh/import/regex.h"

#define NOT_READ ", which graphsh does not read"

/* The first that matches counts. */
static struct {
    Regex line;
    const char *description;
} formats[] = {
    {{.source = "File \".*\", line \\d+|Thread \\w+ \\((?:active|idle)[^)]*\\)"},
     "a Python stack" NOT_READ "; it reads `py-spy record --format raw`"},
    {{.source = "at [\\w.$/@<>-]+\\((?:\\S+\\.(?:java|kt|scala):\\d+|Native Method)\\)"},
     "a Java frame outside any thread dump; graphsh reads thread dumps, but not exceptions"},
    {{.source = "[1-4]XM(?:THREADINFO|STACKTRACE)"},
     "an OpenJ9 javacore" NOT_READ "; it reads `jcmd PID Thread.print`"},
    {{.source = "(?:Native|Java) frames: \\(J=compiled"}, "a JVM's crash log" NOT_READ},
    {{.source = "at .*\\.[cm]?[jt]s:\\d+:\\d+\\)?$"}, "a JavaScript stack" NOT_READ},
    {{.source = "at .*\\) in .*:line \\d+$"}, "a .NET stack" NOT_READ},
    {{.source = "(?:from )?\\S+\\.rb:\\d+:in "}, "a Ruby backtrace" NOT_READ},
    {{.source = "stack backtrace:$"}, "a Rust backtrace" NOT_READ},
    {{.source = "heap profile: \\d+: |--- (?:mutex|contention):$|threadcreate profile: "},
     "a pprof profile in text; graphsh reads the binary form, from debug=0 or `pprof -proto`"},
    {{.source = "Call [Tt]race:$|\\[<\\w+>\\] \\S+\\+0x"}, "a kernel stack" NOT_READ},
    {{.source = "==\\d+== +(?:at|by) 0x"}, "a Valgrind report" NOT_READ},
    {{.source = "#\\d\\d pc [0-9a-f]{8}"}, "an Android tombstone" NOT_READ},
    {{.source = "\\S+:\\d+:\\d+: runtime error: "},
     "a sanitizer's report without a stack; set UBSAN_OPTIONS=print_stacktrace=1"},
    {{.source = "Message: Process \\d+ \\(.*\\) of user "},
     "a report of systemd-coredump without a stack; run `eu-stack -m --core FILE` on the core"},
    {{.source = "Attach(?:ing|ed) \\d+ probes?|\\{\"type\": \"attached_probes\""},
     "bpftrace's output; graphsh reads its maps of stacks in text, as from `@[ustack] = count()`"},
    {{.source = "[\\w.-]+`\\S+\\+0x[0-9a-f]+$"},
     "a DTrace stack" NOT_READ "; fold it with FlameGraph's stackcollapse.pl"},
    {{.source = "\\S+\\(\\S*\\+0x[0-9a-f]+\\) ?\\[0x[0-9a-f]+\\]$"},
     "a stack from backtrace_symbols()" NOT_READ},
    {{.source = "# (?:Overhead|Children) "},
     "the output of `perf report`; give graphsh that of `perf script`"},
    {{.source = "(?:Thread \\d+ .*hit )?Breakpoint \\d+, "},
     "a gdb log without a backtrace; run bt at each stop"},
    {{.source = "(?:frame )?#0:? +\\S"}, "a frame in a format that graphsh does not read"},
};

const char *unread_format_of(const char *line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (regex_match(&formats[i].line, line, NULL))
            return formats[i].description;
    return NULL;
}
