#include "common/fail.h"
#include "common/release.h"
#include "common/sizes.h"
#include "graphsh/import/address_rules.h"
#include "graphsh/import/load.h"
#include "graphsh/import/window_times.h"
#include "graphsh/shell/console.h"
#include "graphsh/shell/prompt.h"
#include "graphsh/shell/protected_files.h"
#include "graphsh/shell/script.h"
#include "graphsh/shell/text.h"

#include <getopt.h>
#include <locale.h>
#include <malloc.h>
#include <unistd.h>

enum { EXIT_CHECK_FAILED = 1, EXIT_ERROR = 2 };
enum {
    OPTION_JSON = 256,
    OPTION_CSV,
    OPTION_FORMAT,
    OPTION_EVENT,
    OPTION_FROM,
    OPTION_TO,
    OPTION_THREAD,
    OPTION_MEMORY,
    OPTION_ADDRESS_MAP,
    OPTION_VERSION
};

static const char usage[] =
    "usage: graphsh [FILE...] [-e COMMANDS] [-f SCRIPT] [--json | --csv] [OPTION...]\n"
    "\n"
    "Rebuilds the call tree of Heddle traces and other tools' stacks, and untangles it.\n"
    "A FILE of - is standard input, and a folder stands for its .heddle files.\n"
    "One FILE may be from heddle scan.\n"
    "\n"
    "  -e COMMANDS    run commands, separated by ;\n"
    "  -f SCRIPT      run a script\n"
    "  --json         print each report as one line of JSON\n"
    "  --csv          print each report as CSV\n"
    "  --from TIME    load traces only from this time: 90, 250ms or 1.5m after recording began,\n"
    "                 -30s before its end, or 14:03:07 by the clock\n"
    "  --to TIME      and up to this time\n"
    "  --thread TID   load only this thread's calls; repeatable\n"
    "  --memory SIZE  what a search for the slowest requests may use (2G)\n"
    "  --address-map FROM=TO  what clients know as FROM is TO at the server, each ADDRESS[:PORT];\n"
    "                 or give a file of such rules, or of conntrack's lines; repeatable\n"
    "  --format NAME  read the files in this format, whatever they look like:\n"
    "                 gdb, lldb, eu-stack, coredumpctl, sanitizer, perf, bpftrace, strace,\n"
    "                 jstack, jcmd-json, go, folded or pprof\n"
    "  --event NAME   use this perf event, pprof sample type or bpftrace map\n"
    "  -h, --help     print this\n"
    "  --version      print the version\n"
    "\n"
    "-e and -f may be repeated, and run in order. Without them, commands come from the prompt or\n"
    "standard input. `graphsh -e help` lists the commands.\n"
    "The exit status is 1 if a check failed, and 2 after an error.\n";

typedef struct {
    bool is_script;
    const char *text;
} Action;

typedef struct {
    GPtrArray *files;
    LoadOptions load;
    AddressMap *address_map; /* which `load` has once it is given a rule */
    const char *from, *to;   /* or NULL */
    TraceWindow window;
    uint64_t search_bytes;
    LongInput long_input;
    InputFiles *long_files; /* which hold that, or NULL */
    GArray *actions;
    const char *answer; /* to --help or --version, after which nothing is run */
} CommandLine;

static bool set_memory(CommandLine *given, const char *text, GError **error)
{
    return (size_parse(text, &given->search_bytes) && given->search_bytes >= 1 << 20) ||
           fail(error, "--memory needs a size of at least 1M, such as 4G, not '%s'", text);
}

static bool add_thread(CommandLine *given, const char *text, GError **error)
{
    TraceWindow *window = &given->window;
    guint64 tid = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &tid, NULL))
        return fail(error, "--thread needs a tid, not '%s'", text);
    if (window->tids[MAX_WINDOW_THREADS - 1])
        return fail(error, "--thread can be given at most %d times", MAX_WINDOW_THREADS);
    uint32_t *unused = window->tids;
    while (*unused)
        unused++;
    *unused = (uint32_t)tid;
    return true;
}

static bool add_address_rules(CommandLine *given, const char *value, GError **error)
{
    given->load.address_map = given->address_map;
    protected_files_add(value);
    return address_rules_add(given->address_map, value, error);
}

static bool parse_command_line(int count, char **words, CommandLine *given, GError **error)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, OPTION_JSON},
        {"csv", no_argument, NULL, OPTION_CSV},
        {"format", required_argument, NULL, OPTION_FORMAT},
        {"event", required_argument, NULL, OPTION_EVENT},
        {"from", required_argument, NULL, OPTION_FROM},
        {"to", required_argument, NULL, OPTION_TO},
        {"thread", required_argument, NULL, OPTION_THREAD},
        {"memory", required_argument, NULL, OPTION_MEMORY},
        {"address-map", required_argument, NULL, OPTION_ADDRESS_MAP},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, OPTION_VERSION},
        {0},
    };
    for (;;) {
        const char *word = words[optind];
        int option = getopt_long(count, words, "-:e:f:h", options, NULL);
        if (option == -1)
            break;
        if (option == OPTION_THREAD || option == OPTION_MEMORY || option == OPTION_ADDRESS_MAP) {
            if (!(option == OPTION_THREAD   ? add_thread
                  : option == OPTION_MEMORY ? set_memory
                                            : add_address_rules)(given, optarg, error))
                return false;
            continue;
        }
        if (option == 1)
            g_ptr_array_add(given->files, optarg);
        else if (option == 'e' || option == 'f')
            g_array_append_vals(given->actions, &(Action){option == 'f', optarg}, 1);
        else if (option == OPTION_JSON || option == OPTION_CSV)
            text_set_format(option == OPTION_JSON ? FORMAT_JSON : FORMAT_CSV);
        else if (option == OPTION_FORMAT)
            given->load.format = optarg;
        else if (option == OPTION_EVENT)
            given->load.event = optarg;
        else if (option == OPTION_FROM || option == OPTION_TO)
            *(option == OPTION_FROM ? &given->from : &given->to) = optarg;
        else if (option == 'h')
            given->answer = usage;
        else if (option == OPTION_VERSION)
            given->answer = "graphsh " HEDDLE_VERSION "\n";
        else if (option == ':')
            return fail(error, "%s needs a value; see graphsh --help", word);
        else
            return fail(error, "unknown option %s; see graphsh --help", word);
    }
    for (int i = optind; i < count; i++)
        g_ptr_array_add(given->files, words[i]);
    g_ptr_array_add(given->files, NULL);
    return true;
}

static bool run_actions(Shell *shell, const GArray *actions, GError **error)
{
    for (guint i = 0; i < actions->len; i++)
        if (g_array_index(actions, Action, i).is_script)
            protected_files_add(g_array_index(actions, Action, i).text);
    for (guint i = 0; i < actions->len && !shell_has_quit(shell); i++) {
        const Action *action = &g_array_index(actions, Action, i);
        if (action->is_script ? !script_run_as_transaction(shell, action->text, error)
                              : !script_run_text(shell, action->text, error))
            return false;
    }
    return true;
}

static bool choose_window(CommandLine *given, const InputFiles *files, GError **error)
{
    if (!given->from && !given->to && !given->window.tids[0])
        return true;
    const char *other = input_files_first_other(files);
    if (other || trace_set_count(input_files_traces(files)) == 0)
        return fail(error, "--from, --to and --thread are for Heddle's traces, and %s is not one",
                    other ?: "what was given");
    return window_times_parse(input_files_traces(files), given->from, given->to, &given->window,
                              error);
}

static bool only_searches(const GArray *actions)
{
    InputNeed need = NEEDS_NO_INPUT;
    FOR_EACH(const Action, action, actions) {
        const InputNeed own = action->is_script ? NEEDS_TREE : script_find_need(action->text);
        need = MAX(need, own);
    }
    return need == NEEDS_SEARCH;
}

/* What is too long to load stays open, and the tree is then empty. */
static CallTree *read_files(CommandLine *given, GPtrArray *warnings, GError **error)
{
    g_autoptr(InputFiles) files =
        input_files_open((const char *const *)given->files->pdata, given->load.address_map, error);
    if (!files || !choose_window(given, files, error))
        return NULL;
    if (!input_files_first_other(files) &&
        !long_input_judge(&given->long_input, input_files_traces(files), given->window,
                          given->search_bytes, only_searches(given->actions), error))
        return NULL;
    if (!given->long_input.traces)
        return input_files_load(files, &given->load, given->window, warnings, error);
    given->long_files = g_steal_pointer(&files);
    return load_files((const char *const[]){NULL}, &given->load, warnings, error);
}

static CallTree *load(CommandLine *given, GError **error)
{
    const char *const *paths = (const char *const *)given->files->pdata;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    console_begin("loading");
    if (g_strv_contains(paths, STANDARD_INPUT_PATH) && isatty(STDIN_FILENO)) {
        text_note("Paste the stacks, then press Ctrl-D.");
        console_make_way();
    }
    g_autoptr(CallTree) tree = read_files(given, warnings, error);
    console_end_work();
    console_end();
    for (guint i = 0; paths[i]; i++)
        protected_files_add(g_str_equal(paths[i], STANDARD_INPUT_PATH) ? "/dev/stdin" : paths[i]);
    for (guint i = 0; i < warnings->len; i++)
        text_note("graphsh: warning: %s", (const char *)warnings->pdata[i]);
    if (tree && given->actions->len == 0 && g_strv_contains(paths, STANDARD_INPUT_PATH) &&
        !freopen("/dev/tty", "r", stdin)) {
        fail(error, "standard input held the stacks, and there is no terminal; "
                    "give the commands with -e or -f");
        return NULL;
    }
    return g_steal_pointer(&tree);
}

static void greet(const TreeSummary *summary, bool has_files)
{
    if (has_files)
        text_note("G has %u invocation%s on %u thread%s. Type help for the commands.",
                  summary->invocations, plural(summary->invocations), summary->threads,
                  plural(summary->threads));
    else
        text_note("G is empty, as no file was given: run graphsh FILE to load one.");
}

static bool run_commands(Shell *shell, const CommandLine *given, GError **error)
{
    if (given->actions->len > 0)
        return run_actions(shell, given->actions, error);
    if (!isatty(STDIN_FILENO))
        return script_run_stdin(shell, error);
    g_autoptr(GError) advice = NULL;
    if (given->long_input.traces && !long_input_refuse(&given->long_input, &advice))
        text_note("%s", advice->message);
    else if (tree_scan(shell_tree(shell)) && tree_summary(shell_tree(shell))->threads == 0)
        text_note("A scan is loaded, and G is empty. Try reach main, topology or help.");
    else
        greet(tree_summary(shell_tree(shell)), given->files->pdata[0] != NULL);
    prompt_run(shell);
    return true;
}

static bool run(int count, char **words, CheckCounts *checks, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    g_autoptr(GArray) actions = ARRAY_OF(Action);
    g_autoptr(AddressMap) address_map = address_map_new();
    CommandLine given = {.files = files,
                         .address_map = address_map,
                         .actions = actions,
                         .window = WHOLE_TRACE,
                         .search_bytes = DEFAULT_SEARCH_BYTES};
    if (!parse_command_line(count, words, &given, error))
        return false;
    if (given.answer) {
        text_print(given.answer);
        return true;
    }

    g_autoptr(CallTree) tree = load(&given, error);
    G_GNUC_UNUSED g_autoptr(InputFiles) long_files = given.long_files;
    if (!tree)
        return false;

    g_autoptr(Shell) shell = shell_new(tree);
    *shell_load_options(shell) = given.load;
    *shell_long_input(shell) = given.long_input;
    const bool succeeded = run_commands(shell, &given, error);
    *checks = shell_checks(shell);
    return succeeded;
}

int main(int count, char **words)
{
    /* For readline alone: numbers and messages do not change with the locale. */
    (void)setlocale(LC_CTYPE, "");
    /* By default malloc raises its mmap threshold, and then copies large arrays as they grow. */
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    g_autoptr(GError) error = NULL;
    CheckCounts checks = {0};
    if (!run(count, words, &checks, &error)) {
        text_note_error(error);
        return EXIT_ERROR;
    }
    if (checks.failed == 0)
        return 0;
    text_note("graphsh: %u of %u check%s failed", checks.failed, checks.made, plural(checks.made));
    return EXIT_CHECK_FAILED;
}
