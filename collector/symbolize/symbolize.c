#include "collector/symbolize/symbolize.h"

#include "collector/os/inheritance.h"
#include "collector/os/say.h"
#include "collector/symbolize/renaming.h"
#include "collector/symbols/downloads.h"

#include <signal.h>

enum { EXIT_REFUSED = 1, PATIENCE_AFTER_RECORDING_S = 5 };

static void say_result(const char *path, const Renaming *result)
{
    say("%s %s: of %u places in code, %u have a name and %u a source line",
        result->changes ? "updated" : "found nothing to add to", path, result->sites, result->named,
        result->with_lines);
}

static int symbolize(const char *path, DebugSearch search, GError **error)
{
    g_autoptr(Amendment) amendment = amendment_open(path, error);
    if (!amendment)
        return EXIT_OWN_FAILURE;
    g_autoptr(Downloads) downloads = downloads_are_wanted() ? downloads_new(0) : NULL;
    search.downloads = downloads;
    g_autoptr(ModuleLookup) lookup = module_lookup_open(amendment, &search);
    const Renaming result = renaming_run(amendment, lookup, search.without_inlined);
    const bool refused = module_lookup_report(lookup);
    if (downloads && downloads_failure(downloads))
        say("gave up on DEBUGINFOD_URLS: %s", downloads_failure(downloads));
    if (result.changes && !amendment_commit(amendment, error))
        return EXIT_OWN_FAILURE;
    say_result(path, &result);
    return refused ? EXIT_REFUSED : 0;
}

int symbolize_main(const RecordOptions *options)
{
    g_autoptr(GError) error = NULL;
    if (!options->operands[0] || options->operands[1]) {
        say("symbolize needs one trace file; see heddle symbolize --help");
        return EXIT_OWN_FAILURE;
    }
    signal(SIGXFSZ, SIG_IGN);
    const int status = symbolize(options->operands[0], *options->debug, &error);
    return error ? say_failure(error) : status;
}

void symbolize_after_recording(const char *path, const DebugSearch *search)
{
    if (!downloads_are_wanted() || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(Amendment) amendment = amendment_open(path, &error);
    if (!amendment) {
        say_failure(error);
        return;
    }
    g_autoptr(Downloads) downloads = downloads_new(PATIENCE_AFTER_RECORDING_S);
    DebugSearch online = *search;
    online.downloads = downloads;
    g_autoptr(ModuleLookup) lookup = module_lookup_open(amendment, &online);
    if (downloads_count(downloads) &&
        renaming_run(amendment, lookup, search->without_inlined).changes &&
        !amendment_commit(amendment, &error))
        say_failure(error);
    if (downloads_failure(downloads))
        say("gave up on DEBUGINFOD_URLS: %s; the trace is whole, and `heddle symbolize %s` tries "
            "again, for longer",
            downloads_failure(downloads), path);
}

void symbolize_in_background(const char *path, const DebugSearch *search)
{
    if (!downloads_are_wanted())
        return;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "/proc/self/exe", "heddle", "symbolize", NULL);
    for (GStrv folder = search->folders; folder && *folder; folder++)
        g_strv_builder_add_many(words, "--debug-dir", *folder, NULL);
    if (search->sysroot)
        g_strv_builder_add_many(words, "--sysroot", search->sysroot, NULL);
    if (search->without_inlined)
        g_strv_builder_add(words, "--no-inline");
    g_strv_builder_add_many(words, "--", path, NULL);
    g_auto(GStrv) command = g_strv_builder_end(words);
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async(NULL, command, NULL, G_SPAWN_FILE_AND_ARGV_ZERO, inheritance_unblock_signals,
                       NULL, NULL, &error))
        say("cannot symbolize %s: %s", path, error->message);
}
