/* heddle scan */
#include "collector/cli/commands.h"
#include "collector/os/say.h"
#include "collector/scan/own_lock_calls.h"
#include "collector/scan/scanner.h"
#include "common/fail.h"
#include "common/files.h"
#include "common/plural.h"
#include "trace/scan_file.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static bool check_output(const char *path, GError **error)
{
    struct stat status;
    g_autofree char *folder = g_path_get_dirname(path);
    if (access(folder, W_OK) != 0)
        return fail(error, "cannot write %s: %s", path, g_strerror(errno));
    if (stat(path, &status) != 0)
        return true;
    return (S_ISREG(status.st_mode) &&
            (status.st_size == 0 || file_begins_with(path, SCAN_MAGIC))) ||
           fail(error, "%s exists and is not a scan; remove it, or choose another name with -o",
                path);
}

static void say_result(const char *path, const Scan *scan)
{
    uint32_t unresolved = 0, modules = 0;
    FOR_EACH(const ScanCall, call, scan->calls)
        unresolved += scan_call_is_unresolved(call);
    FOR_EACH(const ScanModule, module, scan->modules)
        modules += *module->path != '\0';
    for (guint i = 0; i < scan->notes->len; i++)
        say("warning: %s", (const char *)scan->notes->pdata[i]);
    say("wrote %s: %u functions in %u file%s, with %u calls, of which %u are unresolved", path,
        scan->functions->len, modules, plural(modules), scan->calls->len, unresolved);
}

static bool scan_program(const RecordOptions *options, GError **error)
{
    const char *name = options->operands[0];
    if (!name)
        return fail(error, "scan needs a program; see heddle scan --help");
    g_autofree char *program =
        g_file_test(name, G_FILE_TEST_IS_REGULAR) ? NULL : g_find_program_in_path(name);
    g_autofree char *base = g_path_get_basename(name);
    g_autofree char *output =
        options->output ? g_strdup(options->output) : g_strconcat(base, ".scan", NULL);
    if (!check_output(output, error))
        return false;
    g_autoptr(Libraries) libraries = libraries_open(
        program ?: name, (const char *const *)options->operands + 1, options->debug, error);
    g_autoptr(Scan) scan = libraries ? scanner_run(libraries, error) : NULL;
    if (!scan || !own_lock_calls_mark(scan, options->lock_functions, error))
        return false;
    g_autoptr(GBytes) file = scan_file_write(scan);
    g_autofree char *linked = realpath(output, NULL);
    g_autoptr(GError) failure = NULL;
    if (!g_file_set_contents(linked ?: output, g_bytes_get_data(file, NULL),
                             (gssize)g_bytes_get_size(file), &failure))
        return fail(error, "cannot write %s: %s", output, failure->message);
    say_result(output, scan);
    return true;
}

int scan_main(const RecordOptions *options)
{
    g_autoptr(GError) error = NULL;
    signal(SIGXFSZ, SIG_IGN);
    return scan_program(options, &error) ? 0 : say_failure(error);
}
