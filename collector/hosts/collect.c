#include "collector/hosts/collect.h"

#include "collector/os/say.h"
#include "common/plural.h"

enum { PROGRESS_US = 200 * 1000, MAX_STEM_BYTES = 200 };

typedef enum { STAGE_STARTING, STAGE_RECORDING, STAGE_FETCHING, STAGE_LEAVING, STAGE_DONE } Stage;

typedef struct {
    Session *session;
    Stage stage;
    char *path;        /* of its trace here */
    char *remote_path; /* NULL until it has started */
    Download *download;
    bool has_trace, is_whole;
} RecordedHost;

typedef struct {
    Gathering *gathering;
    RecordedHost *hosts;
    unsigned count;
} Recorders;

static char *choose_path(const char *folder, const HostAddress *address, GHashTable *taken)
{
    const char *at = strrchr(address->name, '@');
    g_autofree char *stem = g_strndup(at ? at + 1 : address->name, MAX_STEM_BYTES);
    g_strcanon(stem, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');
    for (unsigned serial = 1;; serial++) {
        /* The shell's * would miss a name that begins with a dot. */
        g_autofree char *suffix = serial > 1 ? g_strdup_printf("-%u", serial) : g_strdup("");
        g_autofree char *name =
            g_strconcat(g_ascii_isalnum(*stem) ? "" : "_", stem, suffix, ".heddle", NULL);
        if (g_hash_table_add(taken, g_ascii_strdown(name, -1)))
            return g_build_filename(folder, name, NULL);
    }
}

static void lose(RecordedHost *host, const char *reason)
{
    if (host->remote_path)
        say("lost %s: %s; its trace stays there, in %s", host->session->label, reason,
            host->remote_path);
    else
        say("lost %s: %s", host->session->label, reason);
    session_abandon(host->session, "%s", reason);
    host->stage = STAGE_DONE;
}

static void begin_fetching(RecordedHost *host)
{
    g_autoptr(GError) error = NULL;
    host->download = download_new(host->path, &error);
    if (!host->download) {
        lose(host, error->message);
        return;
    }
    host->session->download = host->download;
    session_ask(host->session, request_new("stop"));
    host->stage = STAGE_FETCHING;
}

static void accept_trace(RecordedHost *host, const GatherOptions *options)
{
    Session *session = host->session;
    host->has_trace = true;
    host->is_whole = download_state(host->download) == DOWNLOAD_WHOLE;
    if (message_text(session->answer, "warning"))
        say("%s: %s", session->label, message_text(session->answer, "warning"));
    if (!host->is_whole)
        say("%s is incomplete: %s; the original stays on %s, in %s", host->path,
            download_fault(host->download), session->label, host->remote_path);
    session_ask(session, json_pack("{ss sb}", "command", "leave", "delivered",
                                   host->is_whole && !options->keeps_copies));
    g_clear_pointer(&host->download, download_free);
    host->stage = STAGE_LEAVING;
}

/* A trace that has arrived is kept, whatever becomes of its host. */
static void advance_fetching(RecordedHost *host, const GatherOptions *options)
{
    const DownloadState state = download_state(host->download);
    if (state == DOWNLOAD_FAILED)
        lose(host, download_fault(host->download));
    else if (state != DOWNLOAD_UNDER_WAY)
        accept_trace(host, options);
    else if (host->session->state == SESSION_LOST && !download_has_all_bytes(host->download))
        lose(host, host->session->failure);
}

static void advance(RecordedHost *host, const GatherOptions *options)
{
    Session *session = host->session;
    if (host->stage == STAGE_STARTING && session->answer) {
        host->remote_path = g_strdup(message_text(session->answer, "trace") ?: "its folder");
        host->stage = STAGE_RECORDING;
        if (message_number(session->answer, "processes") == 0)
            say("%s: no process has joined its daemon yet", session->label);
    }
    if (host->stage <= STAGE_RECORDING && session->state == SESSION_LOST)
        lose(host, session->failure);
    if (host->stage == STAGE_FETCHING)
        advance_fetching(host, options);
    if (host->stage == STAGE_LEAVING && session->state != SESSION_ASKING) {
        session_abandon(session, "it is done");
        host->stage = STAGE_DONE;
    }
}

/* Returns how many hosts are then at `stage` or before it. */
static unsigned advance_all(const Recorders *all, Stage stage)
{
    unsigned count = 0;
    for (RecordedHost *host = all->hosts; host < all->hosts + all->count; host++) {
        advance(host, all->gathering->options);
        count += host->stage <= stage;
    }
    return count;
}

static void start_all(const Recorders *all)
{
    FOR_EACH_SESSION(session, all->gathering->sessions) {
        g_clear_pointer(&session->answer, json_decref);
        session_ask(session, request_new("start"));
    }
    for (unsigned left;
         (left = advance_all(all, STAGE_STARTING)) && !all->gathering->is_interrupted;) {
        say_progress("starting: %u of %u hosts", all->count - left, all->count);
        g_main_context_iteration(NULL, true);
    }
}

/* The duration counts from the last start, so that all traces have that much time in common. */
static void wait_out_duration(const Recorders *all)
{
    const double duration_s = all->gathering->options->duration_s;
    const int64_t start_us = g_get_monotonic_time();
    const int64_t end_us = start_us + (int64_t)(duration_s * G_USEC_PER_SEC);
    unsigned live = advance_all(all, STAGE_RECORDING);
    if (live > 0 && !all->gathering->is_interrupted)
        say("recording %u host%s for %g s", live, plural(live), duration_s);
    for (int64_t now_us = start_us; live > 0 && now_us < end_us && !all->gathering->is_interrupted;
         now_us = g_get_monotonic_time()) {
        say_progress("recording %u of %u hosts: %d of %g s; Ctrl-C ends it early", live, all->count,
                     (int)((now_us - start_us) / G_USEC_PER_SEC), duration_s);
        gathering_sleep(MIN(end_us, now_us + PROGRESS_US));
        live = advance_all(all, STAGE_RECORDING);
    }
}

static void fetch_all(const Recorders *all)
{
    /* One signal only ends the recording. */
    all->gathering->is_interrupted = false;
    while (!all->gathering->is_interrupted) {
        advance_all(all, STAGE_DONE);
        uint64_t bytes = 0;
        unsigned done = 0;
        for (RecordedHost *host = all->hosts; host < all->hosts + all->count; host++) {
            if (host->stage == STAGE_RECORDING)
                begin_fetching(host);
            bytes += host->session->received_bytes;
            done += host->stage == STAGE_DONE;
        }
        if (done == all->count)
            return;
        say_progress("collecting: %u of %u hosts, %.1f MB", done, all->count, (double)bytes / 1e6);
        g_main_context_iteration(NULL, true);
    }
    FOR_EACH_SESSION(session, all->gathering->sessions)
        session_abandon(session, "gather was interrupted");
    while (advance_all(all, STAGE_LEAVING) > 0)
        g_main_context_iteration(NULL, true);
}

Collection collect_traces(Gathering *gathering)
{
    const unsigned count = gathering->sessions->len;
    g_autofree RecordedHost *hosts = g_new0(RecordedHost, count);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < count; i++) {
        hosts[i].session = gathering->sessions->pdata[i];
        hosts[i].path = choose_path(gathering->options->folder, hosts[i].session->address, taken);
    }
    const Recorders all = {gathering, hosts, count};
    start_all(&all);
    wait_out_duration(&all);
    fetch_all(&all);
    say_progress_end();

    Collection collection = {.lost = g_ptr_array_new()};
    for (RecordedHost *host = hosts; host < hosts + count; host++) {
        collection.traces += host->has_trace;
        if (!host->is_whole)
            g_ptr_array_add(collection.lost, host->session->label);
        g_clear_pointer(&host->download, download_free);
        g_free(host->remote_path);
        g_free(host->path);
    }
    return collection;
}
