#include "graphsh/import/importer.h"

#include "common/fail.h"
#include "graphsh/import/cancellation.h"

#include <inttypes.h>

enum { MAX_SHOWN_COMPLAINTS = 10, MAX_STACK_FRAMES = 1000000 };

Input input_open(const char *path, Stream *stream, TreeBuilder *builder, GPtrArray *warnings)
{
    return (Input){
        .path = path,
        .builder = builder,
        .warnings = warnings,
        .symbols = symbols_new(builder_stacks(builder)),
        .lines = lines_open(stream),
        .frames = g_array_new(false, false, sizeof(Frame)),
        .started = g_hash_table_new(NULL, NULL),
        .threads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
}

void input_close(Input *input)
{
    symbols_free(input->symbols);
    lines_close(&input->lines);
    g_array_unref(input->frames);
    g_hash_table_unref(input->started);
    g_hash_table_unref(input->threads);
    g_clear_error(&input->failure);
}

const char *input_next_line(Input *input)
{
    while (!input->failure && lines_next(&input->lines, &input->failure))
        if (input->lines.text->len > 0)
            return skip_blanks(input->lines.text->str);
    return NULL;
}

bool input_fail(Input *input, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return !input->failure && fail(&input->failure, "%s", message);
}

void input_note(Input *input, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(input->warnings, g_strdup_printf("%s: %s", input->path, message));
}

void input_complain(Input *input, uint64_t line, const char *problem)
{
    if (++input->complaints <= MAX_SHOWN_COMPLAINTS)
        g_ptr_array_add(input->warnings,
                        g_strdup_printf("%s:%" PRIu64 ": %s", input->path, line, problem));
}

void input_count_complaints(Input *input)
{
    if (input->complaints > MAX_SHOWN_COMPLAINTS)
        input_note(input, "%" PRIu64 " more lines have such problems",
                   input->complaints - MAX_SHOWN_COMPLAINTS);
}

void input_bad_frame(Input *input)
{
    input_complain(input, input->lines.number, BAD_FRAME);
    input->ended_early = true;
}

static void append_frame(Input *input, const Frame *frame)
{
    if (input->frames->len == MAX_STACK_FRAMES)
        input_fail(input, "a stack is deeper than the limit of %d frames", MAX_STACK_FRAMES);
    else if (!input->ended_early)
        g_array_append_vals(input->frames, frame, 1);
}

void input_add_frame(Input *input, const Frame *frame)
{
    Frame each = *frame;
    while (each.symbol->inlined_in) {
        each.is_inlined = true;
        append_frame(input, &each);
        each = (Frame){.symbol = each.symbol->inlined_in,
                       .has_address = frame->has_address,
                       .address = frame->address};
    }
    each.is_inlined = frame->is_inlined;
    append_frame(input, &each);
}

void input_add_numbered_frame(Input *input, const Frame *frame, uint64_t number, uint64_t line)
{
    if (input->ended_early || number == input->frames->len) {
        input_add_frame(input, frame);
        return;
    }
    input->ended_early = number > input->frames->len;
    input_complain(input, line,
                   input->ended_early
                       ? "the frames before this one are missing; it and its callers are left out"
                       : "this frame does not follow the one before; it is left out");
}

Frame *input_last_frame(Input *input)
{
    GArray *frames = input->frames;
    return frames->len > 0 ? &g_array_index(frames, Frame, frames->len - 1) : NULL;
}

void input_add_stack(Input *input, Evidence evidence)
{
    if (!input->failure) {
        if (evidence.input_frames == 0)
            evidence.input_frames = input->frames->len;
        cancellation_drop_frames(input->frames);
        Backtrace backtrace = {(const Frame *)input->frames->data, input->frames->len,
                               input->ended_early, evidence.kind == EVIDENCE_PATH};
        void *thread = GUINT_TO_POINTER(evidence.thread);
        if (input->cuts_in_silence && backtrace_reaches_start(&backtrace))
            g_hash_table_add(input->started, thread);
        else if (g_hash_table_contains(input->started, thread))
            backtrace.ended_early = true;
        evidence.frame = backtrace_push(&backtrace, input->symbols, builder_stacks(input->builder));
        evidence.call = NO_ID;
        builder_add(input->builder, &evidence, &input->failure);
        input->stacks++;
    }
    input_drop_stack(input);
}

void input_drop_stack(Input *input)
{
    g_array_set_size(input->frames, 0);
    input->ended_early = false;
}

void input_add_dumped_stack(Input *input, const char *key, const TreeThread *thread)
{
    if (input->frames->len > 0)
        input_add_stack(input, (Evidence){.kind = EVIDENCE_SAMPLE,
                                          .thread = input_thread(input, key, thread),
                                          .weight = 1,
                                          .unit = SAMPLE_UNIT_COUNT});
    input_drop_stack(input);
}

TreeThreadId input_thread(Input *input, const char *key, const TreeThread *thread)
{
    const TreeThreadId *known = g_hash_table_lookup(input->threads, key);
    if (known) {
        builder_update_thread(input->builder, *known, thread);
        return *known;
    }
    TreeThreadId id = builder_add_thread(input->builder, thread);
    g_hash_table_insert(input->threads, g_strdup(key), g_memdup2(&id, sizeof id));
    return id;
}
