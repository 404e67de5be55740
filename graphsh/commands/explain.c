/* From a trace to one request on one page, by commands that the user could have typed. */
#include "common/fail.h"
#include "graphsh/commands/request_notes.h"
#include "graphsh/commands/requests.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/format/label.h"
#include "graphsh/requests/request_choice.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/dispatch.h"

#include <inttypes.h>

#define PAGE "Page"

enum { OPERATION, AT };

typedef struct {
    Shell *shell;
    json_t *commands; /* as typed */
} Transcript;

/* `texts` ends with NULL. Those that begin with two dashes are options, but for `file`. */
static bool run(Transcript *transcript, const char *const *texts, const char *file, GError **error)
{
    g_autoptr(GArray) words = ARRAY_OF(Word);
    g_autoptr(GString) line = g_string_new(NULL);
    for (; *texts; texts++) {
        bool quoted = **texts == '>' || (*texts == file && g_str_has_prefix(file, "--"));
        Word word = {(char *)*texts, GLOBAL_SCOPE, quoted};
        g_array_append_val(words, word);
        words_spell(g_string_append(line, line->len ? " " : ""), *texts, quoted, false);
    }
    g_autofree char *valid = g_utf8_make_valid(line->str, -1);
    json_array_append_new(transcript->commands, json_string(valid));
    if (!text_wants_json()) {
        text_print_line("%s", valid);
        (void)fflush(stdout);
    }
    return dispatch_command(transcript->shell, words, error);
}

/* `note` may be NULL. */
static bool draw(Transcript *transcript, const char *file, const char *title, const char *note,
                 GError **error)
{
    const char *simplify[] = {"simplify", PAGE, NULL};
    const char *render[] = {"render",   PAGE,      file,  "--view",
                            "sequence", "--title", title, note ? "--note" : NULL,
                            note,       NULL};
    return run(transcript, simplify, NULL, error) && run(transcript, render, file, error);
}

static char *title_of(Context *context, RequestId id)
{
    const Requests *requests = context_requests(context);
    const Request *request = requests_get(requests, id);
    g_autofree char *latency = label_duration(request_latency_ns(request));
    GString *title = g_string_new(NULL);
    g_string_printf(title, "Request %u%s: ", id, request->doubts ? " (in doubt)" : "");
    if (request->operation)
        g_string_append_printf(title, "%s, ", request->operation);
    if (request->status)
        g_string_append_printf(title, "status %s, ", request->status);
    if (request->one_way)
        g_string_append_printf(title, "%" PRIu64 " B in, one-way, ", request->bytes_in);
    else if (request->root == NO_ID)
        g_string_append_printf(title, "%" PRIu64 " B in, %" PRIu64 " B out, ", request->bytes_in,
                               request->bytes_out);
    g_string_append_printf(title, "served in %s%s", duration_bounds_words(request->bounds),
                           latency);
    const Shapes *shapes = context_shapes(context);
    const uint32_t alike = shapes_get(shapes, shapes_of(shapes, id))->count;
    if (requests_count(requests) > 1)
        g_string_append_printf(title, "; %u of %u requests %s like this", alike,
                               requests_count(requests), alike == 1 ? "looks" : "look");
    return g_string_free(title, false);
}

/* A server may skip a hand-off when requests come back to back, and under load one through a queue
 * without a lock is not seen. So the commonest shape may not be all that a reader needs. */
static void mention_other_shapes(Context *context, const Request *request, GString *note)
{
    g_autoptr(GArray) all = selection_new(context, NULL);
    g_autoptr(GArray) summaries = selection_summarise(context, all);
    uint32_t partial = 0, wider = 0;
    RequestId example = NO_ID;
    FOR_EACH(ShapeSummary, summary, summaries) {
        const Request *other = requests_get(context_requests(context), summary->typical);
        if (g_strcmp0(other->operation, request->operation) != 0)
            continue;
        partial += other->may_be_partial ? summary->count : 0;
        if (other->threads > request->threads) {
            example = wider == 0 ? summary->typical : example;
            wider += summary->count;
        }
    }
    if (partial > 0 && !request->may_be_partial && request->threads > 1)
        g_string_append_printf(note, "%u other%s may have been handed off unseen. ", partial,
                               plural(partial));
    if (wider == 1)
        g_string_append_printf(note, "Request %u is seen to cross more threads. ", example);
    else if (wider > 1)
        g_string_append_printf(note,
                               "%u requests are seen to cross more threads, such as request %u. ",
                               wider, example);
}

static void mention_misfit(Context *context, GString *note)
{
    const char *misfit = request_notes_find_misfit(context);
    if (misfit) {
        text_note("explain: %s", misfit);
        g_string_append_printf(note, "%c%s. ", g_ascii_toupper(misfit[0]), misfit + 1);
    }
}

static void mention_sharing(const Requests *requests, RequestId id, GString *note)
{
    g_autoptr(GArray) calls = ARRAY_OF(InvocationId);
    requests_append_calls(requests, id, calls);
    uint32_t shared = 0;
    FOR_EACH(InvocationId, call, calls)
        shared += requests_share(requests, *call);
    if (shared > 0)
        g_string_append_printf(note, "It shares %u of its %u calls with other requests. ", shared,
                               calls->len);
}

/* The page's own times begin at the read, or at the client's send. */
static void mention_wait_for_read(const Request *request, GString *note)
{
    const uint64_t waited_ns = request->read_ns - request->start_ns;
    g_autofree char *waited = label_duration(waited_ns);
    if (request->arrival != ARRIVAL_SEND && waited_ns > request_latency_ns(request) / 10)
        g_string_append_printf(note, "It had arrived %s before it was read. ", waited);
    g_autofree char *margin = label_duration(request->margin_ns);
    if (request_may_have_waited(request))
        g_string_append_printf(note, "It may have waited unseen for up to %s more. ", margin);
}

static void mention_recorder(Context *context, RequestId id, GString *note)
{
    const Request *request = requests_get(context_requests(context), id);
    uint64_t stalled_ns = critical_stalled_ns(context, id);
    g_autofree char *stalled = label_duration(stalled_ns);
    if (stalled_ns > request_latency_ns(request) / 10)
        g_string_append_printf(note, "The recorder took %s of its time. ", stalled);
}

static bool explain_request(Transcript *transcript, const char *file, RequestId id, GError **error)
{
    Context *context = shell_context(transcript->shell);
    const Requests *requests = context_requests(context);
    g_autofree char *number = g_strdup_printf("%u", id);
    g_autofree char *title = title_of(context, id);
    Cause sent = causes_find(context_causes(context), requests_get(requests, id)->first_read);
    g_autoptr(GString) note = g_string_new(NULL);
    request_notes_append_doubts(requests_get(requests, id), note);
    mention_misfit(context, note);
    mention_other_shapes(context, requests_get(requests, id), note);
    mention_sharing(requests, id, note);
    mention_wait_for_read(requests_get(requests, id), note);
    mention_recorder(context, id, note);
    const char *futex_user = recorded_find_futex_user(context->tree);
    if (futex_user)
        g_string_append_printf(note, "Any locks that %s builds on futexes are not shown as locks. ",
                               futex_user);
    if (sent.cause != NO_ID && requests_get(requests, id)->root == NO_ID)
        g_string_append(note, "Of the client, only the sends and reads are followed.");
    const char *follow[] = {"follow", number, PAGE, NULL};
    return run(transcript, follow, NULL, error) &&
           draw(transcript, file, title, note->len ? g_strchomp(note->str) : NULL, error);
}

static bool explain_threads(Transcript *transcript, const char *file, GError **error)
{
    Context *context = shell_context(transcript->shell);
    g_autoptr(GString) note = g_string_new(NULL);
    if (tree_trace_count(context->tree) > 0)
        mention_misfit(context, note);
    text_note("explain: the input has no request, so this is the structure of its threads");
    const char *copy[] = {"copy", "GlobalGraph", PAGE, NULL};
    const char *source[] = {"source", "structure", PAGE, NULL};
    return run(transcript, copy, NULL, error) && run(transcript, source, NULL, error) &&
           draw(
               transcript, file,
               "No request was found. These are the threads: what starts each, and where it waits.",
               note->len ? g_strchomp(note->str) : NULL, error);
}

static bool read_id(Shell *shell, const char *word, RequestId *id, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(word, 10, 0, UINT32_MAX, &number, NULL))
        return fail(error, "ID must be a request's number or 'slowest', not '%s'", word);
    *id = (RequestId)number;
    return request_check_id(shell, *id, error);
}

/* Sets NO_ID if there is no request to draw. `which` and `operation` may be NULL. */
static bool choose_request(Shell *shell, const char *which, const char *operation, RequestId *id,
                           GError **error)
{
    if (which && strcmp(which, "slowest") != 0)
        return operation ? fail(error, "give a request's number or --operation, not both")
                         : read_id(shell, which, id, error);
    Context *context = shell_context(shell);
    g_autoptr(GArray) selection = selection_new(context, operation);
    if (operation && selection->len == 0) {
        g_autofree char *reason = request_notes_unmatched_operation(context, operation);
        return fail(error, "%s", reason);
    }
    *id = (which ? request_choose_slowest : request_choose_typical)(context, selection);
    /* A request from one server to another is best seen within the request that caused it. */
    if (*id != NO_ID && !operation)
        *id = request_find_outermost(context_requests(context), *id);
    return true;
}

static bool run_explain(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *file = arguments->at[0].word;
    json_auto_t *typed = json_array();
    Transcript transcript = {shell, typed};
    const char *request_at[] = {"requestAt", arguments->options[AT], NULL};
    if (arguments->options[AT] && !run(&transcript, request_at, arguments->options[AT], error))
        return false;
    RequestId id = NO_ID;
    if (!choose_request(shell, arguments->at[1].word, arguments->options[OPERATION], &id, error))
        return false;
    if (!(id == NO_ID ? explain_threads(&transcript, file, error)
                      : explain_request(&transcript, file, id, error)))
        return false;
    if (text_wants_json())
        table_print_json(json_pack("{s:o?, s:O}", "request", id == NO_ID ? NULL : json_integer(id),
                                   "commands", typed));
    return true;
}

static const Command commands[] = {
    {.name = "explain",
     .parameters = {REQUIRED(ARG_FILE, "FILE"), OPTIONAL(ARG_WORD, "ID|slowest", NULL)},
     .options = {[OPERATION] = {"--operation", "GLOB"}, [AT] = {"--at", "PATTERN"}},
     .run = run_explain,
     .help = "Draw a typical request, the slowest or request ID on one page; it is left in " PAGE,
     .example = "explain request.svg"},
};
COMMAND_TOPIC("Pictures", commands)
