#include "collector/cli/options.h"

#include "collector/capture/boundaries.h"
#include "collector/os/say.h"
#include "collector/probes/lock_files.h"
#include "common/fail.h"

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

static bool take_duration(RecordOptions *options, const char *value, GError **error)
{
    char *end = NULL;
    options->duration_s = g_ascii_strtod(value, &end);
    return (!*end && options->duration_s > 0 && options->duration_s < G_MAXUINT / 1000) ||
           fail(error, "--duration needs a number of seconds, up to 49 days' worth, not '%s'",
                value);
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
    static const char units[] = "KMGT";
    char *end = NULL;
    double bytes = g_ascii_strtod(value, &end);
    const char *unit = *end ? strchr(units, g_ascii_toupper(*end)) : NULL;
    if (unit) {
        bytes *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
        end += g_ascii_strcasecmp(end + 1, "B") == 0 ? 2 : 1;
    }
    if (*end || !(bytes >= 1 && bytes < 0x1p63))
        return fail(error, "--max-size needs a number of bytes, such as 500M, not '%s'", value);
    options->max_bytes = (uint64_t)bytes;
    return true;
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
           fail(error, "%s needs a folder, and '%s' is none", option, value);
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

#define FIELD(name) .field = offsetof(RecordOptions, name)

static const struct {
    const char *name;
    char letter;
    const char *value; /* its name in the help, or NULL if it takes none */
    const char *help;
    bool (*take)(RecordOptions *options, const char *value, GError **error);
    size_t field; /* without `take`: the offset of the string, or the bool, that it sets */
} table[] = {
    {"output", 'o', "FILE", "the trace to write (trace.heddle)", .take = take_output},
    {"at", 0, "PATTERN", "also record calls to these functions; repeatable", .take = take_at},
    {"at-type", 0, "CLASS", "likewise the methods of a class and its subtypes",
     .take = take_at_type},
    {"lock-at", 0, "ACQUIRE,RELEASE", "make these two functions a lock; repeatable",
     .take = take_lock_at},
    {"lock-file", 0, "FILE", "likewise the functions that a file describes",
     .take = take_lock_file},
    {"no-default-locks", 0, NULL, "leave out PostgreSQL's, Abseil's and nginx's own locks",
     FIELD(without_default_locks)},
    {"watch", 0, "GROUP,...", "of lock, thread, socket, memory and file (the first three); or none",
     .take = take_groups},
    {"sample", 0, "HZ", "also take this many stacks a second of user CPU time",
     .take = take_sample},
    {"duration", 0, "SECONDS", "stop recording after this long", .take = take_duration},
    {"max-size", 0, "BYTES", "stop recording at this size; takes K, M and G",
     .take = take_max_size},
    {"start-at", 0, "PATTERN", "hold back locks until this boundary is called", FIELD(start_at)},
    {"paths", 0, NULL, "keep HTTP paths and topics in requests' operations", FIELD(keeps_paths)},
    {"no-protocols", 0, NULL, "look at no bytes of any socket", FIELD(without_protocols)},
    {"verify-stacks", 0, NULL, "check every stack against libunwind's; slow", FIELD(verify_stacks)},
    {"debug-dir", 0, "DIR", "look for debug files here first; repeatable", .take = take_debug_dir},
    {"sysroot", 0, "DIR", "a copy of the program's root folder, to look in too",
     .take = take_sysroot},
    {"no-inline", 0, NULL, "make no frames of inlined calls", .take = take_no_inline},
    {"help", 'h', NULL, "print this", FIELD(help)},
    {"socket", 0, "PATH", "where programs and heddle ctl reach the daemon", FIELD(socket)},
    {"dir", 0, "DIR", "the folder for its traces", FIELD(folder)},
    {"stopped", 0, NULL, "record nothing until heddle ctl start", FIELD(stopped)},
    {"allow-user", 0, "USER", "let this user's processes join too; repeatable", .take = take_user},
};

enum { OPTION_COUNT = G_N_ELEMENTS(table), FIRST_LONG_CODE = 256 };

static size_t row_named(const char *name)
{
    size_t row = 0;
    while (!g_str_equal(table[row].name, name))
        row++;
    return row;
}

static bool is_symbolize(const char *command)
{
    return g_str_has_prefix(command, "symbolize");
}

/* Each command takes a contiguous range of these rows. */
static bool applies(size_t row, const char *command)
{
    if (g_str_has_prefix(command, "daemon"))
        return row > row_named("output");
    return row <= row_named("help") && (!is_symbolize(command) || row >= row_named("debug-dir"));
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

static bool parse(RecordOptions *options, int argc, char **argv, GError **error)
{
    *options = (RecordOptions){.output = "trace.heddle",
                               .debug = g_new0(DebugSearch, 1),
                               .lock_functions = lock_functions_new(),
                               .groups = GROUP_LOCK | GROUP_THREAD | GROUP_SOCKET};
    struct option longs[OPTION_COUNT + 1] = {0};
    for (size_t row = 0, count = 0; row < OPTION_COUNT; row++)
        if (applies(row, argv[0]))
            longs[count++] =
                (struct option){table[row].name, table[row].value != NULL, NULL, code_of(row)};
    const char *letters = applies(0, argv[0]) ? "+:o:h" : is_symbolize(argv[0]) ? ":h" : "+:h";
    /* The + stops at the program's name: what follows is the program's own. */
    for (int code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        size_t row = 0;
        while (row < OPTION_COUNT && code_of(row) != code)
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
    options->operands = argv + optind;
    if (options->keeps_paths && options->without_protocols)
        return fail(error, "--paths needs the bytes that --no-protocols leaves unread");
    if (!add_default_locks(options, error))
        return false;
    return options_watch_calls(options) || options->sample_hz ||
           fail(error, "--watch none leaves nothing to record; add --sample or --at");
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
    g_strfreev(options->at);
    g_strfreev(options->at_types);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordOptions, options_clear)

static void print_help(const char *usage, const char *summary)
{
    printf("usage: heddle %s\n\n%s\n\n", usage, summary);
    for (size_t row = 0; row < OPTION_COUNT; row++) {
        if (!applies(row, usage))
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
    print_help(usage, summary);
    return 0;
}
