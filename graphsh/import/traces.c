#include "graphsh/import/traces.h"

#include "graphsh/import/clocks.h"

#include <inttypes.h>

enum { MAX_SHOWN_NOTES = 5 };

/* One trace being read, with the tree's ids for its own. */
typedef struct {
    const Trace *trace;
    TraceCursor *cursor;
    uint64_t origin_ns;
    StackFrameId *frames;
    TreeThreadId *threads; /* NO_ID until a thread's first call */
    CallId next;           /* NO_ID at the end */
    TraceCall call;        /* the next */
    uint32_t next_note;
    uint32_t notes;
} Source;

static void source_clear(void *element)
{
    Source *source = element;
    trace_cursor_free(source->cursor);
    g_free(source->frames);
    g_free(source->threads);
}

static TreeFunctionId *map_functions(const Trace *trace, Stacks *stacks)
{
    uint32_t count = trace_summary(trace)->functions;
    TreeFunctionId *ids = g_new(TreeFunctionId, count);
    for (FunctionId id = 0; id < count; id++) {
        const TraceFunction *function = trace_function(trace, id);
        TreeFunction row = {
            .name = function->name,
            .module = function->module == NO_ID ? "" : trace_module(trace, function->module)->name,
            .file = function->file,
            .source = function->source,
            .address = function->address,
        };
        if (function->module != NO_ID)
            row.build_id = trace_module(trace, function->module)->build_id;
        ids[id] = stacks_function(stacks, &row);
    }
    return ids;
}

static StackFrameId *map_frames(const Trace *trace, uint32_t index, Stacks *stacks)
{
    g_autofree TreeFunctionId *functions = map_functions(trace, stacks);
    uint32_t count = trace_summary(trace)->frames;
    StackFrameId *ids = g_new(StackFrameId, count);
    for (FrameId id = 0; id < count; id++) {
        const TraceFrame *frame = trace_frame(trace, id);
        TreeSite site = {
            .function = functions[frame->function],
            .flags = frame->flags,
            .call_line = frame->call_line,
            .call_file = frame->call_file,
        };
        /* The reader has told the call sites apart already, so its id serves as the place. */
        uint64_t place = (uint64_t)(index + 1) << 32 | id;
        ids[id] = frame->parent == NO_ID ? stacks_push(stacks, NO_ID, &site, 0)
                                         : stacks_push(stacks, ids[frame->parent], &site, place);
    }
    return ids;
}

static void advance(Source *source)
{
    source->next = trace_cursor_next(source->cursor);
    if (source->next != NO_ID)
        source->call = trace_call(source->trace, source->next);
}

static Source source_open(const Trace *trace, uint32_t index, Stacks *stacks, uint64_t origin_ns)
{
    uint32_t threads = trace_summary(trace)->threads;
    Source source = {
        .trace = trace,
        .cursor = trace_cursor_new(trace),
        .origin_ns = origin_ns,
        .frames = map_frames(trace, index, stacks),
        .threads = g_new(TreeThreadId, threads),
        .notes = trace_summary(trace)->notes,
    };
    for (ThreadId id = 0; id < threads; id++)
        source.threads[id] = NO_ID;
    advance(&source);
    return source;
}

static TreeThreadId add_thread(TreeBuilder *builder, const Source *source, ThreadId id)
{
    const Trace *trace = source->trace;
    const TraceThread *thread = trace_thread(trace, id);
    const TraceProcess *process = trace_process(trace, thread->process);
    TreeThread row = {
        .pid = process->pid,
        .tid = thread->tid,
        .name = trace_thread_state(trace, id)->name,
        .program = process->program,
        .trace = trace,
        .trace_thread = id,
        .origin_ns = source->origin_ns,
    };
    return builder_add_thread(builder, &row);
}

static bool add_call(Source *source, TreeBuilder *builder, GError **error)
{
    const TraceCall *call = &source->call;
    if (source->threads[call->thread] == NO_ID)
        source->threads[call->thread] = add_thread(builder, source, call->thread);
    const StackFrame *frame = &stacks_frames(builder_stacks(builder))[source->frames[call->frame]];
    Evidence evidence = {
        .kind = call->flags & CALL_RETURNED ? EVIDENCE_CALL : EVIDENCE_ENTRY,
        .thread = source->threads[call->thread],
        .frame = source->frames[call->frame],
        .input_frames = frame->cut ? frame->depth : frame->depth + 1,
        .call = source->next,
        .start_ns = call->start_ns,
        .end_ns = call->end_ns,
    };
    Role role = trace_boundary(source->trace, call->boundary)->role;
    if (role == ROLE_SAMPLE) {
        evidence.kind = EVIDENCE_SAMPLE;
        evidence.weight = call->argument;
        evidence.unit = SAMPLE_UNIT_CPU;
    } else if (role == ROLE_THREAD_START || role == ROLE_FUNCTION) {
        evidence.kind = EVIDENCE_ENTRY;
    }
    return builder_add(builder, &evidence, error);
}

/* The source's next mark if it comes before its next call, else NULL. */
static const TraceNote *due_mark(Source *source)
{
    for (; source->next_note < source->notes; source->next_note++) {
        const TraceNote *note = trace_note(source->trace, source->next_note);
        if (note->kind == NOTE_MARK)
            return source->next == NO_ID || note->time_ns <= source->call.start_ns ? note : NULL;
    }
    return NULL;
}

static Source *earliest_source(GArray *sources)
{
    Source *earliest = NULL;
    uint64_t earliest_ns = 0;
    for (guint i = 0; i < sources->len; i++) {
        Source *source = &g_array_index(sources, Source, i);
        const TraceNote *mark = due_mark(source);
        uint64_t time_ns = source->origin_ns + (mark ? mark->time_ns : source->call.start_ns);
        if ((mark || source->next != NO_ID) && (!earliest || time_ns < earliest_ns)) {
            earliest = source;
            earliest_ns = time_ns;
        }
    }
    return earliest;
}

bool traces_read(const GPtrArray *traces, TreeBuilder *builder, GPtrArray *warnings, GError **error)
{
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(Source));
    g_array_set_clear_func(sources, source_clear);
    g_autofree uint64_t *origins_ns = clocks_align(traces, warnings);
    for (guint i = 0; i < traces->len; i++) {
        Source source = source_open(traces->pdata[i], i, builder_stacks(builder), origins_ns[i]);
        g_array_append_val(sources, source);
    }
    for (Source *source; (source = earliest_source(sources));) {
        const TraceNote *mark = due_mark(source);
        if (mark) {
            builder_add_mark(builder, mark->text, mark->time_ns);
            source->next_note++;
        } else if (add_call(source, builder, error)) {
            advance(source);
        } else {
            return false;
        }
    }
    return true;
}

void traces_list_flaws(const Trace *trace, const char *path, GPtrArray *warnings)
{
    const TraceSummary *summary = trace_summary(trace);
    if (!summary->complete)
        g_ptr_array_add(warnings, g_strdup_printf("%s is incomplete: %s", path, summary->damage));
    if (summary->lost > 0)
        g_ptr_array_add(warnings, g_strdup_printf("%s: %" PRIu64 " events were lost in recording",
                                                  path, summary->lost));
    uint32_t notes = 0;
    for (uint32_t i = 0; i < summary->notes; i++) {
        const TraceNote *note = trace_note(trace, i);
        if (note->kind != NOTE_MARK && ++notes <= MAX_SHOWN_NOTES)
            g_ptr_array_add(warnings, g_strdup_printf("%s: %s", path, note->text));
    }
    if (notes > MAX_SHOWN_NOTES)
        g_ptr_array_add(warnings, g_strdup_printf("%s: %u more notes; see heddle info", path,
                                                  notes - MAX_SHOWN_NOTES));
}
