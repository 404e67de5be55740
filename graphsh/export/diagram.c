#include "graphsh/export/diagram.h"

#include "common/fail.h"
#include "common/order.h"
#include "graphsh/format/visible.h"
#include "graphsh/requests/exchanges.h"

#include <string.h>

enum { NOTE_COLUMNS = 100, MAX_INDENT = 16 };

/* Both languages drop ordinary spaces at the start of a line. */
#define INDENT "· "

typedef struct {
    const DiagramSyntax *syntax;
    FILE *stream;
    Context *context;
    const json_t *view, *boxes, *lanes;
    bool *is_written; /* by box */
    GArray *steps;    /* the ids of boxes of one lane that follow each other, not yet written */
} Diagram;

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static uint32_t number_of(const json_t *object, const char *key)
{
    return (uint32_t)json_integer_value(json_object_get(object, key));
}

static const json_t *box_at(const Diagram *diagram, uint32_t id)
{
    return json_array_get(diagram->boxes, id);
}

static uint32_t lane_of(const Diagram *diagram, uint32_t id)
{
    return number_of(box_at(diagram, id), "lane");
}

static bool is_outside(const Diagram *diagram, uint32_t id)
{
    return json_is_true(
        json_object_get(json_array_get(diagram->lanes, lane_of(diagram, id)), "outside"));
}

bool diagram_is_plain(const char *text, const char *at)
{
    if (g_ascii_isalnum(*at) || strchr(" ,:()+?", *at))
        return true;
    if (*at == '%')
        return at > text && g_ascii_isdigit(at[-1]) && at[1] == ' ';
    /* These are marks only when they are doubled, or begin a line. */
    return strchr("_-./", *at) && at > text && at[-1] != *at && at[1] != *at;
}

static void append_escaped(const Diagram *diagram, GString *text, const char *line)
{
    g_string_append(text, text->len ? diagram->syntax->line_break : "");
    for (const char *at = line; *at; at = g_utf8_next_char(at)) {
        if (diagram->syntax->is_special(line, at))
            diagram->syntax->append_code(text, g_utf8_get_char(at));
        else
            g_string_append_unichar(text, g_utf8_get_char(at));
    }
}

/* Appends `line` on a new line. What is too wide for a note goes on after `continuation`. */
static void append_wrapped(const Diagram *diagram, GString *text, const char *line,
                           const char *continuation)
{
    g_autoptr(GString) visible = g_string_new(NULL);
    text_append_visible(visible, line);
    const char *lead = "";
    for (const char *rest = visible->str; *(rest += strspn(rest, " ")); lead = continuation) {
        const size_t length =
            text_width(rest) > NOTE_COLUMNS ? text_break(rest, NOTE_COLUMNS) : strlen(rest);
        g_autofree char *part = g_strdup_printf("%s%.*s", lead, (int)length, rest);
        append_escaped(diagram, text, g_strchomp(part));
        rest += length;
    }
}

static void append_line(const Diagram *diagram, GString *text, const char *line)
{
    append_wrapped(diagram, text, line, "");
}

static void write_page_note(const Diagram *diagram, const GString *text)
{
    if (text->len > 0)
        diagram->syntax->write_note(diagram->stream, NOTE_PAGE,
                                    (uint32_t)json_array_size(diagram->lanes) - 1, text->str);
}

static void append_repeat(const Diagram *diagram, uint32_t id, GString *line)
{
    size_t i;
    const json_t *repeat;
    json_array_foreach(json_object_get(diagram->view, "repeats"), i, repeat)
    {
        const uint32_t first = number_of(repeat, "first"), last = number_of(repeat, "last");
        if (first <= id && id <= last)
            g_string_append_printf(line, " ×%u", number_of(repeat, "count"));
    }
}

static GString *next_remark(GString *remarks)
{
    return g_string_append(remarks, remarks->len ? ", " : "");
}

/* In words, since notes would hide activation bars, which PlantUML allows only at messages. */
static void append_holds(const Diagram *diagram, uint32_t id, GString *remarks)
{
    const json_t *locks = json_object_get(diagram->view, "locks");
    for (uint32_t other = id; other-- > 0 && lane_of(diagram, other) == lane_of(diagram, id);) {
        const json_t *box = box_at(diagram, other);
        if (!json_object_get(box, "held_to") ||
            number_of(box, "held_to") < number_of(box_at(diagram, id), "row"))
            continue;
        const bool has_key = json_object_get(box, "lock");
        g_string_append_printf(
            next_remark(remarks), "holding %s",
            has_key ? text_of(json_array_get(locks, number_of(box, "lock")), "key") : "a lock");
    }
}

/* "· · fdatasync (91% disk, took 12 ms, holding A) at 1.2 ms". A deep step has its depth in
 * figures. */
static void append_step(const Diagram *diagram, uint32_t id, uint32_t indent, GString *text)
{
    const json_t *box = box_at(diagram, id);
    g_autoptr(GString) remarks = g_string_new(text_of(box, "badge"));
    if (*text_of(box, "detail"))
        g_string_append(next_remark(remarks), text_of(box, "detail"));
    append_holds(diagram, id, remarks);
    g_autoptr(GString) line = g_string_new(NULL);
    for (uint32_t i = 0; i < MIN(indent, MAX_INDENT); i++)
        g_string_append(line, INDENT);
    if (indent > MAX_INDENT)
        g_string_append_printf(line, "(%u) ", indent);
    g_string_append(line, text_of(box, "label"));
    append_repeat(diagram, id, line);
    if (remarks->len > 0)
        g_string_append_printf(line, " (%s)", remarks->str);
    if (*text_of(box, "time"))
        g_string_append_printf(line, " at %s", text_of(box, "time"));
    append_wrapped(diagram, text, line->str, "… ");
}

static void finish_note(Diagram *diagram, DiagramNote kind)
{
    if (diagram->steps->len == 0)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    FOR_EACH(uint32_t, id, diagram->steps)
        append_step(diagram, *id, kind == NOTE_STEPS ? number_of(box_at(diagram, *id), "depth") : 0,
                    text);
    diagram->syntax->write_note(diagram->stream, kind,
                                lane_of(diagram, g_array_index(diagram->steps, uint32_t, 0)),
                                text->str);
    g_array_set_size(diagram->steps, 0);
}

/* "GET" or "reply: 200", if that is true of all that a box's call moved. */
static void append_message_name(const Diagram *diagram, uint32_t id, GString *text)
{
    const json_t *invocation = json_object_get(box_at(diagram, id), "invocation");
    if (!invocation || tree_trace_count(diagram->context->tree) == 0)
        return;
    const Exchanges *exchanges = context_exchanges(diagram->context);
    uint32_t count;
    const ExchangeShare *shares =
        exchanges_shares(exchanges, (InvocationId)json_integer_value(invocation), &count);
    const char *name = NULL;
    for (uint32_t i = 0; i < count; i++) {
        const Exchange *exchange = exchanges_get(exchanges, shares[i].exchange);
        const char *own = shares[i].is_reply ? exchange->status : exchange->operation;
        if (!own || (name && !g_str_equal(name, own)) || shares[i].is_reply != shares->is_reply)
            return;
        name = own;
    }
    if (!name)
        return;
    g_autofree char *line = g_strconcat(shares->is_reply ? "reply: " : "", name, NULL);
    append_line(diagram, text, line);
}

/* Without `has_step`, the step is in a note just above. */
static void write_arrow(Diagram *diagram, const json_t *arrow, bool has_step)
{
    const uint32_t from = number_of(arrow, "from"), to = number_of(arrow, "to");
    const char *style = text_of(arrow, "style");
    g_autoptr(GString) text = g_string_new(NULL);
    if (strstr(style, "bold"))
        append_message_name(diagram, is_outside(diagram, from) ? to : from, text);
    if (has_step)
        append_step(diagram, from, 0, text);
    else if (strstr(style, "bold"))
        append_line(diagram, text, text_of(box_at(diagram, from), "label"));
    if (is_outside(diagram, to))
        append_step(diagram, to, 0, text);
    if (!g_str_equal(style, "bold") || text->len == 0)
        append_line(diagram, text, text_of(arrow, "tooltip"));
    finish_note(diagram, NOTE_STEPS);
    (void)fprintf(diagram->stream, "L%u %s L%u: %s\n", lane_of(diagram, from),
                  diagram->syntax->arrows[!!strstr(style, "bold")][!!strstr(style, "dashed")],
                  lane_of(diagram, to), text->str);
}

/* Returns how many arrows begin at a box. */
static uint32_t write_arrows_from(Diagram *diagram, uint32_t id, bool has_step)
{
    uint32_t count = 0;
    size_t i;
    const json_t *arrow;
    json_array_foreach(json_object_get(diagram->view, "arrows"), i, arrow)
    {
        if (number_of(arrow, "from") == id) {
            write_arrow(diagram, arrow, has_step);
            count++;
        }
    }
    return count;
}

/* A program that was not traced has no times, so its message comes just before the read. */
static void write_arrows_from_outside(Diagram *diagram, uint32_t id)
{
    size_t i;
    const json_t *arrow;
    json_array_foreach(json_object_get(diagram->view, "arrows"), i,
                       arrow) if (number_of(arrow, "to") == id &&
                                  is_outside(diagram, number_of(arrow, "from")))
        write_arrow(diagram, arrow, true);
}

static void write_box(Diagram *diagram, uint32_t id)
{
    const bool is_long = *text_of(box_at(diagram, id), "state");
    GArray *steps = diagram->steps;
    diagram->is_written[id] = true;
    if (is_long || (steps->len > 0 &&
                    lane_of(diagram, g_array_index(steps, uint32_t, 0)) != lane_of(diagram, id)))
        finish_note(diagram, NOTE_STEPS);
    if (is_long) {
        g_array_append_val(steps, id);
        finish_note(diagram, NOTE_LONG_STEP);
    }
    if (write_arrows_from(diagram, id, !is_long) == 0 && !is_long)
        g_array_append_val(steps, id);
}

/* The boxes of a lane are adjacent and in order. Callers have no time, and go with their event. */
static void write_lane_up_to(Diagram *diagram, uint32_t id)
{
    uint32_t first = id;
    while (first > 0 && !diagram->is_written[first - 1] &&
           lane_of(diagram, first - 1) == lane_of(diagram, id))
        first--;
    write_arrows_from_outside(diagram, id);
    for (; first <= id; first++)
        write_box(diagram, first);
}

static uint32_t rank_of(const Diagram *diagram, uint32_t id)
{
    return number_of(box_at(diagram, id), "number") ?: UINT32_MAX;
}

static int compare_in_time(const void *left, const void *right, void *diagram)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(rank_of(diagram, a), rank_of(diagram, b)) ?: COMPARE(a, b);
}

static void write_steps(Diagram *diagram)
{
    g_autoptr(GArray) order = ARRAY_OF(uint32_t);
    for (uint32_t id = 0; id < json_array_size(diagram->boxes); id++)
        if (!is_outside(diagram, id))
            g_array_append_val(order, id);
    g_array_sort_with_data(order, compare_in_time, diagram);
    FOR_EACH(uint32_t, id, order)
        if (!diagram->is_written[*id])
            write_lane_up_to(diagram, *id);
    finish_note(diagram, NOTE_STEPS);
}

static void write_head(Diagram *diagram)
{
    g_autoptr(GString) text = g_string_new(NULL);
    (void)fputs(diagram->syntax->opening, diagram->stream);
    size_t i;
    const json_t *lane;
    json_array_foreach(diagram->lanes, i, lane)
    {
        append_line(diagram, g_string_truncate(text, 0), text_of(lane, "heading"));
        append_line(diagram, text, text_of(lane, "label"));
        diagram->syntax->write_lane(diagram->stream, (uint32_t)i, text->str);
    }
    /* In a note, as Mermaid cuts off a title that is wider than the lanes. */
    append_line(diagram, g_string_truncate(text, 0), text_of(diagram->view, "title"));
    append_line(diagram, text, text_of(diagram->view, "lead"));
    write_page_note(diagram, text);
}

static void write_foot(Diagram *diagram)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t i;
    const json_t *item;
    json_array_foreach(json_object_get(diagram->view, "locks"), i, item)
    {
        g_autofree char *line = g_strdup_printf("Lock %s is %s: %s", text_of(item, "key"),
                                                text_of(item, "label"), text_of(item, "detail"));
        append_line(diagram, text, line);
    }
    json_array_foreach(json_object_get(diagram->view, "notes"), i, item)
        append_line(diagram, text, json_string_value(item));
    write_page_note(diagram, text);
    (void)fputs(diagram->syntax->closing, diagram->stream);
}

bool diagram_write(const Export *export, const DiagramSyntax *syntax, GError **error)
{
    const json_t *view = export->sequence, *boxes = json_object_get(view, "boxes");
    if (json_array_size(boxes) == 0)
        return fail(error, "the graph is empty, and a sequence diagram needs a step");
    g_autofree bool *is_written = g_new0(bool, json_array_size(boxes));
    g_autoptr(GArray) steps = ARRAY_OF(uint32_t);
    Diagram diagram = {syntax,     export->stream, export->context,
                       view,       boxes,          json_object_get(view, "lanes"),
                       is_written, steps};
    write_head(&diagram);
    write_steps(&diagram);
    write_foot(&diagram);
    if (*text_of(view, "left_out"))
        g_ptr_array_add(export->notes, g_strdup(text_of(view, "left_out")));
    return true;
}
