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
        .frames = ARRAY_OF(TextFrame),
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

static void append_frame(Input *input, const TextFrame *frame)
{
    if (input->frames->len == 0)
        input->source = input->lines.source;
    if (input->frames->len == MAX_STACK_FRAMES)
        input_fail(input, "a stack is deeper than the limit of %d frames", MAX_STACK_FRAMES);
    else if (!input->ended_early)
        g_array_append_vals(input->frames, frame, 1);
}

void input_add_frame(Input *input, const TextFrame *frame)
{
    TextFrame each = *frame;
    while (each.symbol->inlined_in) {
        each.is_inlined = true;
        append_frame(input, &each);
        each = (TextFrame){.symbol = each.symbol->inlined_in,
                           .has_address = frame->has_address,
                           .address = frame->address};
    }
    each.is_inlined = frame->is_inlined;
    append_frame(input, &each);
}

void input_add_logged_frame(Input *input, const TextFrame *frame)
{
    uint32_t source = input->lines.source;
    if (input->frames->len == 0 || source == input->source || source == 0 || input->source == 0)
        input_add_frame(input, frame);
    else
        input_complain(input, input->lines.number,
                       "another process wrote this frame than those before; it is left out");
}

void input_add_numbered_frame(Input *input, const TextFrame *frame, uint64_t number, uint64_t line)
{
    if (input->ended_early || (number == input->frames->len && !input->is_closed)) {
        input_add_frame(input, frame);
    } else if (number < input->frames->len || input->is_closed) {
        /* A repeat of the last frame does no harm. Any other may be of a stack without its #0. */
        const TextFrame *last = input_last_frame(input);
        input->is_closed |= !last || last->symbol != frame->symbol;
        input_complain(input, line, "this frame does not follow the one before; it is left out");
    } else {
        input->ended_early = true;
        input_complain(input, line,
                       "the frames before this one are missing; it and its callers are left out");
    }
}

void input_bad_numbered_frame(Input *input, uint64_t number, uint64_t line)
{
    bool was_next = number == input->frames->len && !input->is_closed;
    input->ended_early |= was_next;
    input->is_closed |= number == 0 && !was_next;
    input_complain(input, line,
                   was_next && number > 0 ? BAD_FRAME
                                          : "cannot read this line as a frame; it is left out");
}

/* The frames of a recursion share an address too, but there the first name comes again. */
void input_note_inlining(Input *input, const TextFrame *caller)
{
    TextFrame *callee = input_last_frame(input);
    if (callee && callee->address == caller->address && caller->symbol != input->first_at_address)
        callee->is_inlined = true;
    else
        input->first_at_address = caller->symbol;
}

TextFrame *input_last_frame(Input *input)
{
    GArray *frames = input->frames;
    return frames->len > 0 ? &g_array_index(frames, TextFrame, frames->len - 1) : NULL;
}

void input_add_stack(Input *input, Evidence evidence)
{
    if (!input->failure) {
        if (evidence.input_frames == 0)
            evidence.input_frames = input->frames->len;
        cancellation_drop_frames(input->frames);
        Backtrace backtrace = {(const TextFrame *)input->frames->data, input->frames->len,
                               input->ended_early,
                               evidence.kind == EVIDENCE_PATH && !input->paths_have_call_sites};
        void *thread = GUINT_TO_POINTER(evidence.thread);
        if (input->may_cut_silently && backtrace_reaches_start(&backtrace))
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
    input->ended_early = input->is_closed = false;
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

void input_add_logged_stack(Input *input, const char *key, const TreeThread *thread)
{
    if (input->frames->len > 0)
        input_add_logged_thread(input, key, thread);
    input_drop_stack(input);
}

void input_add_logged_thread(Input *input, const char *key, const TreeThread *thread)
{
    uint32_t source = input->frames->len > 0 ? input->source : input->lines.source;
    g_autofree char *whole_key = g_strdup_printf("%u/%u/%s", source, thread->pid, key);
    if (input->frames->len == 0)
        input_thread(input, whole_key, thread);
    input_add_dumped_stack(input, whole_key, thread);
}

void input_add_path(Input *input, TreeThreadId thread, uint64_t weight)
{
    input_add_stack(input, (Evidence){.kind = EVIDENCE_PATH,
                                      .thread = thread,
                                      .weight = weight,
                                      .unit = SAMPLE_UNIT_COUNT});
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
