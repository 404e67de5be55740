/* Reads the samples that `perf script` prints. */
#include "graphsh/import/importer.h"
#include "graphsh/import/perf_line.h"

#include <inttypes.h>

enum {
    PERF_MAX_FRAMES = 127, /* kernel.perf_event_max_stack, and perf script's --max-stack */
    ADDRESS_WIDTH = 16,
    TAB_WIDTH = 8,
    MAX_LISTED_EVENTS = 20,
};

typedef struct {
    Input *input;
    GString *scratch;
    char *chosen;      /* the event in use, once that is known */
    GPtrArray *others; /* the names of the first few events left out */
    uint64_t left_out;
    bool has_times, has_modules; /* as the file's samples have shown */

    /* The sample being read. Its spans are in `line`. */
    bool is_open, is_wanted, has_chain;
    GString *line;
    PerfHeading heading;
    uint32_t real_frames;
    bool last_says_inlined;
    uint64_t line_without_module; /* of the last frame, if others have one; else 0 */
} PerfScriptReader;

/* A program's own output may be "200 OK (cached)". */
static bool is_surely_frame(Span line, const PerfFrame *frame)
{
    return *frame->module.start == '/' || *frame->module.start == '[' || frame->says_inlined ||
           memmem(line.start, line.length, "+0x", 3);
}

static bool claims_line(const char *indented)
{
    const char *line = skip_blanks(indented);
    PerfHeading heading;
    PerfFrame frame;
    if (perf_parse_heading(line, &heading))
        return heading.has_time && heading.has_tid &&
               (*heading.rest == '\0' || (heading.has_period && heading.event.length > 0) ||
                perf_parse_frame(span_of(heading.rest), &frame));
    return perf_parse_frame(span_of(line), &frame) && is_surely_frame(span_of(line), &frame) &&
           (line > indented || frame.address > UINT32_MAX) && folded_likeness(line) == FOLDED_NOT;
}

static bool is_wanted(const PerfScriptReader *reader, Span event)
{
    const char *asked = reader->input->event;
    if (asked)
        return span_is(event, asked) || span_is(perf_event_without_modifiers(event), asked);
    return !reader->chosen || span_is(event, reader->chosen);
}

static void leave_out(PerfScriptReader *reader)
{
    const char *event = span_assign(reader->scratch, reader->heading.event);
    reader->left_out++;
    if (reader->others->len < MAX_LISTED_EVENTS &&
        !g_ptr_array_find_with_equal_func(reader->others, event, g_str_equal, NULL))
        g_ptr_array_add(reader->others, g_strdup(event));
}

static TreeThreadId find_thread(PerfScriptReader *reader)
{
    const PerfHeading *heading = &reader->heading;
    TreeThread thread = {.pid = heading->pid,
                         .tid = heading->tid,
                         .name = span_assign(reader->scratch, heading->command)};
    if (!heading->has_tid)
        return input_thread(reader->input, thread.name, &thread);
    /* Each CPU has its own idle thread, and all of them are number 0. */
    char key[sizeof "4294967295/4294967295"];
    g_snprintf(key, sizeof key, "%u/%u", heading->tid, heading->tid ? heading->pid : heading->cpu);
    return input_thread(reader->input, key, &thread);
}

static SampleUnit find_unit(PerfScriptReader *reader)
{
    Span event = perf_event_without_modifiers(reader->heading.event);
    bool has_period = reader->heading.has_period;
    if (has_period && (span_is(event, "cpu-clock") || span_is(event, "task-clock")))
        return SAMPLE_UNIT_CPU;
    if (event.length == 0)
        return has_period ? (SampleUnit){"events", "count"} : SAMPLE_UNIT_COUNT;
    return (SampleUnit){span_assign(reader->scratch, event), has_period ? "count" : "samples"};
}

/* perf gives inlined frames no module: they have that of the frame that they are inlined in. */
static void copy_module(Input *input, Span module)
{
    TextFrame *frames = (TextFrame *)input->frames->data;
    for (guint i = input->frames->len; i > 0 && frames[i - 1].is_inlined; i--)
        frames[i - 1].symbol =
            symbols_find(input->symbols, frames[i - 1].symbol->given_name, module, NAME_NATIVE);
}

static void add_frame(PerfScriptReader *reader, const PerfFrame *given)
{
    Input *input = reader->input;
    if (input->ended_early)
        return;
    /* perf also says "inlined" of any frame whose symbol and debug information differ in name. */
    TextFrame *callee = input_last_frame(input);
    if (callee && reader->last_says_inlined && callee->address == given->address) {
        callee->is_inlined = true;
        if (given->module.length > 0)
            copy_module(input, given->module);
    } else {
        reader->real_frames++;
    }
    reader->last_says_inlined = given->says_inlined;
    TextSymbol *symbol = symbols_find(input->symbols, given->name, given->module, NAME_NATIVE);
    input_add_frame(input,
                    &(TextFrame){.symbol = symbol, .has_address = true, .address = given->address});
}

/* A frame without its module was cut short, unless a source line went on to say "inlined". */
static void check_last_frame(PerfScriptReader *reader)
{
    Input *input = reader->input;
    if (reader->line_without_module == 0)
        return;
    input_complain(input, reader->line_without_module, BAD_FRAME);
    g_array_set_size(input->frames, input->frames->len - 1);
    input->ended_early = true;
    reader->line_without_module = 0;
}

static void end_sample(PerfScriptReader *reader)
{
    Input *input = reader->input;
    const PerfHeading *heading = &reader->heading;
    check_last_frame(reader);
    PerfFrame only;
    bool has_only =
        reader->is_open && !reader->has_chain && perf_parse_frame(span_of(heading->rest), &only);
    /* perf does print samples without frames, but a program may print "worker 3 ready:". */
    bool is_sample =
        reader->is_open &&
        (reader->has_chain || (has_only && is_surely_frame(span_of(heading->rest), &only)) ||
         (heading->has_time && heading->has_tid && (heading->has_period || !*heading->rest)) ||
         (reader->chosen && heading->event.length > 0 && span_is(heading->event, reader->chosen)));
    reader->is_open = false;
    if (is_sample && reader->is_wanted) {
        if (has_only)
            add_frame(reader, &only);
        if (!reader->chosen)
            reader->chosen = span_copy(heading->event);
        reader->has_times = heading->has_time;
        input->ended_early |= has_only || reader->real_frames == PERF_MAX_FRAMES;
        Evidence sample = {.kind = EVIDENCE_SAMPLE,
                           .thread = find_thread(reader),
                           .weight = heading->has_period ? heading->period : 1};
        sample.unit = find_unit(reader);
        input_add_stack(input, sample);
    } else if (is_sample) {
        leave_out(reader);
    }
    input_drop_stack(input);
}

static bool read_heading(PerfScriptReader *reader, const char *line)
{
    PerfHeading heading;
    PerfFrame frame;
    if (!perf_parse_heading(line, &heading))
        return false;
    bool expects_time = reader->has_times || (reader->is_open && reader->heading.has_time);
    if (heading.has_time ? heading.event.length == 0 && *heading.rest &&
                               !perf_parse_frame(span_of(heading.rest), &frame)
                         : expects_time)
        return false;
    end_sample(reader);
    perf_parse_heading(g_string_assign(reader->line, line)->str, &reader->heading);
    reader->is_open = !g_str_has_prefix(heading.event.start, "PERF_RECORD_");
    reader->is_wanted = is_wanted(reader, heading.event);
    reader->has_chain = false;
    reader->real_frames = 0;
    return true;
}

static bool read_frame(PerfScriptReader *reader, Span line)
{
    Input *input = reader->input;
    PerfFrame frame;
    if (!perf_parse_frame(line, &frame))
        return false;
    if (!is_surely_frame(line, &frame) &&
        line.start + strcspn(line.start, " \t") - input->lines.text->str < ADDRESS_WIDTH)
        return false;
    check_last_frame(reader);
    reader->has_chain = true;
    if (!reader->is_open) {
        input_complain(input, input->lines.number,
                       "this frame has no sample's heading above it; it is left out");
    } else if (reader->is_wanted && !input->ended_early) {
        add_frame(reader, &frame);
        if (frame.module.length > 0)
            reader->has_modules = true;
        else if (reader->has_modules && !frame.says_inlined)
            reader->line_without_module = input->lines.number;
    }
    return true;
}

/* With -F +srcline, a frame is followed by "FILE:LINE [(inlined)]". */
static bool read_source_line(PerfScriptReader *reader, Span line)
{
    Input *input = reader->input;
    TextFrame *frame = input_last_frame(input);
    if (!frame || input->ended_early || frame->file || line.start == input->lines.text->str)
        return false;
    bool says_inlined = span_drop_suffix(&line, " (inlined)");
    uint32_t number;
    if (memchr(line.start, ' ', line.length))
        return false;
    if (span_drop_id(&line, ':', &number) && number > 0) {
        frame->file = symbols_keep(input->symbols, line);
        frame->line = number;
    }
    if (says_inlined) {
        reader->last_says_inlined = true;
        reader->line_without_module = 0;
    }
    return true;
}

static bool looks_like_frame(const char *line)
{
    return strstr(line, "+0x") ||
           (g_str_has_suffix(line, ")") && (strstr(line, " (/") || strstr(line, " ([")));
}

/* perf indents an address with a tab, which may have been turned into spaces. */
static bool is_cut_address(const PerfScriptReader *reader, Span line)
{
    const char *whole = reader->input->lines.text->str;
    return reader->is_open && line.length > 0 &&
           (*whole == '\t' || line.start - whole >= TAB_WIDTH) &&
           strspn(line.start, "0123456789abcdef") == line.length;
}

/* The frames below it must not join the sample above. */
static bool looks_like_heading(const PerfScriptReader *reader, Span line)
{
    Span event = reader->heading.event;
    return event.length > 0 && span_drop_suffix(&line, ":") && line.length >= event.length &&
           span_equal(event, span_between(span_end(line) - event.length, span_end(line)));
}

static void read_line(PerfScriptReader *reader, const char *line)
{
    Input *input = reader->input;
    Span text = span_between(line, input->lines.text->str + input->lines.text->len);
    bool is_comment = line[0] == '#' && (line[1] == '\0' || is_blank(line[1]));
    if (is_comment || read_heading(reader, line) || read_frame(reader, text))
        return;
    if (looks_like_heading(reader, text)) {
        end_sample(reader);
        input_complain(input, input->lines.number, "cannot read this sample's heading");
    } else if (looks_like_frame(line) || is_cut_address(reader, text)) {
        check_last_frame(reader);
        input_bad_frame(input);
    } else {
        read_source_line(reader, text);
    }
}

static void note_other_events(PerfScriptReader *reader)
{
    Input *input = reader->input;
    if (reader->left_out == 0)
        return;
    g_ptr_array_add(reader->others, NULL);
    g_autofree char *others = g_strjoinv(", ", (char **)reader->others->pdata);
    if (!reader->chosen)
        input_fail(input, "it has no samples of %s, only of %s", input->event, others);
    else if (!input->event)
        input_note(input,
                   "using %s, its first event; %" PRIu64
                   " samples of %s are left out (choose with --event)",
                   reader->chosen, reader->left_out, others);
}

static void read_script(Input *input)
{
    g_autoptr(GString) scratch = g_string_new(NULL);
    g_autoptr(GString) heading = g_string_new(NULL);
    g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
    PerfScriptReader reader = {
        .input = input, .scratch = scratch, .line = heading, .others = others};
    input->may_cut_silently = true;
    for (const char *line; (line = input_next_line(input));)
        read_line(&reader, line);
    end_sample(&reader);
    note_other_events(&reader);
    g_free(reader.chosen);
}

const Importer perf_importer = {
    .name = "perf",
    .advice = "run `perf record -g`, then `perf script` with its usual fields",
    .has_events = true,
    .claims = claims_line,
    .read = read_script,
};
