/* From a trace to one request on one page, by commands that the user could have typed. */
#include "common/fail.h"
#include "graphsh/commands/request_notes.h"
#include "graphsh/commands/requests.h"
#include "graphsh/commands/slowest_search.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/format/label.h"
#include "graphsh/import/window_times.h"
#include "graphsh/locks/identities.h"
#include "graphsh/requests/request_choice.h"
#include "graphsh/requests/request_title.h"
#include "graphsh/requests/time_words.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/dispatch.h"

#define PAGE "Page"

enum { OPERATION, AT, SUMMARY };
enum { MAX_OPERATIONS = 10 };

typedef struct {
    Shell *shell;
    json_t *commands; /* as typed */
    bool is_printed;
    const char *window; /* the options that load what a search found, or NULL */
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
    if (transcript->is_printed) {
        text_print_line("%s", valid);
        (void)fflush(stdout);
    }
    /* A summary shows neither the commands nor their remarks. */
    text_mute_notes(!transcript->is_printed && !text_wants_json());
    const bool succeeded = dispatch_command(transcript->shell, words, error);
    text_mute_notes(false);
    return succeeded;
}

/* `request` may be NULL, and `note` empty. */
static bool draw(Transcript *transcript, const char *file, const char *request, const char *title,
                 GString *note, GError **error)
{
    const char *simplify[] = {"simplify", PAGE, NULL};
    const char *render[12] = {"render", PAGE, file, "--view", "sequence", "--title", title};
    const char **next = render + 7;
    if (request) {
        *next++ = "--request";
        *next++ = request;
    }
    if (note->len > 0) {
        *next++ = "--note";
        *next = g_strchomp(note->str);
    }
    return run(transcript, simplify, NULL, error) && run(transcript, render, file, error);
}

/* The page also has the threads that a request waited long for. */
static bool is_drawn_on_one_thread(Context *context, RequestId id)
{
    g_autoptr(TimeShares) shares = time_shares_find(context, id);
    FOR_EACH(TimeShare, share, shares->long_shares)
        if (time_shares_is_elsewhere(shares, share))
            return false;
    return shares->request->threads == 1;
}

/* A server may skip a hand-off when requests come back to back, and under load one through a queue
 * without a lock is not seen. So one request may not be all that a reader needs. */
static void mention_other_requests(Context *context, RequestId id, GString *note)
{
    if (!is_drawn_on_one_thread(context, id))
        return;
    const Request *request = requests_get(context_requests(context), id);
    g_autoptr(GArray) peers = selection_of_peers(context, id);
    g_autoptr(GArray) wider = ARRAY_OF(RequestId);
    FOR_EACH(RequestId, peer, peers)
        if (requests_get(context_requests(context), *peer)->threads > 1)
            g_array_append_val(wider, *peer);
    if (wider->len == 0)
        return;
    RequestId example = request_choose_typical(context, wider);
    if (example == NO_ID)
        example = g_array_index(wider, RequestId, 0);
    const CallTree *tree = context->tree;
    const char *program = label_process_of(tree, request->first_read);
    if (wider->len == 1)
        g_string_append_printf(note, "Request %u is seen to cross more threads of %s. ", example,
                               program);
    else
        g_string_append_printf(
            note, "%u requests are seen to cross more threads of %s, such as request %u. ",
            wider->len, program, example);
}

static void mention_misfit(Context *context, GString *note)
{
    const char *misfit = request_notes_find_misfit(context);
    if (misfit) {
        text_note("explain: %s", misfit);
        g_string_append_printf(note, "%c%s. ", g_ascii_toupper(misfit[0]), misfit + 1);
    }
}

/* The slowest request is chosen without the time that the recorder took. */
static void mention_slower_request(Context *context, RequestId id, GString *note)
{
    g_autoptr(GArray) peers = selection_of_peers(context, id);
    selection_sort_slowest_first(context, peers);
    const RequestId slowest = g_array_index(peers, RequestId, 0);
    const Request *request = requests_get(context_requests(context), slowest);
    const uint64_t stalled_ns =
        stalls_within_ns(context_stalls(context), NO_ID, request->start_ns, request->end_ns);
    g_autofree char *latency = label_duration(request_latency_ns(request));
    g_autofree char *stalled = label_duration(stalled_ns);
    if (slowest != id && stalled_ns > 0)
        g_string_append_printf(
            note, "Request %u took %s, but the recorder held up threads for %s of that. ", slowest,
            latency, stalled);
}

static bool explain_request(Transcript *transcript, const char *file, RequestId id, bool is_slowest,
                            GError **error)
{
    Context *context = shell_context(transcript->shell);
    const Requests *requests = context_requests(context);
    g_autofree char *number = g_strdup_printf("%u", id);
    g_autofree char *title = request_title(context, id);
    Cause sent = causes_find(context_causes(context), requests_get(requests, id)->first_read);
    g_autoptr(GString) note = g_string_new(NULL);
    if (is_slowest)
        mention_slower_request(context, id, note);
    if (transcript->window)
        g_string_append_printf(
            note,
            "It is the slowest of a long trace; the title's figures cover only the window %s. ",
            transcript->window);
    mention_misfit(context, note);
    mention_other_requests(context, id, note);
    const char *futex_user = recorded_find_futex_user(context->tree);
    if (futex_user)
        g_string_append_printf(note, "Any locks that %s builds on futexes are not shown as locks. ",
                               futex_user);
    if (sent.cause != NO_ID && requests_get(requests, id)->root == NO_ID)
        g_string_append(note,
                        "Only the client's sends and reads are followed, not its other calls.");
    const char *follow[] = {"follow", number, PAGE, NULL};
    return run(transcript, follow, NULL, error) &&
           draw(transcript, file, number, title, note, error);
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
               transcript, file, NULL,
               "No request was found. These are the threads: what starts each, and where it waits.",
               note, error);
}

/* Sets NO_ID if there is no request to draw. `which` and `operation` may be NULL. */
static bool choose_request(Shell *shell, const char *which, const char *operation, RequestId *id,
                           GError **error)
{
    if (which && strcmp(which, "slowest") != 0)
        return operation
                   ? fail(error, "give a request's number or --operation, not both")
                   : request_parse_id(shell, which, "ID must be a request's number or 'slowest'",
                                      id, error);
    Context *context = shell_context(shell);
    g_autoptr(GArray) selection = selection_new(context, operation);
    if (operation && selection->len == 0) {
        g_autofree char *reason = request_notes_unmatched_operation(context, operation);
        return fail(error, "%s", reason);
    }
    selection_keep_front_door(context, selection);
    *id = (which ? request_choose_slowest : request_choose_typical)(context, selection);
    /* A request from one server to another is best seen within the request that caused it. */
    if (*id != NO_ID && !operation)
        *id = request_find_outermost(context_requests(context), *id);
    return true;
}

static bool asks_for_slowest(const Arguments *arguments)
{
    return g_strcmp0(arguments->at[1].word, "slowest") == 0;
}

static void print_summary(Context *context, const Arguments *arguments, RequestId id,
                          const char *sentence)
{
    g_autoptr(GArray) selection = selection_new(context, arguments->options[OPERATION]);
    selection_keep_front_door(context, selection);
    g_autoptr(GArray) operations = selection_summarise_operations(context, selection);
    request_tables_print_operations(context, operations, MAX_OPERATIONS);
    if (operations->len > MAX_OPERATIONS)
        text_print_line("and %u more", operations->len - MAX_OPERATIONS);
    g_autofree char *title = request_title(context, id);
    text_print("\n");
    text_print_line("%s.", title);
    text_print_line("%s", sentence);
    g_autoptr(GString) slower = g_string_new(NULL);
    if (asks_for_slowest(arguments))
        mention_slower_request(context, id, slower);
    if (slower->len > 0)
        text_print_line("%s", g_strchomp(slower->str));
}

static void report(const Transcript *transcript, const Arguments *arguments, RequestId id)
{
    Context *context = shell_context(transcript->shell);
    g_autoptr(TimeShares) shares = id == NO_ID ? NULL : time_shares_find(context, id);
    g_autofree char *sentence = shares ? time_words_sentence(shares) : NULL;
    if (text_wants_json())
        table_print_json(json_pack(
            "{s:o?, s:O, s:s?, s:s*}", "request", id == NO_ID ? NULL : json_integer(id), "commands",
            transcript->commands, "summary", sentence, "window", transcript->window));
    else if (sentence && arguments->options[SUMMARY])
        print_summary(context, arguments, id, sentence);
    else if (sentence)
        text_note("explain: %s", sentence);
}

static bool can_search(const Arguments *arguments)
{
    return asks_for_slowest(arguments) && !arguments->options[AT];
}

static bool explain_by_search(Transcript transcript, const Arguments *arguments, GError **error)
{
    const LongInput *input = shell_long_input(transcript.shell);
    const SlowestQuery query = {1, arguments->options[OPERATION], .is_for_page = true};
    g_autoptr(GArray) found = slowest_search(input, &query, error);
    if (!found)
        return false;
    if (found->len == 0)
        return fail(error,
                    "no %srequest was found; to draw the threads, choose a window with "
                    "graphsh --from and --to",
                    query.operation ? "such " : "");
    const FoundRequest *slowest = &g_array_index(found, FoundRequest, 0);
    g_auto(WindowSession) session = {0};
    if (!window_session_open(&session, input, slowest->window, NULL, error))
        return false;
    g_autofree char *window = window_times_spell(&slowest->window);
    text_note("explain: the slowest is request %u of graphsh %s, and what follows covers only that "
              "window",
              slowest->id, window);
    transcript.shell = session.shell;
    transcript.window = window;
    if (!explain_request(&transcript, arguments->at[0].word, slowest->id, true, error))
        return false;
    report(&transcript, arguments, slowest->id);
    return true;
}

static bool run_explain(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *file = arguments->at[0].word;
    json_auto_t *typed = json_array();
    Transcript transcript = {shell, typed, !text_wants_json() && !arguments->options[SUMMARY],
                             NULL};
    if (shell_long_input(shell)->traces)
        return explain_by_search(transcript, arguments, error);
    const char *request_at[] = {"requestAt", arguments->options[AT], NULL};
    if (arguments->options[AT] && !run(&transcript, request_at, arguments->options[AT], error))
        return false;
    requests_prepare(shell_context(shell));
    CONTEXT_PREPARE(shell_context(shell), &shapes_analysis, &lock_identities_analysis);
    RequestId id = NO_ID;
    if (!choose_request(shell, arguments->at[1].word, arguments->options[OPERATION], &id, error))
        return false;
    if (!(id == NO_ID ? explain_threads(&transcript, file, error)
                      : explain_request(&transcript, file, id, asks_for_slowest(arguments), error)))
        return false;
    report(&transcript, arguments, id);
    return true;
}

static const Command commands[] = {
    {.name = "explain",
     .parameters = {REQUIRED(ARG_FILE, "FILE"), OPTIONAL(ARG_WORD, "ID|slowest", NULL)},
     .options = {[OPERATION] = {"--operation", "GLOB"},
                 [AT] = {"--at", "PATTERN"},
                 [SUMMARY] = {"--summary", NULL}},
     .run = run_explain,
     .can_search = can_search,
     .help = "Draw a typical request, the slowest or request ID on one page; it is left in " PAGE,
     .example = "explain request.svg"},
};
COMMAND_TOPIC("Pictures", commands)
