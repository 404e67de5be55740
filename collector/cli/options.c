#include "collector/cli/options.h"

#include "collector/capture/boundaries.h"
#include "collector/hosts/protocol.h"
#include "collector/os/say.h"
#include "collector/os/seconds.h"
#include "collector/probes/lock_files.h"
#include "common/arrays.h"
#include "common/fail.h"
#include "common/sizes.h"

#include <getopt.h>
#include <pwd.h>
#include <stdio.h>

enum { MAX_SAMPLE_HZ = 20000 };

static bool take_output(RecordOptions *options, const char *value, G_GNUC_UNUSED GError **error)
{
    options->output = value;
    options->has_output = true;
    return true;
}

static bool take_groups(RecordOptions *options, const char *value, GError **error)
{
    options->groups = 0;
    return g_ascii_strcasecmp(value, "none") == 0 ||
           boundaries_parse_groups(value, &options->groups, error);
}

static bool append(GStrv *list, const char *value)
{
    const guint count = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = g_strdup(value);
    (*list)[count + 1] = NULL;
    return true;
}

static bool take_at(RecordOptions *options, const char *value, G_GNUC_UNUSED GError **error)
{
    return append(&options->at, value);
}

static bool take_at_type(RecordOptions *options, const char *value, G_GNUC_UNUSED GError **error)
{
    return append(&options->at_types, value);
}

static bool take_lock_at(RecordOptions *options, const char *value, GError **error)
{
    return lock_functions_add_pair(options->lock_functions, value, error);
}

static bool take_lock_file(RecordOptions *options, const char *value, GError **error)
{
    return lock_functions_add_file(options->lock_functions, value, error);
}

static bool take_pid(RecordOptions *options, const char *value, GError **error)
{
    guint64 pid = 0;
    if (!g_ascii_string_to_unsigned(value, 10, 1, G_MAXINT, &pid, NULL))
        return fail(error, "'%s' is not a process id", value);
    g_array_append_vals(options->target.pids, &(pid_t){(pid_t)pid}, 1);
    return true;
}

static bool take_port(RecordOptions *options, const char *value, GError **error)
{
    guint64 port = 0;
    if (!g_ascii_string_to_unsigned(value, 10, 1, UINT16_MAX, &port, NULL))
        return fail(error, "--port needs a number from 1 to %d, not '%s'", UINT16_MAX, value);
    g_array_append_vals(options->target.ports, &(uint16_t){(uint16_t)port}, 1);
    return true;
}

static bool take_unit(RecordOptions *options, const char *value, G_GNUC_UNUSED GError **error)
{
    return append(&options->target.units, value);
}

static bool take_cgroup(RecordOptions *options, const char *value, G_GNUC_UNUSED GError **error)
{
    return append(&options->target.cgroups, value);
}

static bool take_requests(RecordOptions *options, const char *value, GError **error)
{
    return g_ascii_string_to_unsigned(value, 10, 1, G_MAXINT, &options->enough_requests, NULL) ||
           fail(error, "--requests needs a whole number above 0, not '%s'", value);
}

static bool take_runs(RecordOptions *options, const char *value, GError **error)
{
    return g_ascii_string_to_unsigned(value, 10, 1, G_MAXINT, &options->runs, NULL) ||
           fail(error, "--runs needs a whole number above 0, not '%s'", value);
}

static bool take_duration(RecordOptions *options, const char *value, GError **error)
{
    return seconds_parse("--duration", value, &options->duration_s, error);
}

static bool take_last(RecordOptions *options, const char *value, GError **error)
{
    return seconds_parse("--last", value, &options->last_s, error);
}

static bool take_patience(RecordOptions *options, const char *value, GError **error)
{
    return seconds_parse("--patience", value, &options->patience_s, error);
}

static bool take_lease(RecordOptions *options, const char *value, GError **error)
{
    return (seconds_parse("--lease", value, &options->lease_s, NULL) &&
            options->lease_s >= MIN_LEASE_S && options->lease_s <= MAX_LEASE_S) ||
           fail(error, "--lease needs a number of seconds from %d to %d, not '%s'", MIN_LEASE_S,
                MAX_LEASE_S, value);
}

static bool take_sample(RecordOptions *options, const char *value, GError **error)
{
    guint64 hz = 0;
    if (!g_ascii_string_to_unsigned(value, 10, 1, MAX_SAMPLE_HZ, &hz, NULL))
        return fail(error, "--sample needs a whole number from 1 to %d, such as 997, not '%s'",
                    MAX_SAMPLE_HZ, value);
    options->sample_hz = (uint32_t)hz;
    return true;
}

static bool take_max_size(RecordOptions *options, const char *value, GError **error)
{
    return size_parse(value, &options->max_bytes) ||
           fail(error, "--max-size needs a number of bytes, such as 500M, not '%s'", value);
}

static bool take_user(RecordOptions *options, const char *value, GError **error)
{
    const struct passwd *user = getpwnam(value);
    guint64 id = user ? user->pw_uid : 0;
    if (!user && !g_ascii_string_to_unsigned(value, 10, 0, UINT32_MAX - 1, &id, NULL))
        return fail(error, "--allow-user: no user is called '%s'", value);
    if (options->allowed_count == MAX_ALLOWED_USERS)
        return fail(error, "--allow-user can be given at most %d times", MAX_ALLOWED_USERS);
    options->allowed_users[options->allowed_count++] = (uid_t)id;
    return true;
}

static bool is_folder(const char *option, const char *value, GError **error)
{
    return g_file_test(value, G_FILE_TEST_IS_DIR) ||
           fail(error, "%s needs a folder, and '%s' is not one", option, value);
}

static bool take_debug_dir(RecordOptions *options, const char *value, GError **error)
{
    return is_folder("--debug-dir", value, error) && append(&options->debug->folders, value);
}

static bool take_sysroot(RecordOptions *options, const char *value, GError **error)
{
    options->debug->sysroot = value;
    return is_folder("--sysroot", value, error);
}

static bool take_no_inline(RecordOptions *options, G_GNUC_UNUSED const char *value,
                           G_GNUC_UNUSED GError **error)
{
    return options->debug->without_inlined = true;
}

enum {
    FOR_RECORD = 1 << 0,
    FOR_ATTACH = 1 << 1,
    FOR_EXPLAIN = 1 << 2,
    FOR_DAEMON = 1 << 3,
    FOR_SYMBOLIZE = 1 << 4,
    FOR_REPLAY = 1 << 5,
    FOR_CONFIRM = 1 << 6,
    FOR_SCAN = 1 << 7,
    FOR_STEERING = FOR_REPLAY | FOR_CONFIRM,
    FOR_TARGETS = FOR_ATTACH | FOR_EXPLAIN,
    FOR_RECORDERS = FOR_RECORD | FOR_TARGETS | FOR_DAEMON,
    FOR_ALL = FOR_RECORDERS | FOR_SYMBOLIZE,
};

/* In the order of those bits. */
static const char *const command_names[] = {"record",    "attach", "explain", "daemon",
                                            "symbolize", "replay", "confirm", "scan"};

#define FIELD(name) .field = offsetof(RecordOptions, name)

static const struct {
    const char *name;
    char letter;
    const char *value; /* its name in the help, or NULL if it takes none */
    const char *help;
    bool (*take)(RecordOptions *options, const char *value, GError **error);
    size_t field;      /* without `take`: the offset of the string, or the bool, that it sets */
    unsigned commands; /* FOR_ bits; 0 for all that record */
} table[] = {
    {"output", 'o', "FILE", "the trace to write (trace.heddle)", .take = take_output,
     .commands = FOR_RECORD | FOR_ATTACH},
    {"output", 'o', "PAGE", "the .svg, .html, .pdf or .png to write (explain.svg)", FIELD(page),
     .commands = FOR_EXPLAIN},
    {"output", 'o', "FILE", "record the replay in this trace", .take = take_output,
     .commands = FOR_REPLAY},
    {"locks", 0, "FILE", "hold only these locks to their order: what graphsh's `locks` wrote",
     FIELD(chosen_locks), .commands = FOR_REPLAY},
    {"keep-going", 0, NULL, "let only the threads that depart from the trace run free",
     FIELD(keeps_going), .commands = FOR_REPLAY},
    {"patience", 0, "SECONDS", "how long to wait for a late thread before steering ends (5)",
     .take = take_patience, .commands = FOR_REPLAY},
    {"output", 'o', "FILE", "the trace of a deadlock that happens (deadlock.heddle)",
     .take = take_output, .commands = FOR_CONFIRM},
    {"runs", 0, "N", "how many runs to give each cycle (10)", .take = take_runs,
     .commands = FOR_CONFIRM},
    {"output", 'o', "FILE", "the scan to write (PROGRAM.scan, in this folder)", .take = take_output,
     .commands = FOR_SCAN},
    {"slowest", 0, NULL, "draw the slowest request, not a typical one", FIELD(wants_slowest),
     .commands = FOR_EXPLAIN},
    {"requests", 0, "N", "stop at this many requests (200, or 500 for the slowest)",
     .take = take_requests, .commands = FOR_EXPLAIN},
    {"port", 0, "N", "the processes that listen on this TCP port", .take = take_port,
     .commands = FOR_TARGETS},
    {"unit", 0, "NAME", "the processes of this systemd unit", .take = take_unit,
     .commands = FOR_TARGETS},
    {"cgroup", 0, "PATH", "the processes in this cgroup and below it", .take = take_cgroup,
     .commands = FOR_TARGETS},
    {"at", 0, "PATTERN", "also record calls to these functions; repeatable", .take = take_at},
    {"at-type", 0, "CLASS", "also record the methods of a class and its subtypes",
     .take = take_at_type},
    {"lock-at", 0, "ACQUIRE,RELEASE", "treat these two functions as a lock; repeatable",
     .take = take_lock_at, .commands = FOR_RECORDERS | FOR_SCAN},
    {"lock-file", 0, "FILE", "add the lock functions that this file describes",
     .take = take_lock_file, .commands = FOR_RECORDERS | FOR_SCAN},
    {"no-default-locks", 0, NULL, "leave out PostgreSQL's, Abseil's and nginx's own locks",
     FIELD(without_default_locks), .commands = FOR_RECORDERS | FOR_SCAN},
    {"watch", 0, "GROUP,...", "of lock, thread, socket, memory and file (the first three); or none",
     .take = take_groups},
    {"syscalls", 0, NULL, "only watch system calls, from outside; needs root", FIELD(from_outside),
     .commands = FOR_RECORD | FOR_TARGETS},
    {"sample", 0, "HZ", "also take this many stacks a second of user CPU time",
     .take = take_sample},
    {"duration", 0, "SECONDS", "stop recording after this long", .take = take_duration},
    {"last", 0, "SECONDS", "keep only the latest stretch of this length", .take = take_last},
    {"max-size", 0, "BYTES", "stop recording at this size; takes K, M and G",
     .take = take_max_size},
    {"start-at", 0, "PATTERN", "record no locks until this boundary is called", FIELD(start_at)},
    {"paths", 0, NULL, "keep HTTP paths and topics in requests' operations", FIELD(keeps_paths)},
    {"no-protocols", 0, NULL, "do not read the bytes of any socket", FIELD(without_protocols)},
    {"native", 0, NULL, "show CPython's own frames and locks, not Python's functions and GIL",
     FIELD(shows_interpreter)},
    {"verify-stacks", 0, NULL, "check every stack against libunwind's; slow", FIELD(verify_stacks)},
    {"debug-dir", 0, "DIR", "look for debug files here first; repeatable", .take = take_debug_dir,
     .commands = FOR_ALL | FOR_SCAN},
    {"sysroot", 0, "DIR", "a copy of the program's root folder, to look in too",
     .take = take_sysroot, .commands = FOR_ALL | FOR_SCAN},
    {"no-inline", 0, NULL, "do not show inlined calls as frames", .take = take_no_inline,
     .commands = FOR_ALL},
    {"help", 'h', NULL, "print this", FIELD(help), .commands = FOR_ALL | FOR_STEERING | FOR_SCAN},
    {"socket", 0, "PATH", "where programs and heddle ctl reach the daemon", FIELD(socket),
     .commands = FOR_DAEMON},
    {"dir", 0, "DIR", "the folder for its traces", FIELD(folder), .commands = FOR_DAEMON},
    {"stopped", 0, NULL, "record nothing until heddle ctl start", FIELD(stopped),
     .commands = FOR_DAEMON},
    {"advertise", 0, NULL, "let heddle hosts list it while it is free; implies --stopped",
     FIELD(advertises), .commands = FOR_DAEMON},
    {"lease", 0, "SECONDS", "how long a silent heddle gather keeps its reservation (30)",
     .take = take_lease, .commands = FOR_DAEMON},
    {"allow-user", 0, "USER", "let this user's processes join too; repeatable", .take = take_user,
     .commands = FOR_DAEMON},
};

enum { OPTION_COUNT = G_N_ELEMENTS(table), OPERAND_CODE = 1, FIRST_LONG_CODE = 256 };

static unsigned command_named(const char *name)
{
    unsigned index = 0;
    while (!g_str_equal(command_names[index], name))
        index++;
    return 1U << index;
}

static bool applies(size_t row, unsigned command)
{
    return (table[row].commands ?: FOR_RECORDERS) & command;
}

static int code_of(size_t row)
{
    return table[row].letter ? table[row].letter : FIRST_LONG_CODE + (int)row;
}

static bool add_default_locks(RecordOptions *options, GError **error)
{
    if (!(options->groups & GROUP_LOCK))
        return options->lock_functions->len == 0 ||
               fail(error,
                    "--lock-at and --lock-file need the group lock, which --watch leaves out");
    return options->without_default_locks ||
           lock_functions_add_defaults(options->lock_functions, error);
}

/* A + stops at a program's name, since what follows is the program's own. A - hands over each
 * operand, so that options may follow pids. */
static const char *letters_of(unsigned command)
{
    return command & (FOR_TARGETS | FOR_STEERING) ? "-:o:h"
           : command == FOR_RECORD                ? "+:o:h"
           : command == FOR_SCAN                  ? ":o:h"
           : command == FOR_DAEMON                ? "+:h"
                                                  : ":h";
}

static bool take_operand(RecordOptions *options, unsigned command, const char *word, GError **error)
{
    if (command & FOR_STEERING) {
        if (options->input)
            return fail(error, "put -- before the program to start, '%s'", word);
        options->input = word;
        return true;
    }
    return take_pid(options, word, command == FOR_EXPLAIN ? NULL : error) ||
           (command == FOR_EXPLAIN &&
            fail(error, "'%s' is not a process id; put -- before a program to start", word));
}

static bool parse(RecordOptions *options, int argc, char **argv, GError **error)
{
    const unsigned command = command_named(argv[0]);
    *options = (RecordOptions){.output = command == FOR_SCAN ? NULL : "trace.heddle",
                               .target = {.pids = ARRAY_OF(pid_t), .ports = ARRAY_OF(uint16_t)},
                               .debug = g_new0(DebugSearch, 1),
                               .lock_functions = lock_functions_new(),
                               .groups = GROUP_LOCK | GROUP_THREAD | GROUP_SOCKET};
    struct option longs[OPTION_COUNT + 1] = {0};
    for (size_t row = 0, count = 0; row < OPTION_COUNT; row++)
        if (applies(row, command))
            longs[count++] =
                (struct option){table[row].name, table[row].value != NULL, NULL, code_of(row)};
    for (int code; (code = getopt_long(argc, argv, letters_of(command), longs, NULL)) != -1;) {
        if (code == OPERAND_CODE) {
            if (!take_operand(options, command, optarg, error))
                return false;
            continue;
        }
        size_t row = 0;
        while (row < OPTION_COUNT && !(applies(row, command) && code_of(row) == code))
            row++;
        if (code == ':')
            return fail(error, "%s needs a value", argv[optind - 1]);
        if (row == OPTION_COUNT && optopt && optopt < FIRST_LONG_CODE)
            return fail(error, "no option is called -%c; see heddle %s --help", optopt, argv[0]);
        if (row == OPTION_COUNT)
            return fail(error, "no option is called %s; see heddle %s --help", argv[optind - 1],
                        argv[0]);
        void *field = (char *)options + table[row].field;
        if (!table[row].take && table[row].value)
            *(char **)field = optarg;
        else if (!table[row].take)
            *(bool *)field = true;
        else if (!table[row].take(options, optarg, error))
            return false;
    }
    for (; command == FOR_ATTACH && optind < argc; optind++)
        if (!take_pid(options, argv[optind], error))
            return false;
    options->operands = argv + optind;
    if (options->keeps_paths && options->without_protocols)
        return fail(error, "--paths needs the bytes that --no-protocols leaves unread");
    if (!add_default_locks(options, error))
        return false;
    return options_watch_calls(options) || options->sample_hz ||
           fail(error, "--watch none leaves nothing to record; add --sample or --at");
}

bool options_have_target(const RecordOptions *options)
{
    const TargetOptions *target = &options->target;
    return target->pids->len || target->ports->len || target->units || target->cgroups;
}

bool options_watch_calls(const RecordOptions *options)
{
    return options->groups || options->at || options->at_types;
}

static void options_clear(RecordOptions *options)
{
    if (options->debug)
        g_strfreev(options->debug->folders);
    g_free(options->debug);
    g_clear_pointer(&options->lock_functions, g_ptr_array_unref);
    g_clear_pointer(&options->target.pids, g_array_unref);
    g_clear_pointer(&options->target.ports, g_array_unref);
    g_strfreev(options->target.units);
    g_strfreev(options->target.cgroups);
    g_strfreev(options->at);
    g_strfreev(options->at_types);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordOptions, options_clear)

static void print_help(unsigned command, const char *usage, const char *summary)
{
    printf("usage: heddle %s\n\n%s\n\n", usage, summary);
    for (size_t row = 0; row < OPTION_COUNT; row++) {
        if (!applies(row, command))
            continue;
        const char letter[] = {'-', table[row].letter, ',', '\0'};
        g_autofree char *form = g_strdup_printf("%-3s --%s %s", table[row].letter ? letter : "",
                                                table[row].name, table[row].value ?: "");
        printf("  %-23s  %s\n", form, table[row].help);
    }
}

int options_run(int argc, char **argv, int (*run)(const RecordOptions *), const char *usage,
                const char *summary)
{
    g_autoptr(GError) error = NULL;
    g_auto(RecordOptions) options = {0};
    if (!parse(&options, argc, argv, &error))
        return say_failure(error);
    if (!options.help)
        return run(&options);
    print_help(command_named(argv[0]), usage, summary);
    return 0;
}
