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

    /* The frame being read, which may go on in the next line. */
    GString *frame;
    uint64_t frame_number, frame_line; /* frame_line is 0 if there is none */
    uint32_t wraps;
} Reader;

/* What gdb leaves at the start of a line when its input is not a terminal, or its pager ran. */
static const char *skip_prompts(const char *line)
{
    for (;;) {
        line = skip_blanks(line);
        const char *pager_end = NULL;
        if (g_str_has_prefix(line, "--Type <") || g_str_has_prefix(line, "---Type <"))
            pager_end = strstr(line + strlen("---"), "--");
        if (pager_end)
            line = pager_end + strspn(pager_end, "-");
        else if (g_str_has_prefix(line, "(gdb)"))
            line += strlen("(gdb)");
        else
            return line;
    }
}

/* gdb prints no address for a frame whose callee is inlined in it. */
static void mark_inlined(GArray *stack)
{
    Frame *frames = (Frame *)stack->data;
    for (guint i = 1; i < stack->len; i++)
        frames[i - 1].is_inlined = !frames[i].has_address &&
                                   frames[i].symbol->source != NAMED_BY_HEDDLE &&
                                   frames[i - 1].symbol->source != NAMED_BY_HEDDLE;
}

static void end_stack(Reader *reader)
{
    Input *input = reader->input;
    if (reader->shows_addresses)
        mark_inlined(input->frames);
    if (input->frames->len > (reader->may_be_echo ? 1 : 0))
        input_add_stack(input, reader->evidence);
    input_drop_stack(input);
}

static void begin_stack(Reader *reader)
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

static Frame convert_frame(Symbols *symbols, const GdbFrame *frame)
{
    Span name = frame->name;
    if (frame->is_mark)
        name = span_of(g_str_has_prefix(name.start, "signal") ? "[signal]" : "[gdb]");
    return (Frame){.symbol = symbols_find(symbols, name, frame->library, NAME_NATIVE),
                   .has_address = frame->has_address,
                   .address = frame->address,
                   .file = symbols_keep(symbols, frame->file),
                   .line = frame->line};
}

static void end_frame(Reader *reader)
{
    Input *input = reader->input;
    uint64_t line = reader->frame_line, number = reader->frame_number;
    if (line == 0)
        return;
    reader->frame_line = 0;

    GdbFrame given;
    if (!gdb_frame_parse(reader->frame->str, &given)) {
        /* With any other number it is more likely the program's output than one of these frames. */
        bool was_next = number == input->frames->len;
        input->ended_early |= was_next;
        input_complain(input, line,
                       was_next && number > 0 ? BAD_FRAME
                                              : "cannot read this line as a frame; it is left out");
        return;
    }
    if (number == 0) {
        end_stack(reader);
        begin_stack(reader);
    }
    reader->shows_addresses |= given.has_address;
    Frame frame = convert_frame(input->symbols, &given);
    input_add_numbered_frame(input, &frame, number, line);
}

/* gdb indents the rest of a wrapped frame, but also the variables that `bt full` prints. */
static bool continues_frame(const Reader *reader, const char *text)
{
    if (reader->frame_line == 0 || text == reader->input->lines.text->str ||
        reader->wraps == MAX_WRAPPED_LINES)
        return false;
    GdbFrame frame;
    if (!gdb_frame_parse(reader->frame->str, &frame))
        return true;
    return g_str_has_suffix(reader->frame->str, ")") &&
           (g_str_has_prefix(text, "at ") || g_str_has_prefix(text, "from "));
}

static void read_remark(Reader *reader, const char *text)
{
    if (g_str_has_prefix(text, "(More stack frames follow") ||
        g_str_has_prefix(text, "Backtrace stopped:") ||
        g_str_has_prefix(text, "Cannot access memory at address") || strcmp(text, "Quit") == 0) {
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

static void read_line(Reader *reader, const char *line)
{
    const char *text = skip_prompts(line);
    if (*text == '\0')
        return;
    uint64_t number;
    const char *frame = gdb_frame_number(text, &number);
    if (!frame && continues_frame(reader, text)) {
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

static void read_log(Input *input)
{
    g_autoptr(GdbThreads) threads = gdb_threads_new(input->builder);
    g_autoptr(GString) frame = g_string_new(NULL);
    Reader reader = {
        .input = input, .threads = threads, .next_kind = EVIDENCE_ENTRY, .frame = frame};
    for (const char *line; (line = input_next_line(input));)
        read_line(&reader, line);
    end_frame(&reader);
    end_stack(&reader);
}

static bool claims_line(const char *line)
{
    uint64_t number;
    return gdb_frame_number(skip_prompts(line), &number) && number == 0;
}

const Importer gdb_importer = {
    .name = "gdb",
    .advice = "run bt at each stop",
    .claims = claims_line,
    .read = read_log,
};
