#include "collector/options.h"

#include "collector/capture/boundaries.h"
#include "collector/trace/fail.h"

#include <getopt.h>
#include <stdio.h>

static bool take_output(RecordOptions *options, const char *value, G_GNUC_UNUSED GError **error)
{
    options->output = value;
    return true;
}

static bool take_groups(RecordOptions *options, const char *value, GError **error)
{
    return boundaries_parse_groups(value, &options->groups, error);
}

static bool take_duration(RecordOptions *options, const char *value, GError **error)
{
    char *end = NULL;
    options->duration_s = g_ascii_strtod(value, &end);
    return (!*end && options->duration_s > 0 && options->duration_s < G_MAXUINT / 1000) ||
           fail(error, "--duration needs a number of seconds, up to 49 days' worth, not '%s'",
                value);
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

static bool take_verify(RecordOptions *options, G_GNUC_UNUSED const char *value,
                        G_GNUC_UNUSED GError **error)
{
    return options->verify_stacks = true;
}

static bool take_help(RecordOptions *options, G_GNUC_UNUSED const char *value,
                      G_GNUC_UNUSED GError **error)
{
    return options->help = true;
}

static const struct {
    const char *name;
    char letter;
    const char *value; /* its name in the help, or NULL if it takes none */
    bool (*take)(RecordOptions *options, const char *value, GError **error);
    const char *help;
} table[] = {
    {"output", 'o', "FILE", take_output, "the trace to write (trace.heddle)"},
    {"watch", 0, "GROUP,...", take_groups,
     "of lock, thread, socket, memory and file (the first three)"},
    {"duration", 0, "SECONDS", take_duration, "stop recording after this long"},
    {"max-size", 0, "BYTES", take_max_size, "stop recording at this size; takes K, M and G"},
    {"verify-stacks", 0, NULL, take_verify, "check every stack against libunwind's; slow"},
    {"help", 'h', NULL, take_help, "print this"},
};

enum { OPTION_COUNT = G_N_ELEMENTS(table), FIRST_LONG_CODE = 256 };

static int code_of(size_t row)
{
    return table[row].letter ? table[row].letter : FIRST_LONG_CODE + (int)row;
}

bool options_parse(RecordOptions *options, int argc, char **argv, GError **error)
{
    *options = (RecordOptions){.output = "trace.heddle",
                               .groups = GROUP_LOCK | GROUP_THREAD | GROUP_SOCKET};
    struct option longs[OPTION_COUNT + 1] = {0};
    for (size_t row = 0; row < OPTION_COUNT; row++)
        longs[row] = (struct option){table[row].name, table[row].value != NULL, NULL, code_of(row)};
    /* The + stops at the program's name: what follows is the program's own. */
    for (int code; (code = getopt_long(argc, argv, "+:o:h", longs, NULL)) != -1;) {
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
        if (!table[row].take(options, optarg, error))
            return false;
    }
    options->operands = argv + optind;
    return true;
}

void options_print_help(const char *usage, const char *summary)
{
    printf("usage: heddle %s\n\n%s\n\n", usage, summary);
    for (size_t row = 0; row < OPTION_COUNT; row++) {
        const char letter[] = {'-', table[row].letter, ',', '\0'};
        g_autofree char *form = g_strdup_printf("%-3s --%s %s", table[row].letter ? letter : "",
                                                table[row].name, table[row].value ?: "");
        printf("  %-24s %s\n", form, table[row].help);
    }
}
