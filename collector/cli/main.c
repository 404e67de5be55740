#include "collector/breakpoints/keeper/keeper.h"
#include "collector/cli/commands.h"
#include "collector/cli/options.h"
#include "collector/daemon/control.h"
#include "collector/hosts/commands.h"
#include "collector/os/say.h"
#include "collector/symbolize/symbolize.h"
#include "common/release.h"

#include <stdio.h>

#define TARGET_HELP \
    "A TARGET is any number of pids, ports, units and cgroups, with all their descendants."

static const struct {
    const char *name, *help;
    int (*run)(const RecordOptions *options);
    const char *usage, *summary;
    bool (*run_unparsed)(int argc, char **argv, GError **error); /* it has its own options */
    int (*run_for_status)(int argc, char **argv);                /* and its own exit statuses too */
} commands[] = {
    {"explain", "draw one of a server's requests, and say where its time went", explain_main,
     "explain [-o PAGE] [--slowest] [OPTION...] (TARGET | -- PROGRAM [ARG...])",
     .summary =
         "Records until it has enough requests, draws one, and says where its time went.\n"
         "It waits for a TARGET's requests for 30 s, unless --duration is given.\n" TARGET_HELP},
    {"record", "run a program and write a trace of it", record_main,
     "record [OPTION...] -- PROGRAM [ARG...]",
     .summary = "Runs a program, and records its stack at each boundary call."},
    {"attach", "write a trace of processes that are already running", attach_main,
     "attach [OPTION...] TARGET",
     .summary =
         "Records running processes' stacks at each boundary call, until Ctrl-C.\n" TARGET_HELP},
    {"replay", "run a program again, taking its locks in the recorded order", replay_main,
     "replay TRACE [OPTION...] -- PROGRAM [ARG...]",
     .summary =
         "Runs a program again, with its threads taking each lock in the trace's order.\n"
         "Where the run departs from the trace, it says how, and lets the program run free."},
    {"confirm", "try to trigger the deadlocks that a trace predicts", confirm_main,
     "confirm TRACE [OPTION...] -- PROGRAM [ARG...]",
     .summary = "Runs a program, and steers it into each lock-order cycle that the trace has.\n"
                "It exits with 1 if a deadlock happened, which it ends by killing the program."},
    {"scan", "find what a program can call, without running it", scan_main,
     "scan [-o FILE] [OPTION...] PROGRAM [PLUGIN...]",
     .summary = "Reads a program and its libraries, runs nothing, and writes their call graph for "
                "graphsh.\n"
                "A PLUGIN is a library that the program opens by itself."},
    {"daemon", "record each program that connects to the daemon's socket", daemon_main,
     "daemon --socket PATH --dir DIR [OPTION...]",
     .summary =
         "Records every process started with LD_PRELOAD=libheddle.so and HEDDLE_SOCKET=PATH."},
    {"ctl", "start, stop, mark or copy a daemon's recording", .run_unparsed = ctl_main},
    {"hosts", "list the free daemons on the local network", .run_unparsed = hosts_main},
    {"gather", "record several hosts together, and fetch their traces",
     .run_for_status = gather_main},
    {"relay", "connect a gather to this host's daemon; gather runs it through ssh",
     .run_unparsed = relay_main},
    {"info", "say what a trace holds", .run_unparsed = info_main},
    {"symbolize", "add names and source lines from debug files to a trace", symbolize_main,
     "symbolize FILE [OPTION...]",
     .summary = "Adds names, source lines and inlined calls from debug files to a trace."},
};

static void print_help(void)
{
    puts("usage: heddle COMMAND [ARG...]\n");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        printf("  %-10s %s\n", commands[i].name, commands[i].help);
    puts("\n  -h, --help     print this\n      --version  print the version");
    puts("\nEach command takes --help. graphsh opens the traces.");
}

static int run_command(size_t row, int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (commands[row].run)
        return options_run(argc, argv, commands[row].run, commands[row].usage,
                           commands[row].summary);
    if (commands[row].run_for_status)
        return commands[row].run_for_status(argc, argv);
    return commands[row].run_unparsed(argc, argv, &error) ? 0 : say_failure(error);
}

int main(int argc, char **argv)
{
    if (g_strcmp0(argv[0], KEEPER_NAME) == 0)
        return keeper_main();
    if (argc < 2 || g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, argv[1])) {
        print_help();
        return argc < 2 ? EXIT_OWN_FAILURE : 0;
    }
    if (g_str_equal(argv[1], "--version")) {
        puts("heddle " HEDDLE_VERSION);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_str_equal(argv[1], commands[i].name))
            return run_command(i, argc - 1, argv + 1);
    say("no command is called '%s'; see heddle --help", argv[1]);
    return EXIT_OWN_FAILURE;
}
