#include "trace/window.h"

#include "common/arrays.h"
#include "common/gallop.h"
#include "common/id_table.h"

typedef struct {
    CallId number, id;
    uint32_t count;
} NumberRun;

Window *window_new(const Trace *trace, TraceWindow asked)
{
    Window *window = g_new(Window, 1);
    *window = (Window){.from_ns = asked.from_ns,
                       .asked = asked,
                       .to_ns = asked.to_ns,
                       .pending = pending_calls_new(trace->boundaries),
                       .threads = id_table_new(),
                       .runs = ARRAY_OF(NumberRun),
                       .carried = id_table_new()};
    return window;
}

void window_free(Window *window)
{
    pending_calls_free(window->pending);
    g_hash_table_unref(window->threads);
    g_array_unref(window->runs);
    g_hash_table_unref(window->carried);
    g_free(window);
}

void window_enter(Loader *loader, const SectionStart *start)
{
    if (!loader->window)
        loader->window = window_new(loader->trace, WHOLE_TRACE);
    Window *window = loader->window;
    window->start = *start;
    window->from_ns = MAX(window->from_ns, start->latest_ns + 1);
    window->number_minus_id = (CallId)start->calls;
    loader->trace->summary.last_context_pointer = start->context_pointers;
}

bool window_load_thread_id(Loader *loader, Bytes *in)
{
    Window *window = loader->window;
    if (!window || window->thread_count != loader->trace->threads->len)
        return false;
    const uint32_t number = bytes_below(in, window->start.threads);
    id_table_set(window->threads, number, 0, window->thread_count);
    return !in->bad && loader_spend(loader, ID_TABLE_ENTRY_BYTES);
}

static TraceEvent read_event(Bytes *in)
{
    const uint64_t time_ns = bytes_number(in);
    const StackId stack = bytes_u32(in);
    const uint32_t kind = bytes_u32(in);
    const uint64_t object = bytes_number(in);
    TraceEvent event = slot_event(&(EventSlot){stack, kind, object, .value = bytes_number(in)});
    event.time_ns = time_ns;
    return event;
}

bool window_load_call(Loader *loader, Bytes *in)
{
    const ThreadId thread = loader_read_thread(loader, in);
    PendingCall call = {.number = bytes_u32(in)};
    call.entry = read_event(in);
    call.exit = read_event(in);
    const Phase ending = call.entry.phase == PHASE_WHOLE   ? PHASE_WHOLE
                         : call.entry.flags & EVENT_PROBED ? PHASE_END
                                                           : PHASE_EXIT;
    if (in->bad || !loader->window || call.entry.phase > PHASE_ENTER ||
        (call.exit.phase != PHASE_WHOLE && call.exit.phase != ending) ||
        call.entry.stack >= loader->stacks->len ||
        call.entry.boundary >= loader->trace->boundaries->len)
        return false;
    pending_calls_restore(loader->window->pending, thread, &call);
    return loader_spend(loader, 2 * sizeof call);
}

ThreadId window_find_thread(const Window *window, uint32_t number)
{
    return number >= window->start.threads ? number - window->start.threads + window->thread_count
                                           : id_table_get(window->threads, number, 0);
}

ThreadId loader_read_thread(Loader *loader, Bytes *in)
{
    const uint32_t number = bytes_below(in, NO_ID);
    const ThreadId id = loader->window ? window_find_thread(loader->window, number) : number;
    loader->lacks_thread |= id == NO_ID && !in->bad;
    return id < loader->trace->threads->len ? id : bytes_reject(in);
}

bool loader_covers(const Loader *loader, uint64_t start_ns, uint64_t end_ns)
{
    const Window *window = loader->window;
    return !window || (start_ns <= window->to_ns && end_ns >= window->from_ns);
}

bool window_wants_thread(const Window *window, const TraceThread *thread)
{
    const uint32_t *tids = window->asked.tids;
    for (size_t i = 0; i < MAX_WINDOW_THREADS && tids[i]; i++)
        if (tids[i] == thread->tid)
            return true;
    return tids[0] == 0;
}

static NumberRun present_run(const Window *window, const Trace *trace)
{
    return (NumberRun){window->run_first + window->number_minus_id, window->run_first,
                       trace->summary.calls - window->run_first};
}

static inline void end_run(Window *window, const Trace *trace)
{
    const NumberRun run = present_run(window, trace);
    if (run.count > 0)
        g_array_append_val(window->runs, run);
    window->run_first = trace->summary.calls;
}

void window_pass_calls(Window *window, const Trace *trace, uint32_t count)
{
    end_run(window, trace);
    window->number_minus_id += count;
    window->calls_passed += count;
}

void window_carry_call(Window *window, const Trace *trace, CallId number)
{
    end_run(window, trace);
    id_table_set(window->carried, number, 0, window->run_first++);
    window->number_minus_id--;
}

/* Numbers wrap at 32 bits, so they are compared by their distance from the first run's. */
CallId window_find_call(Window *window, const Trace *trace, CallId number)
{
    const NumberRun *runs = (const NumberRun *)window->runs->data;
    NumberRun run = present_run(window, trace);
    if (number - run.number >= run.count && window->runs->len > 0) {
        window->recent_run = GALLOP(i, 1, window->runs->len, MAX(window->recent_run, 1),
                                    runs[i].number - runs->number <= number - runs->number);
        run = runs[window->recent_run - 1];
    }
    return number - run.number < run.count ? run.id + (number - run.number)
                                           : id_table_get(window->carried, number, 0);
}

/* For a table whose elements each begin with a call's number. */
static void map_calls(Window *window, const Trace *trace, GArray *table)
{
    const size_t size = g_array_get_element_size(table);
    guint kept = 0;
    for (guint i = 0; i < table->len; i++) {
        CallId *call = (CallId *)(table->data + i * size);
        *call = window_find_call(window, trace, *call);
        if (*call != NO_ID)
            memmove(table->data + kept++ * size, call, size);
    }
    g_array_set_size(table, kept);
}

/* The rest of a message that began before the window is marked as cut. Without its calls, a part
 * does not show its connection, so that goes for any whose exchange number is the same. */
static void map_messages(Window *window, Trace *trace)
{
    g_autoptr(GHashTable) unfinished = id_table_new(); /* by exchange and kind */
    guint kept = 0;
    FOR_EACH(LoadedMessage, message, trace->messages) {
        const MessageType *type = AT(trace->message_types, MessageType, message->type);
        const bool continues = type->flags & MESSAGE_CONTINUED;
        message->first_call = window_find_call(window, trace, message->first_call);
        message->last_call = window_find_call(window, trace, message->last_call);
        const bool follows_part = g_hash_table_size(unfinished) > 0 &&
                                  id_table_get(unfinished, message->exchange, type->kind) != NO_ID;
        if (continues && message->last_call == NO_ID)
            id_table_set(unfinished, message->exchange, type->kind, 0);
        if (message->first_call == NO_ID && message->last_call == NO_ID)
            continue;
        if (message->last_call == NO_ID) {
            message->last_call = message->first_call;
            message->added_flags = MESSAGE_CUT | MESSAGE_CONTINUED;
        } else if (message->first_call == NO_ID) {
            message->first_call = message->last_call;
            message->start = 0;
            message->added_flags = MESSAGE_CUT;
        } else if (follows_part && !type->operation[0] && type->kind != MESSAGE_REPLY) {
            message->added_flags = MESSAGE_CUT;
        }
        *AT(trace->messages, LoadedMessage, kept++) = *message;
    }
    g_array_set_size(trace->messages, kept);
}

static bool may_be_loaded(Window *window, const Trace *trace, CallId number)
{
    return (int32_t)(number - window_next_number(window, trace)) >= 0 ||
           window_find_call(window, trace, number) != NO_ID;
}

/* Each context that stays gets a set of its own. */
static void sift_contexts(Loader *loader)
{
    Window *window = loader->window;
    Trace *trace = loader->trace;
    g_autoptr(GArray) sets = ARRAY_OF(ContextSet);
    g_autoptr(GArray) ids = ARRAY_OF(uint32_t);
    const uint32_t first_id = loader->first_set < trace->context_sets->len
                                  ? AT(trace->context_sets, ContextSet, loader->first_set)->first
                                  : trace->context_ids->len;
    for (guint i = window->sifted_contexts; i < trace->contexts->len; i++) {
        const CallContext context = *AT(trace->contexts, CallContext, i);
        ContextSet set = *AT(trace->context_sets, ContextSet, context.set);
        if (!may_be_loaded(window, trace, context.call) ||
            !loader_spend(loader, sizeof set + set.count * sizeof(uint32_t)))
            continue;
        *AT(trace->contexts, CallContext, window->sifted_contexts++) =
            (CallContext){context.call, loader->first_set + sets->len};
        if (set.count > 0)
            g_array_append_vals(ids, AT(trace->context_ids, uint32_t, set.first), set.count);
        set.first = first_id + ids->len - set.count;
        g_array_append_val(sets, set);
    }
    g_array_set_size(trace->contexts, window->sifted_contexts);
    g_array_append_vals(g_array_set_size(trace->context_sets, loader->first_set), sets->data,
                        sets->len);
    g_array_append_vals(g_array_set_size(trace->context_ids, first_id), ids->data, ids->len);
}

/* Any other window loads most of the sections that it reads. */
void window_sift(Loader *loader)
{
    Window *window = loader->window;
    Trace *trace = loader->trace;
    if (!window || window->asked.tids[0] == 0)
        return;
    for (guint i = window->sifted_messages; i < trace->messages->len; i++) {
        const LoadedMessage *message = AT(trace->messages, LoadedMessage, i);
        if (may_be_loaded(window, trace, message->first_call) ||
            may_be_loaded(window, trace, message->last_call))
            *AT(trace->messages, LoadedMessage, window->sifted_messages++) = *message;
    }
    g_array_set_size(trace->messages, window->sifted_messages);
    sift_contexts(loader);
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static uint32_t map_pointer(const GArray *earlier, uint32_t first_new, uint32_t id)
{
    const uint32_t *ids = (const uint32_t *)earlier->data;
    return id >= first_new ? id - first_new + 1 + earlier->len
                           : BISECT(i, 0, earlier->len, ids[i] <= id);
}

/* Those from before the first section that was read are packed together, in their order. */
static void map_context_pointers(const Window *window, Trace *trace)
{
    const uint32_t first_new = window->start.context_pointers + 1;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) earlier = ARRAY_OF(uint32_t);
    FOR_EACH(const uint32_t, id, trace->context_ids)
        if (*id < first_new && g_hash_table_add(seen, GUINT_TO_POINTER(*id)))
            g_array_append_val(earlier, *id);
    FOR_EACH(const ContextSet, set, trace->context_sets)
        if (set->coroutine && set->coroutine < first_new &&
            g_hash_table_add(seen, GUINT_TO_POINTER(set->coroutine)))
            g_array_append_val(earlier, set->coroutine);
    g_array_sort(earlier, compare_ids);
    FOR_EACH(uint32_t, id, trace->context_ids)
        *id = map_pointer(earlier, first_new, *id);
    FOR_EACH(ContextSet, set, trace->context_sets)
        set->coroutine = map_pointer(earlier, first_new, set->coroutine);
    trace->summary.last_context_pointer -= window->start.context_pointers - earlier->len;
}

static void drop_marks_outside(const Window *window, Trace *trace)
{
    guint kept = 0;
    FOR_EACH(const TraceNote, note, trace->notes)
        if (note->kind != NOTE_MARK ||
            (note->time_ns >= window->from_ns && note->time_ns <= window->to_ns))
            *AT(trace->notes, TraceNote, kept++) = *note;
    g_array_set_size(trace->notes, kept);
}

static void drop_other_samples(const Window *window, Trace *trace)
{
    guint kept = 0;
    FOR_EACH(const TraceSample, sample, trace->samples) {
        const TraceLife *life = AT(trace->lives, TraceLife, sample->thread);
        if (window_wants_thread(window, &(TraceThread){.tid = life->number}))
            *AT(trace->samples, TraceSample, kept++) = *sample;
    }
    g_array_set_size(trace->samples, kept);
}

/* A thread's processor time is for all its life, so it is unknown if that is not in the window. */
static void cut_lives(const Window *window, Trace *trace)
{
    FOR_EACH(ThreadEntry, entry, trace->threads) {
        TraceThreadState *state = &entry->state;
        if (state->end_ns > window->to_ns)
            *state = (TraceThreadState){.name = state->name};
        if (entry->thread.start_ns < window->from_ns ||
            (!state->end_ns && window->to_ns < trace->summary.end_ns))
            state->cpu_ns = state->has_all_cpu = 0;
    }
    FOR_EACH(ProcessEntry, entry, trace->processes)
        entry->end_ns = entry->end_ns > window->to_ns ? 0 : entry->end_ns;
    FOR_EACH(TraceLife, life, trace->lives)
        if (life->end_ns > window->to_ns && life->start_ns <= window->to_ns)
            life->end_ns = window->to_ns;
    trace->sampling.cpu_ns = trace->sampling.stand_ins = 0;
}

/* For a table whose elements each begin with a ThreadId. */
static void map_threads(const ThreadId *ids, GArray *table)
{
    const size_t size = g_array_get_element_size(table);
    guint kept = 0;
    for (guint i = 0; i < table->len; i++) {
        ThreadId *thread = (ThreadId *)(table->data + i * size);
        *thread = ids[*thread];
        if (*thread != NO_ID)
            memmove(table->data + kept++ * size, thread, size);
    }
    g_array_set_size(table, kept);
}

static void drop_threads_outside(const Loader *loader)
{
    Trace *trace = loader->trace;
    g_autofree ThreadId *ids = no_ids_new(trace->threads->len);
    for (uint32_t i = 0; i < trace->run_count; i++)
        ids[trace->runs[i].thread] = 0;
    guint kept = 0;
    for (ThreadId id = 0; id < trace->threads->len; id++) {
        const ThreadEntry *entry = AT(trace->threads, ThreadEntry, id);
        const uint64_t end_ns =
            entry->state.end_ns ?: trace_process_end_ns(trace, entry->thread.process) ?: UINT64_MAX;
        if (ids[id] == NO_ID && (!loader_covers(loader, entry->thread.start_ns, end_ns) ||
                                 !window_wants_thread(loader->window, &entry->thread)))
            continue;
        ids[id] = kept;
        *AT(trace->threads, ThreadEntry, kept++) = *entry;
    }
    g_array_set_size(trace->threads, kept);
    for (uint32_t i = 0; i < trace->run_count; i++)
        trace->runs[i].thread = ids[trace->runs[i].thread];
    map_threads(ids, trace->gaps);
    map_threads(ids, trace->stalls);
    map_threads(ids, trace->turns);
    map_threads(ids, trace->cpu_spans);
}

void window_finish(Loader *loader)
{
    Window *window = loader->window;
    Trace *trace = loader->trace;
    map_messages(window, trace);
    map_calls(window, trace, trace->arrivals);
    map_calls(window, trace, trace->unrecorded_sends);
    map_calls(window, trace, trace->contexts);
    g_array_sort(trace->contexts, compare_ids);
    map_context_pointers(window, trace);
    drop_other_samples(window, trace);
    drop_marks_outside(window, trace);
    cut_lives(window, trace);
    drop_threads_outside(loader);
    TraceSummary *summary = &trace->summary;
    summary->is_window = true;
    summary->end_ns = MIN(summary->end_ns, window->to_ns);
    summary->start_ns = MIN(window->from_ns, summary->end_ns);
}
