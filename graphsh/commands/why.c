#include "graphsh/causes/reasons.h"
#include "graphsh/causes/waits.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/table.h"

#include <inttypes.h>

typedef struct {
    Context *context;
    const Graph *graph;
    const GArray *reasons;
    GString *effect, *cause, *object; /* of the current reason */
} ReasonRows;

static const Reason *load_reason(const ReasonRows *report, size_t row)
{
    Context *context = report->context;
    const Reason *reason = &g_array_index(report->reasons, Reason, row);
    tree_append_label(context->tree, reason->effect, g_string_truncate(report->effect, 0));
    tree_append_label(context->tree, reason->cause, g_string_truncate(report->cause, 0));
    g_string_truncate(report->object, 0);
    if (reason->object != NO_ID)
        objects_append_name(context_objects(context), reason->object, report->object);
    return reason;
}

typedef struct {
    const char *channel, *from, *to; /* "" where there is none */
} Route;

static Route route_of(const Channels *channels, const Delivery *delivery)
{
    if (!delivery)
        return (Route){"", "", ""};
    const End *writer = channels_end(channels, channels_end_of(channels, delivery->write));
    const End *reader = channels_end(channels, channels_end_of(channels, delivery->read));
    /* The far end sees an address where a socket's own may be a wildcard. */
    const char *from = *reader->remote ? reader->remote : writer->local;
    return (Route){channel_name(reader->kind), reader->kind == CHANNEL_PIPE ? "" : from,
                   *writer->remote ? writer->remote : reader->local};
}

static void fill_reason(const void *data, size_t row, Cell *cells)
{
    const ReasonRows *report = data;
    const CallTree *tree = report->context->tree;
    const Reason *reason = load_reason(report, row);
    const Route route = route_of(context_channels(report->context), reason->delivery);
    const TreeCall cause = tree_call(tree, reason->cause), effect = tree_call(tree, reason->effect);
    *cells++ = INTEGER_CELL(reason->effect);
    *cells++ = TEXT_CELL(report->effect->str);
    *cells++ = INTEGER_CELL(reason->cause);
    *cells++ = TEXT_CELL(report->cause->str);
    *cells++ = TEXT_CELL(reason->kind);
    *cells++ = FLAG_CELL(reason->doubt != NULL);
    *cells++ = text_cell_or_null(reason->doubt);
    *cells++ = FLAG_CELL(graph_link(report->graph, reason->effect) != NULL);
    *cells++ = text_cell_or_null(report->object->str);
    *cells++ = text_cell_or_null(route.channel);
    *cells++ = text_cell_or_null(route.from);
    *cells++ = text_cell_or_null(route.to);
    *cells++ = reason->delivery ? INTEGER_CELL(reason->delivery->offset) : NULL_CELL;
    *cells++ = reason->delivery ? INTEGER_CELL(reason->delivery->bytes) : NULL_CELL;
    *cells++ = cause.role != ROLE_OTHER ? INTEGER_CELL(cause.start_ns) : NULL_CELL;
    *cells = effect.role != ROLE_OTHER ? INTEGER_CELL(effect.end_ns) : NULL_CELL;
}

static void print_as_rows(const ReasonRows *report)
{
    const Table table = {
        .columns = {{"effect", 0},
                    {"effect_label", 0},
                    {"cause", 0},
                    {"cause_label", 0},
                    {"kind", 0},
                    {"inferred", 0},
                    {"because", 0},
                    {"linked", 0},
                    {"object", 0},
                    {"channel", 0},
                    {"from", 0},
                    {"to", 0},
                    {"offset", 0},
                    {"bytes", 0},
                    {"cause_ns", 0},
                    {"effect_ns", 0}},
        .rows = report->reasons->len,
        .fill = fill_reason,
        .data = report,
    };
    table_print(&table);
}

static void append_message(const Channels *channels, const Delivery *delivery, GString *text)
{
    const Route route = route_of(channels, delivery);
    if (channels_end(channels, channels_end_of(channels, delivery->read))->kind == CHANNEL_EVENTFD)
        g_string_append(text, " to an eventfd");
    else
        g_string_append_printf(text, " bytes %" PRIu64 " to %" PRIu64 " (%" PRIu64 " in all) by %s",
                               delivery->offset, delivery->offset + MAX(delivery->bytes, 1) - 1,
                               delivery->bytes, route.channel);
    if (*route.from)
        g_string_append_printf(text, " from %s", route.from);
    if (*route.to)
        g_string_append_printf(text, " to %s", route.to);
    uint32_t count;
    channels_deliveries(channels, delivery->read, &count);
    if (count > 1)
        g_string_append_printf(text, "; the read took from %u writes", count);
}

static void append_times(const CallTree *tree, const Reason *reason, GString *text)
{
    const TreeCall cause = tree_call(tree, reason->cause), effect = tree_call(tree, reason->effect);
    /* A thread's start stands in for its end, of which no time is recorded. */
    if (cause.role == ROLE_OTHER || cause.role == ROLE_THREAD_START || effect.role == ROLE_OTHER)
        return;
    const int64_t delay_ns = (int64_t)(effect.end_ns - cause.start_ns);
    g_string_append_printf(text, "that was at %.6f s, and this %s %.1f us %s",
                           (double)cause.start_ns / 1e9,
                           effect.flags & CALL_RETURNED ? "returned" : "began",
                           ABS((double)delay_ns) / 1e3, delay_ns < 0 ? "earlier" : "later");
}

static void print_in_words(const ReasonRows *report)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t row = 0; row < report->reasons->len && !text_is_unwanted(); row++) {
        const Reason *reason = load_reason(report, row);
        text_print_line("%s <- %s: %s, %s", report->effect->str, report->cause->str, reason->kind,
                        reason->doubt ? "inferred" : "observed");
        g_string_printf(text, "%s %s%s%s", report->cause->str, reason->action,
                        report->object->len ? " " : "", report->object->str);
        if (reason->delivery)
            append_message(context_channels(report->context), reason->delivery, text);
        text_print_line("  %s", text->str);
        append_times(report->context->tree, reason, g_string_truncate(text, 0));
        if (text->len > 0)
            text_print_line("  %s", text->str);
        if (reason->doubt)
            text_print_line("  inferred, because %s", reason->doubt);
    }
}

static const char *advice_for(const CallTree *tree, const Bitset *chosen)
{
    BITSET_FOR_EACH(id, chosen) {
        const Role role = tree_role_of(tree, id);
        if (role == ROLE_RECEIVE)
            return "no recorded write is known to have sent what was read";
        if (role_is_wait(role) || role == ROLE_LOCK)
            return "such a call has none if it did not have to wait, timed out, never returned, or "
                   "was ended by something that was not recorded";
    }
    return "name the effect, such as a read or a wait";
}

static bool run_why(Shell *shell, const Arguments *arguments, GError **error)
{
    const Graph *graph = arguments->at[1].graph;
    g_autoptr(Bitset) chosen = pattern_select(arguments->at[0].pattern, graph, error);
    if (!chosen)
        return false;
    Context *context = shell_context(shell);
    g_autoptr(GArray) reasons = reasons_find(context, graph, chosen);
    g_autoptr(GString) effect = g_string_new(NULL);
    g_autoptr(GString) cause = g_string_new(NULL);
    g_autoptr(GString) object = g_string_new(NULL);
    const ReasonRows report = {context, graph, reasons, effect, cause, object};
    if (text_wants_json())
        print_as_rows(&report);
    else
        print_in_words(&report);
    if (reasons->len == 0)
        text_note("why: %u matched, and none has a known cause; %s", bitset_count(chosen),
                  advice_for(context->tree, chosen));
    return true;
}

static const Command commands[] = {
    {.name = "why",
     .parameters = {REQUIRED(ARG_PATTERN, "PATTERN"), GRAPH_OR_G},
     .run = run_why,
     .help = "Show what caused each member that matches, and the evidence",
     .example = "why pthread_start_thread"},
};
COMMAND_TOPIC("Reports", commands)
