/* Reads what gdb prints when it runs `bt` at breakpoints, or for all threads. */
#include "graphsh/import/gdb_frame.h"
#include "graphsh/import/gdb_threads.h"
#include "graphsh/import/importer.h"

enum { MAX_WRAPPED_LINES = 200 };

typedef struct {
    Input *input;
    GdbThreads *threads;
    EvidenceKind next_kind;
    bool echo_follows;
    bool shows_addresses; /* not so after `set print address off` */

    /* The backtrace being read. It lasts until the next begins, as the program may print in it. */
    Evidence evidence;
    bool may_be_echo; /* if it has one frame, that only shows where a thread stands */
    bool lacks_innermost;

    /* The frame being read, which may go on in the next line. */
    GString *frame;
    uint64_t frame_number, frame_line; /* frame_line is 0 if there is none */
    uint32_t wraps;

    GString *paged;     /* the part of a line that came before the pager's prompt */
    bool follows_pager; /* the last line was a prompt alone */
} GdbReader;

/* What gdb leaves at the start of a line when its input is not a terminal. */
static const char *skip_prompts(const char *line)
{
    do
        line = skip_blanks(line);
    while (take_text(&line, "(gdb)"));
    return line;
}

/* Finds the pager's prompt, with the user's answer if the terminal has echoed it. */
static bool find_pager(const char *line, Span *prompt)
{
    const char *dash = strchr(line, '-'); /* much quicker than a search for the whole */
    const char *start = dash ? strstr(dash, "--Type <") : NULL,
               *end = start ? strstr(start + 2, "--") : NULL;
    if (!end)
        return false;
    end += 2;
    if (start > line && start[-1] == '-' && take_text(&end, "-"))
        start--;
    if ((*end == 'c' || *end == 'q') && (end[1] == '\0' || strcmp(end + 1, "Quit") == 0))
        end++;
    *prompt = span_between(start, end);
    return true;
}

/* gdb prints no address for a frame whose callee is inlined in it. */
static void mark_inlined(GArray *stack)
{
    TextFrame *frames = (TextFrame *)stack->data;
    for (guint i = 1; i < stack->len; i++)
        frames[i - 1].is_inlined = !frames[i].has_address &&
                                   frames[i].symbol->source != NAMED_BY_HEDDLE &&
                                   frames[i - 1].symbol->source != NAMED_BY_HEDDLE;
}

static void end_stack(GdbReader *reader)
{
    Input *input = reader->input;
    if (reader->shows_addresses)
        mark_inlined(input->frames);
    input->ended_early |= reader->lacks_innermost;
    if (input->frames->len > (reader->may_be_echo ? 1 : 0))
        input_add_stack(input, reader->evidence);
    reader->lacks_innermost = false;
    input_drop_stack(input);
}

static void begin_stack(GdbReader *reader)
{
    reader->evidence = (Evidence){
        .kind = reader->next_kind,
        .thread = gdb_threads_current(reader->threads),
        .weight = 1,
        .unit = SAMPLE_UNIT_COUNT,
    };
    reader->may_be_echo = reader->echo_follows;
    reader->echo_follows = false;
}

static TextFrame convert_frame(Symbols *symbols, const GdbFrame *frame)
{
    Span name = frame->name;
    if (frame->is_mark)
        name = span_of(begins_with(name.start, "signal") ? "[signal]" : "[gdb]");
    return (TextFrame){.symbol = symbols_find(symbols, name, frame->library, NAME_NATIVE),
                       .has_address = frame->has_address,
                       .address = frame->address,
                       .file = symbols_keep(symbols, frame->file),
                       .line = frame->line};
}

/* The callers are known even so. They may also be what `up` has shown, and then stop early. */
static void begin_without_innermost(GdbReader *reader, uint64_t line)
{
    Input *input = reader->input;
    if (!input->ended_early)
        input_complain(input, line, "frame #0 is missing; a function without a name stands for it");
    input_drop_stack(input);
    begin_stack(reader);
    reader->lacks_innermost = true;
    input_add_frame(
        input, &(TextFrame){.symbol = symbols_find(input->symbols, NO_SPAN, NO_SPAN, NAME_NATIVE)});
}

static void end_frame(GdbReader *reader)
{
    Input *input = reader->input;
    uint64_t line = reader->frame_line, number = reader->frame_number;
    if (line == 0)
        return;
    reader->frame_line = 0;

    GdbFrame given;
    if (!gdb_frame_parse(reader->frame->str, &given)) {
        input_bad_numbered_frame(input, number, line);
        return;
    }
    if (number == 0) {
        end_stack(reader);
        begin_stack(reader);
    } else if (number == 1 && input->frames->len == 0) {
        begin_without_innermost(reader, line);
    }
    reader->shows_addresses |= given.has_address;
    TextFrame frame = convert_frame(input->symbols, &given);
    input_add_numbered_frame(input, &frame, number, line);
}

/* gdb indents the rest of a wrapped frame, but also the variables that `bt full` prints. */
static bool continues_frame(const GdbReader *reader, const char *text, bool is_indented)
{
    if (reader->frame_line == 0 || !is_indented || reader->wraps == MAX_WRAPPED_LINES)
        return false;
    GdbFrame frame;
    if (!gdb_frame_parse(reader->frame->str, &frame))
        return true;
    return g_str_has_suffix(reader->frame->str, ")") &&
           (begins_with(text, "at ") || begins_with(text, "from "));
}

static void read_remark(GdbReader *reader, const char *text)
{
    if (begins_with(text, "(More stack frames follow") || begins_with(text, "Backtrace stopped:") ||
        begins_with(text, "Cannot access memory at address") || strcmp(text, "Quit") == 0) {
        reader->input->ended_early = true;
        return;
    }
    GdbLine kind = gdb_threads_read_line(reader->threads, text);
    if (kind == GDB_LINE_OTHER)
        return;
    reader->echo_follows = kind == GDB_LINE_SELECT;
    reader->next_kind =
        kind == GDB_LINE_PAUSE || kind == GDB_LINE_SELECT ? EVIDENCE_SAMPLE : EVIDENCE_ENTRY;
    end_stack(reader);
}

static void read_line(GdbReader *reader, const char *line)
{
    const char *text = skip_prompts(line);
    if (*text == '\0')
        return;
    uint64_t number;
    const char *frame = gdb_frame_number(text, &number);
    if (!frame && continues_frame(reader, text, text != line)) {
        if (!g_str_has_suffix(reader->frame->str, "("))
            g_string_append_c(reader->frame, ' ');
        g_string_append(reader->frame, text);
        reader->wraps++;
        return;
    }
    end_frame(reader);
    if (!frame) {
        read_remark(reader, text);
        return;
    }
    g_string_assign(reader->frame, frame);
    reader->frame_number = number;
    reader->frame_line = reader->input->lines.number;
    reader->wraps = 0;
}

/* Whether it cannot be the rest of a line that the pager has interrupted. */
static bool begins_line(const char *line)
{
    uint64_t number;
    line = skip_blanks(line);
    return gdb_frame_number(line, &number) || strcmp(line, "Quit") == 0 ||
           begins_with(line, "(gdb)") ||
           (take_text(&line, "Thread ") && g_ascii_isdigit(*line) && line[1] != 'x');
}

/* In text copied from a terminal, a prompt in mid-frame has a line to itself. */
static bool resumes_frame(const GdbReader *reader, const char *line)
{
    GdbFrame frame;
    return reader->follows_pager && reader->frame_line > 0 && !is_blank(*line) &&
           !begins_line(line) &&
           (!gdb_frame_parse(reader->frame->str, &frame) || !strchr(line, ' '));
}

static void read_paged(GdbReader *reader)
{
    if (resumes_frame(reader, reader->paged->str))
        g_string_append(reader->frame, reader->paged->str);
    else
        read_line(reader, reader->paged->str);
    g_string_truncate(reader->paged, 0);
    reader->follows_pager = false;
}

/* The pager interrupts at any column, and the line goes on after its prompt. */
static void read_through_pager(GdbReader *reader, const char *line)
{
    Span prompt;
    bool has_prompt = find_pager(line, &prompt);
    if (!has_prompt && !reader->follows_pager && reader->paged->len == 0) {
        read_line(reader, line);
        return;
    }
    for (;; has_prompt = find_pager(line, &prompt)) {
        if (reader->paged->len > 0 && begins_line(line))
            read_paged(reader);
        if (!has_prompt)
            break;
        if (reader->paged->len > 0 || skip_blanks(line) < prompt.start)
            g_string_append_len(reader->paged, line, prompt.start - line);
        else
            reader->follows_pager = true;
        line = span_end(prompt);
    }
    g_string_append(reader->paged, line);
    if (*line)
        read_paged(reader);
}

static void read_log(Input *input)
{
    g_autoptr(GdbThreads) threads = gdb_threads_new(input->builder);
    g_autoptr(GString) frame = g_string_new(NULL);
    g_autoptr(GString) paged = g_string_new(NULL);
    GdbReader reader = {.input = input,
                        .threads = threads,
                        .next_kind = EVIDENCE_ENTRY,
                        .frame = frame,
                        .paged = paged};
    while (input_next_line(input))
        read_through_pager(&reader, input->lines.text->str);
    read_paged(&reader);
    end_frame(&reader);
    end_stack(&reader);
}

static bool claims_line(const char *line)
{
    uint64_t number;
    Span prompt;
    if (find_pager(line, &prompt))
        return true;
    const char *frame = gdb_frame_number(skip_prompts(line), &number);
    return frame && number <= 1 && gdb_frame_begins(frame);
}

const Importer gdb_importer = {
    .name = "gdb",
    .advice = "run bt at each stop",
    .claims = claims_line,
    .read = read_log,
};
