#include "collector/breakpoints/keeper/keeper.h"
#include "collector/cli/attach.h"
#include "collector/cli/info.h"
#include "collector/cli/record.h"
#include "collector/daemon/control.h"
#include "collector/os/say.h"
#include "collector/symbolize/symbolize.h"
#include "common/release.h"

#include <stdio.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *help;
} commands[] = {
    {"record", record_main, "run a program and write a trace of it"},
    {"attach", attach_main, "write a trace of a process that is already running"},
    {"daemon", daemon_main, "record whichever programs are started to join it"},
    {"ctl", ctl_main, "start, stop, mark or copy a daemon's recording"},
    {"info", info_main, "say what a trace holds"},
    {"symbolize", symbolize_main, "add names and source lines from debug files to a trace"},
};

static void print_help(void)
{
    puts("usage: heddle COMMAND [ARG...]\n");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        printf("  %-10s %s\n", commands[i].name, commands[i].help);
    puts("\n  -h, --help     print this\n      --version  print the version");
    puts("\nEach command takes --help. graphsh opens the traces.");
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
            return commands[i].run(argc - 1, argv + 1);
    say("no command is called '%s'; see heddle --help", argv[1]);
    return EXIT_OWN_FAILURE;
}
