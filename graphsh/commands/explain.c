/* From a trace to one request on one page, by commands that the user could have typed. */
#include "graphsh/commands/requests.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/format/label.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/dispatch.h"

#include <inttypes.h>

#define PAGE "Page"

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

/* The commonest shape or, if a part of that may be unseen, the commonest that shows more. */
static RequestId typical_request(const Requests *requests)
{
    RequestId first = requests_shape(requests, 0)->typical;
    const Request *commonest = requests_get(requests, first);
    for (ShapeId id = 1; commonest->may_be_partial && id < requests_shape_count(requests); id++) {
        const Request *other = requests_get(requests, requests_shape(requests, id)->typical);
        if (!other->may_be_partial && other->threads > commonest->threads)
            return requests_shape(requests, id)->typical;
    }
    return first;
}

/* A request from one server to another is best seen within the request that caused it. */
static RequestId choose_request(const Requests *requests)
{
    RequestId id = typical_request(requests);
    while (requests_get(requests, id)->parent < id)
        id = requests_get(requests, id)->parent;
    return id;
}

static char *title_of(const Requests *requests, RequestId id)
{
    const Request *request = requests_get(requests, id);
    g_autofree char *latency = label_duration(request->end_ns - request->start_ns);
    GString *title = g_string_new(NULL);
    g_string_printf(title, "Request %u: %" PRIu64 " B in, %" PRIu64 " B out, served in %s", id,
                    request->bytes_in, request->bytes_out, latency);
    uint32_t alike = requests_shape(requests, request->shape)->count;
    if (requests_count(requests) > 1)
        g_string_append_printf(title, "; %u of %u requests %s like this", alike,
                               requests_count(requests), alike == 1 ? "looks" : "look");
    return g_string_free(title, false);
}

/* A server may skip a hand-off when requests come back to back, and under load one through a queue
 * without a lock is not seen. So the commonest shape may not be all that a reader needs. */
static void mention_wider_shapes(const Requests *requests, RequestId id, GString *note)
{
    uint32_t count = 0;
    RequestId example = NO_ID;
    for (ShapeId i = requests_shape_count(requests); i-- > 0;) {
        const RequestShape *shape = requests_shape(requests, i);
        if (requests_get(requests, shape->typical)->threads > requests_get(requests, id)->threads) {
            count += shape->count;
            example = shape->typical;
        }
    }
    if (count == 1)
        g_string_append_printf(note, "Request %u is seen to cross more threads. ", example);
    else if (count > 1)
        g_string_append_printf(note,
                               "%u requests are seen to cross more threads, such as request %u. ",
                               count, example);
}

static void mention_partial_ones(const Requests *requests, RequestId id, GString *note)
{
    uint32_t count = requests_partial_count(requests);
    if (requests_get(requests, id)->may_be_partial)
        g_string_append(note, REQUEST_PARTIAL_NOTE " ");
    else if (count > 0 && requests_get(requests, id)->threads > 1)
        g_string_append_printf(note, "%u other%s may have been handed off unseen. ", count,
                               plural(count));
}

static void mention_recorder(Context *context, RequestId id, GString *note)
{
    const Request *request = requests_get(context_requests(context), id);
    uint64_t stalled_ns = critical_stalled_ns(context, id);
    g_autofree char *stalled = label_duration(stalled_ns);
    if (stalled_ns > (request->end_ns - request->start_ns) / 10)
        g_string_append_printf(note, "The recorder took %s of its time. ", stalled);
}

static bool explain_request(Transcript *transcript, const char *file, RequestId id, GError **error)
{
    Context *context = shell_context(transcript->shell);
    const Requests *requests = context_requests(context);
    g_autofree char *number = g_strdup_printf("%u", id);
    g_autofree char *title = title_of(requests, id);
    Cause sent = causes_find(context_causes(context), requests_get(requests, id)->first_read);
    g_autoptr(GString) note = g_string_new(NULL);
    mention_partial_ones(requests, id, note);
    mention_wider_shapes(requests, id, note);
    mention_recorder(context, id, note);
    const char *futex_user = recorded_find_futex_user(context->tree);
    if (futex_user)
        g_string_append_printf(note, "Any locks that %s builds on futexes are not shown as locks. ",
                               futex_user);
    if (sent.cause != NO_ID)
        g_string_append(note, "Of the client, only the sends and reads are followed.");
    const char *follow[] = {"follow", number, PAGE, NULL};
    return run(transcript, follow, NULL, error) &&
           draw(transcript, file, title, note->len ? g_strchomp(note->str) : NULL, error);
}

static bool explain_threads(Transcript *transcript, const char *file, GError **error)
{
    text_note("explain: the input has no request, so this is the structure of its threads");
    const char *copy[] = {"copy", "GlobalGraph", PAGE, NULL};
    const char *source[] = {"source", "structure", PAGE, NULL};
    return run(transcript, copy, NULL, error) && run(transcript, source, NULL, error) &&
           draw(
               transcript, file,
               "No request was found. These are the threads: what starts each, and where it waits.",
               NULL, error);
}

static bool run_explain(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *file = arguments->at[0].word;
    RequestId id = arguments->at[1].word ? arguments->at[1].count : NO_ID;
    if (arguments->at[1].word && !request_check_id(shell, id, error))
        return false;
    if (id == NO_ID && requests_count(context_requests(shell_context(shell))) > 0)
        id = choose_request(context_requests(shell_context(shell)));

    json_auto_t *typed = json_array();
    Transcript transcript = {shell, typed};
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
     .parameters = {REQUIRED(ARG_FILE, "FILE"), OPTIONAL(ARG_COUNT, "ID", NULL)},
     .run = run_explain,
     .help = "Draw a typical request, or request ID, on one page; it is left in " PAGE,
     .example = "explain request.svg"},
};
COMMAND_TOPIC("Pictures", commands)
