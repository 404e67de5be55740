#include "graphsh/model/builder.h"

#include "common/column.h"
#include "common/fail.h"
#include "graphsh/model/open_watched.h"

#include <inttypes.h>
#include <string.h>

/* The ids just below NO_ID are left free for algorithms to use as marks. */
#define MAX_INVOCATIONS UINT32_C(4000000000)

/* A call that is known to return later. What its thread does until then, in a signal handler or
 * a callback, happens inside it and cannot end its callers. */
typedef struct {
    InvocationId invocation;
    StackFrameId frame;
    uint64_t end_ns;
    OpenFrame *callers; /* saved when the first stack arrives inside it; else NULL */
} PendingCall;

typedef struct {
    /* Cut stacks have a path of their own, as they say nothing of the frames that they lack. */
    OpenPath whole, cut;
    GArray *pending;     /* of PendingCall, outermost first */
    GArray *watched;     /* of OpenWatched; NULL until it has had one */
    OpenFrame last_call; /* its frame is NO_ID once a sample has found the thread elsewhere */
} BuilderThread;

struct TreeBuilder {
    CallTree *tree;
    Stacks *stacks;
    GArray *threads;   /* of BuilderThread */
    uint32_t capacity; /* of the tree's arrays by invocation */
    uint32_t imports;
    uint64_t total_weight;
    GArray *paths;             /* by StackFrameId: its latest invocation as a path, plus 1; or 0 */
    GHashTable *earlier_paths; /* what `paths` held for other threads, by thread and frame */
};

/* What a recorded call adds to its site. */
static inline uint32_t call_bits(Role role, bool is_timed)
{
    return SITE_BOUNDARY_BIT | (is_timed ? SITE_TIMED_BIT : 0) | (uint32_t)role << SITE_ID_BITS;
}

static inline void store_invocation(const TreeColumns *columns, InvocationId id,
                                    InvocationId parent, uint32_t site, TreeThreadId thread,
                                    CallId call)
{
    columns->parents[id] = parent;
    columns->sites[id] = site;
    columns->calls[id] = call;
    columns->threads_low[id] = (uint16_t)thread;
    if (columns->threads_high)
        columns->threads_high[id] = (uint16_t)(thread >> THREAD_LOW_BITS);
    if (columns->weights)
        columns->weights[id] = 0;
}

static void pending_call_clear(void *element)
{
    PendingCall *call = element;
    g_free(call->callers);
}

static void thread_state_clear(void *element)
{
    BuilderThread *state = element;
    g_free(state->whole.open);
    g_free(state->cut.open);
    g_array_unref(state->pending);
    g_clear_pointer(&state->watched, g_array_unref);
}

TreeBuilder *builder_new(void)
{
    TreeBuilder *builder = g_new0(TreeBuilder, 1);
    builder->tree = tree_new();
    builder->stacks = stacks_new(builder->tree);
    builder->threads = ARRAY_OF(BuilderThread);
    builder->paths = g_array_new(false, true, sizeof(InvocationId));
    builder->earlier_paths = g_hash_table_new(NULL, NULL);
    g_array_set_clear_func(builder->threads, thread_state_clear);
    return builder;
}

void builder_free(TreeBuilder *builder)
{
    stacks_free(builder->stacks);
    g_array_unref(builder->threads);
    g_array_unref(builder->paths);
    g_hash_table_unref(builder->earlier_paths);
    tree_free(builder->tree);
    g_free(builder);
}

Stacks *builder_stacks(TreeBuilder *builder)
{
    return builder->stacks;
}

uint64_t builder_stack_count(const TreeBuilder *builder)
{
    return builder->tree->summary.stacks;
}

LockEvidence *builder_lock_evidence(TreeBuilder *builder)
{
    return builder->tree->lock_evidence;
}

void builder_keep_trace(TreeBuilder *builder, Trace *trace)
{
    g_ptr_array_add(builder->tree->traces, trace);
}

void builder_set_address_map(TreeBuilder *builder, const AddressMap *map)
{
    builder->tree->address_map = map;
}

void builder_begin_import(TreeBuilder *builder)
{
    builder->imports++;
}

TreeThreadId builder_add_thread(TreeBuilder *builder, const TreeThread *thread)
{
    CallTree *tree = builder->tree;
    TreeThread row = *thread;
    row.import = builder->imports;
    if (row.trace)
        row.whole_calls = trace_whole_calls(row.trace);
    row.name = g_string_chunk_insert_const(tree->strings, row.name ? row.name : "");
    row.program = g_string_chunk_insert_const(tree->strings, row.program ? row.program : "");
    g_array_append_val(tree->thread_table, row);

    if (builder->threads->len == 1 << THREAD_LOW_BITS)
        tree->columns.threads_high = column_new0(uint16_t, builder->capacity + 1);

    BuilderThread state = {.pending = ARRAY_OF(PendingCall), .last_call.frame = NO_ID};
    g_array_set_clear_func(state.pending, pending_call_clear);
    g_array_append_val(builder->threads, state);
    return builder->threads->len - 1;
}

void builder_update_thread(TreeBuilder *builder, TreeThreadId id, const TreeThread *thread)
{
    TreeThread *row = &g_array_index(builder->tree->thread_table, TreeThread, id);
    row->tid = thread->tid;
    if (thread->name && strcmp(thread->name, row->name) != 0)
        row->name = g_string_chunk_insert_const(builder->tree->strings, thread->name);
}

void builder_add_mark(TreeBuilder *builder, const char *text, uint64_t time_ns)
{
    CallTree *tree = builder->tree;
    TreeMark mark = {text, time_ns, tree->summary.invocations};
    tree->summary.marks = g_array_append_val(tree->mark_table, mark)->len;
}

static bool reserve_invocations(TreeBuilder *builder, uint32_t more, GError **error)
{
    CallTree *tree = builder->tree;
    uint64_t needed = (uint64_t)tree->summary.invocations + more;
    if (needed <= builder->capacity)
        return true;
    if (needed > MAX_INVOCATIONS)
        return fail(error, "the input holds more than %u invocations", MAX_INVOCATIONS);
    builder->capacity = (uint32_t)MIN(2 * needed, MAX_INVOCATIONS);
    TreeColumns *columns = &tree->columns;
    columns->parents = column_renew(InvocationId, columns->parents, builder->capacity);
    columns->sites = column_renew(uint32_t, columns->sites, builder->capacity);
    columns->calls = column_renew(CallId, columns->calls, builder->capacity);
    columns->threads_low = column_renew(uint16_t, columns->threads_low, builder->capacity);
    if (columns->threads_high)
        columns->threads_high = column_renew(uint16_t, columns->threads_high, builder->capacity);
    if (columns->weights)
        columns->weights = column_renew(uint64_t, columns->weights, builder->capacity);
    return true;
}

static InvocationId add_invocation(CallTree *tree, InvocationId parent, TreeSiteId site,
                                   TreeThreadId thread)
{
    store_invocation(&tree->columns, tree->summary.invocations, parent, site, thread, NO_ID);
    return tree->summary.invocations++;
}

static OpenPath *path_of(BuilderThread *state, const StackFrame *frame)
{
    return frame->cut ? &state->cut : &state->whole;
}

/* Closes the calls that have returned by `now_ns`. Returns the innermost one left, or NULL. */
static const PendingCall *close_returned_calls(BuilderThread *state, const StackFrame *frames,
                                               uint64_t now_ns)
{
    while (state->pending->len > 0) {
        PendingCall *call = &g_array_index(state->pending, PendingCall, state->pending->len - 1);
        OpenPath *path = path_of(state, &frames[call->frame]);
        uint32_t depth = frames[call->frame].depth;
        if (now_ns < call->end_ns) {
            if (!call->callers)
                call->callers = g_memdup2(path->open, depth * sizeof(OpenFrame));
            return call;
        }
        if (call->callers)
            memcpy(path->open, call->callers, depth * sizeof(OpenFrame));
        path->length = depth;
        g_array_set_size(state->pending, state->pending->len - 1);
    }
    return NULL;
}

/* Names are interned. The module is left out, as a boundary need not have one. */
static bool same_name(const CallTree *tree, TreeSiteId left, TreeSiteId right)
{
    return tree_function(tree, tree_site(tree, left)->function)->name ==
           tree_function(tree, tree_site(tree, right)->function)->name;
}

/* Gives the frames from `kept` inward their invocations. `jumper` is the watched call that reached
 * the first of them by a tail call, or NO_ID. */
static void open_frames(CallTree *tree, OpenPath *path, uint32_t kept, const StackFrame *frames,
                        const Evidence *evidence, const PendingCall *around, InvocationId jumper)
{
    InvocationId parent = kept > 0 ? path->open[kept - 1].invocation : NO_ID;
    uint32_t depth = kept;

    /* A stack that branches off where a pending call stands is inside that call, whether or not
     * the call's own frame is on it: a signal may arrive before the real function is entered. */
    if (around && kept > 0 && kept < path->length && kept == frames[around->frame].depth &&
        parent == around->callers[kept - 1].invocation) {
        parent = around->invocation;
        bool is_new_call = depth == path->length - 1 && evidence->kind != EVIDENCE_SAMPLE;
        TreeSiteId site = frames[path->open[depth].frame].site;
        if (!is_new_call && same_name(tree, site, frames[around->frame].site))
            path->open[depth++].invocation = parent;
    }
    if (jumper != NO_ID)
        parent = jumper;
    for (; depth < path->length; depth++) {
        OpenFrame *open = &path->open[depth];
        parent = add_invocation(tree, parent, frames[open->frame].site, evidence->thread);
        open->invocation = parent;
    }
}

static bool add_sample(TreeBuilder *builder, InvocationId id, const Evidence *sample,
                       GError **error)
{
    CallTree *tree = builder->tree;
    tree->columns.sites[id] |= SITE_SAMPLED_BIT;
    if (sample->weight == 0)
        return true;
    const SampleUnit *unit = &sample->unit;
    if (!tree->columns.weights) {
        tree->columns.weights = column_new0(uint64_t, builder->capacity);
        tree->unit = (SampleUnit){g_string_chunk_insert_const(tree->strings, unit->kind),
                                  g_string_chunk_insert_const(tree->strings, unit->unit)};
    }
    if (strcmp(unit->kind, tree->unit.kind) != 0 || strcmp(unit->unit, tree->unit.unit) != 0)
        return fail(error,
                    "samples of %s (%s) cannot be added to the earlier ones of %s (%s); "
                    "load the files one at a time",
                    unit->kind, unit->unit, tree->unit.kind, tree->unit.unit);
    if (sample->weight > INT64_MAX - builder->total_weight)
        return fail(error, "the samples weigh more than %" PRId64 " in all", INT64_MAX);
    builder->total_weight += sample->weight;
    tree->columns.weights[id] += sample->weight;
    return true;
}

/* GLib hashes a pointer's lower half, so the thread is mixed into that too. */
static void *path_key(TreeThreadId thread, StackFrameId frame)
{
    return GSIZE_TO_POINTER((uint64_t)thread << 32 | (frame ^ thread * UINT32_C(0x9e3779b1)));
}

/* Gives a frame's entry in `paths` to another thread, and returns that thread's earlier entry. */
static InvocationId exchange_path(TreeBuilder *builder, StackFrameId frame, InvocationId entry,
                                  TreeThreadId thread)
{
    TreeThreadId owner = tree_thread_of(builder->tree, entry - 1);
    if (tree_thread(builder->tree, owner)->import == builder->imports)
        g_hash_table_insert(builder->earlier_paths, path_key(owner, frame),
                            GUINT_TO_POINTER(entry));
    return GPOINTER_TO_UINT(g_hash_table_lookup(builder->earlier_paths, path_key(thread, frame)));
}

/* The invocation of a path, which is added along with those of its callers that are new. A frame's
 * site may have lost detail since its invocation was made, so each is taken again. */
static InvocationId find_path(TreeBuilder *builder, const StackFrame *frames, const Evidence *path)
{
    CallTree *tree = builder->tree;
    if (builder->paths->len <= path->frame)
        g_array_set_size(builder->paths, path->frame + 1);
    InvocationId *known = (InvocationId *)builder->paths->data;
    OpenPath *stack = &g_array_index(builder->threads, BuilderThread, path->thread).whole;
    stack->length = 0;
    overlay_stack(stack, frames, path->frame, false);

    InvocationId id = NO_ID;
    for (uint32_t depth = 0; depth < stack->length; depth++) {
        StackFrameId frame = stack->open[depth].frame;
        if (known[frame] != 0 && tree_thread_of(tree, known[frame] - 1) != path->thread)
            known[frame] = exchange_path(builder, frame, known[frame], path->thread);
        if (known[frame] == 0)
            known[frame] = add_invocation(tree, id, frames[frame].site, path->thread) + 1;
        id = known[frame] - 1;
        tree->columns.sites[id] = (tree->columns.sites[id] & SITE_SAMPLED_BIT) | frames[frame].site;
    }
    return id;
}

bool builder_was_just_in(const TreeBuilder *builder, TreeThreadId thread, StackFrameId frame)
{
    return g_array_index(builder->threads, BuilderThread, thread).last_call.frame == frame;
}

/* A call returns a little after its last timestamp, so a sample may still belong to it. */
static void resume_last_call(BuilderThread *state, const StackFrame *frames, StackFrameId sampled)
{
    const OpenFrame call = state->last_call;
    if (call.frame == NO_ID)
        return;
    const uint32_t depth = frames[call.frame].depth;
    while (frames[sampled].depth > depth)
        sampled = frames[sampled].outer;
    OpenPath *path = path_of(state, &frames[call.frame]);
    if (sampled != call.frame)
        state->last_call.frame = NO_ID;
    else if (path->length == depth)
        path->open[path->length++] = call;
}

bool builder_add(TreeBuilder *builder, const Evidence *evidence, GError **error)
{
    CallTree *tree = builder->tree;
    const StackFrame *frames = stacks_frames(builder->stacks);
    const StackFrame *innermost = &frames[evidence->frame];
    if (tree->columns.site_table->len > SITE_ID_MASK)
        return fail(error, "the input holds more than %u call sites", SITE_ID_MASK);
    if (!reserve_invocations(builder, innermost->depth + 1, error))
        return false;
    tree->summary.stacks++;
    tree->summary.frames += evidence->input_frames;
    tree->summary.cut_stacks += innermost->cut;
    if (evidence->kind == EVIDENCE_PATH)
        return add_sample(builder, find_path(builder, frames, evidence), evidence, error);

    BuilderThread *state = &g_array_index(builder->threads, BuilderThread, evidence->thread);
    const PendingCall *around = close_returned_calls(state, frames, evidence->start_ns);
    if (state->watched)
        open_watched_close(state->watched, &state->whole, &state->cut, evidence->start_ns);
    if (evidence->kind == EVIDENCE_SAMPLE)
        resume_last_call(state, frames, evidence->frame);
    if (!innermost->cut)
        state->cut.length = 0;
    OpenPath *path = path_of(state, innermost);
    const InvocationId first_new = tree->summary.invocations;
    const uint32_t kept =
        overlay_stack(path, frames, evidence->frame, evidence->kind == EVIDENCE_SAMPLE);
    const InvocationId jumper =
        state->watched ? open_watched_leave(state->watched, tree, evidence, kept, innermost->cut,
                                            around ? around->invocation : 0)
                       : NO_ID;
    open_frames(tree, path, kept, frames, evidence, around, jumper);

    InvocationId id = path->open[innermost->depth].invocation;
    if (evidence->kind == EVIDENCE_SAMPLE) {
        const TimedSample sample = {id, evidence->start_ns};
        if (id >= first_new && sample.time_ns)
            g_array_append_val(tree->first_samples, sample);
        if (evidence->weight && tree_thread(tree, evidence->thread)->trace)
            g_array_append_val(tree->timed_samples, sample);
        return add_sample(builder, id, evidence, error);
    }
    tree->columns.sites[id] |= call_bits(evidence->role, evidence->flags & CALL_TIMED);
    tree->columns.calls[id] = evidence->call;
    state->last_call = (OpenFrame){evidence->frame, id};
    if (evidence->kind == EVIDENCE_CALL && evidence->end_ns > evidence->start_ns) {
        PendingCall call = {.invocation = id, .frame = evidence->frame, .end_ns = evidence->end_ns};
        g_array_append_val(state->pending, call);
    } else if (evidence->kind == EVIDENCE_CALL) {
        path->length--;
    } else if (evidence->kind == EVIDENCE_WATCHED) {
        state->watched = state->watched ?: ARRAY_OF(OpenWatched);
        open_watched_add(state->watched, id, innermost, evidence);
        tree->summary.probed_calls++;
    }
    return true;
}

static inline bool returns_at_once(const TraceVisit *call)
{
    return !(call->flags & CALL_TIMED) && call->role != ROLE_SAMPLE &&
           call->role != ROLE_THREAD_START && call->role != ROLE_FUNCTION;
}

/* Leaves the path at the callers of a new call. Returns the id after those that it has used. */
static InvocationId open_callers(const TreeColumns *columns, InvocationId next, OpenPath *path,
                                 const StackFrame *frames, StackFrameId frame, TreeThreadId thread)
{
    const uint32_t kept = overlay_stack(path, frames, frame, false);
    InvocationId parent = kept > 0 ? path->open[kept - 1].invocation : NO_ID;
    const OpenFrame *end = &path->open[--path->length];
    for (OpenFrame *open = &path->open[kept]; open < end; open++) {
        store_invocation(columns, next, parent, frames[open->frame].site, thread, NO_ID);
        parent = open->invocation = next++;
    }
    return next;
}

const TraceVisit *builder_add_plain_calls(TreeBuilder *builder, const TraceVisit *first,
                                          const TraceVisit *end, TraceIds ids)
{
    TreeSummary *summary = &builder->tree->summary;
    const TreeColumns columns = builder->tree->columns;
    const StackFrame *frames = stacks_frames(builder->stacks);
    const uint32_t capacity = builder->capacity;
    InvocationId next = summary->invocations;
    uint64_t depths = 0;
    const TraceVisit *call = first;
    for (; call < end && returns_at_once(call) && ids.threads[call->thread] != NO_ID; call++) {
        const TreeThreadId thread = ids.threads[call->thread];
        const StackFrameId id = ids.frames[call->frame];
        const StackFrame frame = frames[id];
        BuilderThread *state = &g_array_index(builder->threads, BuilderThread, thread);
        if (frame.cut || frame.depth == 0 || frame.depth >= capacity - next ||
            state->pending->len > 0 || (state->watched && state->watched->len > 0))
            break;
        OpenPath *path = &state->whole;
        if (path->length != frame.depth || path->open[frame.depth - 1].frame != frame.outer)
            next = open_callers(&columns, next, path, frames, id, thread);
        store_invocation(&columns, next, path->open[frame.depth - 1].invocation,
                         frame.site | call_bits(call->role, false), thread, call->call);
        state->last_call = (OpenFrame){id, next++};
        state->cut.length = 0;
        depths += frame.depth;
    }
    summary->invocations = next;
    summary->stacks += (uint64_t)(call - first);
    summary->frames += (uint64_t)(call - first) + depths;
    return call;
}

static void number_threads(GArray *threads)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < threads->len; i++) {
        TreeThread *thread = &g_array_index(threads, TreeThread, i);
        if (!g_hash_table_add(taken, GUINT_TO_POINTER(thread->number)))
            thread->number = 0;
    }
    uint32_t last = 0;
    for (guint i = 0; i < threads->len; i++) {
        TreeThread *thread = &g_array_index(threads, TreeThread, i);
        while (thread->number == 0) {
            last++;
            if (!g_hash_table_contains(taken, GUINT_TO_POINTER(last)))
                thread->number = last;
        }
    }
}

CallTree *builder_finish(TreeBuilder *builder)
{
    CallTree *tree = g_steal_pointer(&builder->tree);
    number_threads(tree->thread_table);
    tree->summary.functions = tree->function_table->len;
    tree->summary.sites = tree->columns.site_table->len;
    tree->summary.threads = tree->thread_table->len;
    return tree;
}
