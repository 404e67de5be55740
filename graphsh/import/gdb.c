/* Reads what gdb prints when it runs `bt` at breakpoints, or for all threads. */
#include "collector/trace/fail.h"
#include "graphsh/import/gdb_stack.h"
#include "graphsh/import/gdb_threads.h"
#include "graphsh/import/lines.h"

#include <inttypes.h>
#include <string.h>

#define BLANKS " \t"

enum { MAX_WRAPPED_LINES = 200 };

typedef struct {
    Input *input;
    TreeBuilder *builder;
    GdbThreads *threads;
    EvidenceKind next_kind;
    bool echo_follows;

    /* The backtrace being read. It lasts until the next begins, as the program may print in it. */
    GdbStack *stack;
    Evidence evidence;
    uint64_t next_number;
    bool ended_early;
    bool may_be_echo; /* if it has one frame, that only shows where a thread stands */

    /* The frame being read, which may go on in the next line. */
    GString *frame;
    uint64_t frame_number, frame_line; /* frame_line is 0 if there is none */
    uint32_t wraps;

    uint64_t stacks, first_bad_line;
} Reader;

/* What gdb leaves at the start of a line when its input is not a terminal, or its pager ran. */
static const char *skip_prompts(const char *line)
{
    for (;;) {
        line += strspn(line, BLANKS);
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

static bool end_stack(Reader *reader, GError **error)
{
    uint32_t size = gdb_stack_size(reader->stack);
    bool ended_early = reader->ended_early;
    reader->ended_early = false;
    reader->next_number = 0;
    if (size == 0)
        return true;
    reader->evidence.input_frames = size;
    reader->evidence.frame = gdb_stack_take(reader->stack, ended_early);
    if (size == 1 && reader->may_be_echo)
        return true;
    reader->stacks++;
    return builder_add(reader->builder, &reader->evidence, error);
}

static void begin_stack(Reader *reader)
{
    reader->evidence = (Evidence){
        .kind = reader->next_kind,
        .thread = gdb_threads_current(reader->threads),
        .call = NO_ID,
        .weight = 1,
        .unit = SAMPLE_UNIT_COUNT,
    };
    reader->may_be_echo = reader->echo_follows;
    reader->echo_follows = false;
}

static void complain(Reader *reader, uint64_t line, const char *problem)
{
    if (reader->first_bad_line == 0)
        reader->first_bad_line = line;
    input_complain(reader->input, line, problem);
}

static bool end_frame(Reader *reader, GError **error)
{
    uint64_t line = reader->frame_line, number = reader->frame_number;
    if (line == 0)
        return true;
    reader->frame_line = 0;

    GdbFrame frame;
    if (!gdb_frame_parse(reader->frame->str, &frame)) {
        /* With any other number it is more likely the program's output than one of these frames. */
        bool was_next = number == reader->next_number;
        reader->ended_early |= was_next;
        complain(reader, line,
                 was_next && number > 0 ? "cannot read this frame; its stack is cut here"
                                        : "cannot read this line as a frame; it is left out");
        return true;
    }
    if (number == 0) {
        if (!end_stack(reader, error))
            return false;
        begin_stack(reader);
    }
    if (reader->ended_early)
        return true;
    if (number != reader->next_number) {
        bool skips = number > reader->next_number;
        reader->ended_early = skips;
        complain(reader, line,
                 skips ? "the frames before this one are missing; it and its callers are left out"
                       : "this frame does not follow the one before; it is left out");
        return true;
    }
    gdb_stack_add(reader->stack, &frame);
    reader->next_number++;
    return true;
}

/* gdb indents the rest of a wrapped frame, but also the variables that `bt full` prints. */
static bool continues_frame(const Reader *reader, const char *line, const char *text)
{
    if (reader->frame_line == 0 || text == line || reader->wraps == MAX_WRAPPED_LINES)
        return false;
    GdbFrame frame;
    if (!gdb_frame_parse(reader->frame->str, &frame))
        return true;
    return g_str_has_suffix(reader->frame->str, ")") &&
           (g_str_has_prefix(text, "at ") || g_str_has_prefix(text, "from "));
}

static bool read_remark(Reader *reader, const char *text, GError **error)
{
    if (g_str_has_prefix(text, "(More stack frames follow") ||
        g_str_has_prefix(text, "Backtrace stopped:") ||
        g_str_has_prefix(text, "Cannot access memory at address") || strcmp(text, "Quit") == 0) {
        reader->ended_early = true;
        return true;
    }
    GdbLine kind = gdb_threads_read_line(reader->threads, text);
    if (kind == GDB_LINE_OTHER)
        return true;
    reader->echo_follows = kind == GDB_LINE_SELECT;
    reader->next_kind =
        kind == GDB_LINE_PAUSE || kind == GDB_LINE_SELECT ? EVIDENCE_SAMPLE : EVIDENCE_ENTRY;
    return end_stack(reader, error);
}

static bool read_line(Reader *reader, const char *line, uint64_t line_number, GError **error)
{
    const char *text = skip_prompts(line);
    if (*text == '\0')
        return true;
    uint64_t number;
    const char *frame = gdb_frame_number(text, &number);
    if (!frame && continues_frame(reader, line, text)) {
        if (!g_str_has_suffix(reader->frame->str, "("))
            g_string_append_c(reader->frame, ' ');
        g_string_append(reader->frame, text);
        reader->wraps++;
        return true;
    }
    if (!end_frame(reader, error))
        return false;
    if (!frame)
        return read_remark(reader, text, error);
    g_string_assign(reader->frame, frame);
    reader->frame_number = number;
    reader->frame_line = line_number;
    reader->wraps = 0;
    return true;
}

static bool read_log(Input *input, TreeBuilder *builder, GError **error)
{
    g_autoptr(GdbThreads) threads = gdb_threads_new(builder);
    g_autoptr(GdbStack) stack = gdb_stack_new(builder_stacks(builder));
    g_autoptr(GString) frame = g_string_new(NULL);
    Reader reader = {
        .input = input,
        .builder = builder,
        .threads = threads,
        .next_kind = EVIDENCE_ENTRY,
        .stack = stack,
        .frame = frame,
    };
    g_auto(Lines) lines = lines_open(input);
    while (lines_next(&lines))
        if (!read_line(&reader, lines.text->str, lines.number, error))
            return false;
    if (!end_frame(&reader, error) || !end_stack(&reader, error))
        return false;
    if (reader.stacks == 0 && reader.first_bad_line == 0)
        return fail(error, "%s has no backtrace; run bt at each stop", input->path);
    if (reader.stacks == 0)
        return fail(error, "%s:%" PRIu64 ": this is not a gdb frame, and the file has no backtrace",
                    input->path, reader.first_bad_line);
    return true;
}

static bool recognises_log(const Input *input)
{
    g_auto(Lines) lines = lines_open(input);
    uint64_t number;
    while (lines_next(&lines))
        if (gdb_frame_number(skip_prompts(lines.text->str), &number) && number == 0)
            return true;
    return false;
}

const Importer gdb_importer = {
    .description = "a gdb log with backtraces",
    .recognises = recognises_log,
    .read = read_log,
};
