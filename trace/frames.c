/* Expands stacks of sites into the tree of source-level frames. */
#include "common/arrays.h"
#include "common/id_table.h"
#include "common/order.h"
#include "trace/loader.h"

#include <string.h>

enum { FIRST_CALLEES_AT_ONCE = 1024 };

/* The fields of a TraceFrame. No table holds as many frames as would overflow the depth. */
enum { DEPTH_MASK = (1 << 26) - 1, FLAGS_MASK = (1 << 6) - 1 };
G_STATIC_ASSERT(MAX_IDS / sizeof(TraceFrame) <= DEPTH_MASK);

/* Where a frame was called from. */
typedef struct {
    FrameId frame;
    bool inlined;
    uint64_t place; /* an inlined frame's instance, else the caller's site or NO_ID */
    const char *file;
    uint32_t line;
} FrameCaller;

typedef struct {
    FrameId frame;     /* the outermost of those at its own site */
    FrameId leaf;      /* of the last call that was seen from it, or NO_ID */
    uint16_t boundary; /* of that call */
    bool used;
} StackState;

typedef struct {
    FunctionId first; /* with the same name, module and address */
    bool is_boundary;
} FunctionState;

/* Most frames call one function from one place, which is then found without hashing. */
typedef struct {
    uint32_t place;
    FrameId frame; /* 0 while it has none */
} FirstCallee;

typedef struct {
    Loader *loader;
    Trace *trace;
    GArray *first_callees; /* by frame */
    GHashTable *others;    /* and the roots */
    StackState *stacks;
    FunctionState *functions;
} FrameBuilder;

static int compare_functions(gconstpointer left, gconstpointer right, gpointer trace)
{
    const TraceFunction *a = trace_function(trace, *(const FunctionId *)left);
    const TraceFunction *b = trace_function(trace, *(const FunctionId *)right);
    const int order = COMPARE(a->module, b->module) ?: COMPARE(a->address, b->address);
    return order ?: strcmp(a->name, b->name);
}

/* A watched function is recorded by its address, before its module has been searched for names. */
static void spread_inferred_names(Trace *trace)
{
    g_autoptr(GHashTable) inferred = id_table_new();
    for (FunctionId id = 0; id < trace->functions->len; id++) {
        const TraceFunction *function = trace_function(trace, id);
        if (function->source == NAMED_BY_STRING || function->source == NAMED_BY_TABLE)
            id_table_set(inferred, function->module, function->address, id);
    }
    for (FunctionId id = 0; id < trace->functions->len; id++) {
        TraceFunction *function = AT(trace->functions, TraceFunction, id);
        const FunctionId named = id_table_get(inferred, function->module, function->address);
        if (function->source == NAMED_BY_ADDRESS && named != NO_ID)
            *function = *trace_function(trace, named);
    }
}

static void add_details(TraceFunction *function, const TraceFunction *repeat)
{
    const bool is_better = repeat->file_source < function->file_source;
    if (*repeat->file && (!*function->file || is_better)) {
        function->file = repeat->file;
        function->file_source = repeat->file_source;
    }
    if (!function->hint.kind)
        function->hint = repeat->hint;
    if (function->source == NAMED_BY_STRING && repeat->source == NAMED_BY_SYMBOL)
        function->source = repeat->source;
}

static FunctionState *merge_functions(Trace *trace)
{
    spread_inferred_names(trace);
    uint32_t count = trace->functions->len;
    FunctionState *states = g_new0(FunctionState, count + 1);
    g_autoptr(GArray) ids = ARRAY_OF(FunctionId);
    for (FunctionId id = 0; id < count; id++)
        g_array_append_val(ids, id);
    g_array_sort_with_data(ids, compare_functions, trace); /* stable */
    const FunctionId *order = (const FunctionId *)ids->data;
    for (uint32_t i = 0; i < count; i++) {
        bool repeat = i > 0 && compare_functions(&order[i - 1], &order[i], trace) == 0;
        states[order[i]].first = repeat ? states[order[i - 1]].first : order[i];
        add_details(AT(trace->functions, TraceFunction, states[order[i]].first),
                    trace_function(trace, order[i]));
    }
    for (BoundaryId id = 0; id < trace->boundaries->len; id++) {
        TraceBoundary *boundary = AT(trace->boundaries, TraceBoundary, id);
        if (boundary->function == NO_ID)
            continue;
        boundary->function = states[boundary->function].first;
        /* A watched function that is inlined into itself really does recurse. */
        states[boundary->function].is_boundary |= boundary->role != ROLE_FUNCTION;
    }
    return states;
}

static bool same_name(const FrameBuilder *builder, FunctionId a, FunctionId b)
{
    const Trace *trace = builder->trace;
    return strcmp(trace_function(trace, a)->name, trace_function(trace, b)->name) == 0;
}

static FrameCaller unknown_place_in(FrameId frame)
{
    return (FrameCaller){.frame = frame, .place = NO_ID, .file = ""};
}

static uint64_t key_of(FrameCaller caller, FunctionId function)
{
    return (uint64_t)caller.frame << 32 | function << 1 | caller.inlined;
}

/* NULL for a caller that does not fit into a FirstCallee. */
static FirstCallee *first_callee(const FrameBuilder *builder, FrameCaller caller, uint32_t *place)
{
    *place = (uint32_t)(caller.place << 1 | caller.inlined);
    return caller.frame == NO_ID || caller.place > UINT32_MAX >> 1
               ? NULL
               : AT(builder->first_callees, FirstCallee, caller.frame);
}

static FrameId find_callee(const FrameBuilder *builder, FrameCaller caller, FunctionId function)
{
    uint32_t place;
    const FirstCallee *first = first_callee(builder, caller, &place);
    if (first && first->frame == 0)
        return NO_ID;
    if (first && first->place == place &&
        trace_frame(builder->trace, first->frame)->function == function)
        return first->frame;
    return id_table_get(builder->others, key_of(caller, function), caller.place);
}

static void note_callee(FrameBuilder *builder, FrameCaller caller, FunctionId function, FrameId id)
{
    if (id >= builder->first_callees->len)
        g_array_set_size(builder->first_callees, id + FIRST_CALLEES_AT_ONCE);
    uint32_t place;
    FirstCallee *first = first_callee(builder, caller, &place);
    if (first && first->frame == 0)
        *first = (FirstCallee){place, id};
    else
        id_table_set(builder->others, key_of(caller, function), caller.place, id);
}

/* Once the file is refused this gives NO_ID, which is safe to pass on as a caller. */
static FrameId intern(FrameBuilder *builder, FrameCaller caller, FunctionId function,
                      uint32_t flags)
{
    GArray *frames = builder->trace->frames;
    function = builder->functions[function].first;
    /* A look-up counts against the loading budget too: a small file could cause billions. */
    if (!loader_spend(builder->loader, ID_TABLE_ENTRY_BYTES))
        return NO_ID;
    FrameId id = find_callee(builder, caller, function);
    if (id != NO_ID) {
        if (!(flags & FRAME_RECOVERED))
            AT(frames, TraceFrame, id)->flags &= ~(uint32_t)FRAME_RECOVERED & FLAGS_MASK;
        return id;
    }
    uint32_t depth = caller.frame == NO_ID ? 0 : AT(frames, TraceFrame, caller.frame)->depth + 1;
    TraceFrame frame = {caller.frame,
                        function,
                        depth & DEPTH_MASK,
                        flags & ~(uint32_t)FRAME_LINKER & FLAGS_MASK,
                        caller.line,
                        caller.file,
                        0};
    if (caller.frame != NO_ID && !caller.inlined && caller.place != NO_ID)
        frame.call_address = AT(builder->trace->sites, LoadedSite, caller.place)->address;
    if (!loader_append(builder->loader, frames, &frame))
        return NO_ID;
    note_callee(builder, caller, function, frames->len - 1);
    return frames->len - 1;
}

static const LoadedSite *site_of(const FrameBuilder *builder, StackId stack)
{
    return AT(builder->trace->sites, LoadedSite, AT(builder->loader->stacks, Stack, stack)->site);
}

static TraceSiteFrame site_frame(const FrameBuilder *builder, const LoadedSite *site,
                                 uint32_t index)
{
    if (site->frame_count == 0)
        return (TraceSiteFrame){.function = site->function, .file = ""};
    return *AT(builder->trace->site_frames, TraceSiteFrame, site->first_frame + index);
}

/* The innermost of the first `count` frames at a stack's own site, as the next frame's caller. */
static FrameCaller descend(FrameBuilder *builder, StackId stack, uint32_t count)
{
    const LoadedSite *site = site_of(builder, stack);
    FrameId frame = builder->stacks[stack].frame;
    TraceSiteFrame outer = site_frame(builder, site, 0);
    for (uint32_t i = 1; i < count; i++) {
        TraceSiteFrame inner = site_frame(builder, site, i);
        FrameCaller caller = {frame, true, inner.instance, outer.file, outer.line};
        frame = intern(builder, caller, inner.function, inner.flags);
        outer = inner;
    }
    SiteId place = AT(builder->loader->stacks, Stack, stack)->site;
    return (FrameCaller){frame, false, place, outer.file, outer.line};
}

/* Whether a call of `callee` that is now in `function` must have jumped there. */
static bool has_left(const FrameBuilder *builder, FunctionId callee, FunctionId function)
{
    if (callee == NO_ID || same_name(builder, callee, function))
        return false;
    const TraceFunction *called = trace_function(builder->trace, callee);
    const TraceFunction *found = trace_function(builder->trace, function);
    return !called->address || called->address != found->address || called->module != found->module;
}

/* The frame of `function`, called from the inner end of `stack`. */
static FrameId call_from(FrameBuilder *builder, StackId stack, FunctionId function, uint32_t flags)
{
    if (stack < STACK_FIRST_DEFINED)
        return intern(builder, unknown_place_in(builder->stacks[stack].frame), function, flags);

    /* A fortified header wraps a boundary in an inline function of the same name. */
    const LoadedSite *site = site_of(builder, stack);
    uint32_t count = site->frame_count;
    if (builder->functions[builder->functions[function].first].is_boundary)
        while (count > 1 &&
               same_name(builder, site_frame(builder, site, count - 1).function, function))
            count--;
    FrameCaller caller = descend(builder, stack, count);
    bool wrapped = count < site->frame_count;
    if (!wrapped && !(flags & FRAME_LINKER) && has_left(builder, site->callee, function))
        caller = unknown_place_in(intern(builder, caller, site->callee, FRAME_RECOVERED));
    return intern(builder, caller, function, flags);
}

static bool is_stub(const FrameBuilder *builder, const LoadedSite *site)
{
    const TraceSiteFrame frame = site_frame(builder, site, 0);
    return frame.flags & FRAME_LINKER &&
           trace_function(builder->trace, frame.function)->source == NAMED_BY_ADDRESS;
}

/* A linker's stub is part of the function that went to it: the caller or, after a tail call, the
 * function that this called. As a frame of its own it would seem to end that one. */
static FrameId owner_of_stub(FrameBuilder *builder, StackId outer, const LoadedSite *stub)
{
    const LoadedSite *site = site_of(builder, outer);
    const FrameCaller caller = descend(builder, outer, site->frame_count);
    const bool is_tail_call = site->callee != NO_ID &&
                              trace_function(builder->trace, site->callee)->module == stub->module;
    return is_tail_call ? intern(builder, caller, site->callee, FRAME_RECOVERED) : caller.frame;
}

static FrameId innermost_of(FrameBuilder *builder, StackId stack)
{
    if (stack == STACK_CUT)
        return builder->stacks[stack].frame;
    const StackId outer = AT(builder->loader->stacks, Stack, stack)->outer;
    if (outer >= STACK_FIRST_DEFINED && is_stub(builder, site_of(builder, stack)))
        return owner_of_stub(builder, outer, site_of(builder, stack));
    return descend(builder, stack, site_of(builder, stack)->frame_count).frame;
}

static FrameId leaf_of(FrameBuilder *builder, StackId stack, BoundaryId boundary)
{
    FunctionId function = trace_boundary(builder->trace, boundary)->function;
    return function == NO_ID ? innermost_of(builder, stack)
                             : call_from(builder, stack, function, 0);
}

/* A stack that no call has, such as one whose events were lost, adds no frames. */
static StackState *find_used_stacks(const Loader *loader)
{
    StackState *states = g_new(StackState, loader->stacks->len);
    for (StackId id = 0; id < loader->stacks->len; id++)
        states[id] = (StackState){.frame = NO_ID, .leaf = NO_ID};
    for (uint32_t i = 0; i < loader->body_count; i++)
        states[loader->trace->bodies[i].stack].used = true;
    for (uint32_t i = 0; i < loader->trace->samples->len; i++)
        states[trace_sample(loader->trace, i)->frame].used = true;
    for (StackId id = loader->stacks->len - 1; id >= STACK_FIRST_DEFINED; id--)
        states[AT(loader->stacks, Stack, id)->outer].used |= states[id].used;
    return states;
}

void frames_build(Loader *loader)
{
    Trace *trace = loader->trace;
    g_autofree StackState *stacks = find_used_stacks(loader);
    FunctionId cut_mark = trace->functions->len;
    TraceFunction mark = {"::[cut]", NAMED_BY_HEDDLE, NO_ID, .file = ""};
    if (stacks[STACK_CUT].used && !loader_append(loader, trace->functions, &mark))
        return;
    g_autofree FunctionState *functions = merge_functions(trace);
    g_autoptr(GArray) first_callees = g_array_new(false, true, sizeof(FirstCallee));
    g_autoptr(GHashTable) others = id_table_new();
    FrameBuilder builder = {loader, trace, first_callees, others, stacks, functions};

    if (stacks[STACK_CUT].used) {
        /* Its place is one that no other root has, whatever they are named. */
        FrameCaller nowhere = {.frame = NO_ID, .file = ""};
        stacks[STACK_CUT].frame = intern(&builder, nowhere, cut_mark, FRAME_CUT);
    }
    for (StackId id = STACK_FIRST_DEFINED; id < loader->stacks->len && !loader->refusal; id++) {
        if (!stacks[id].used)
            continue;
        TraceSiteFrame first = site_frame(&builder, site_of(&builder, id), 0);
        StackId outer = AT(loader->stacks, Stack, id)->outer;
        stacks[id].frame = call_from(&builder, outer, first.function, first.flags);
    }
    for (uint32_t i = 0; i < loader->body_count && !loader->refusal; i++) {
        CallBody *body = &trace->bodies[i];
        StackState *state = &stacks[body->stack];
        if (state->leaf == NO_ID || state->boundary != body->boundary) {
            state->boundary = body->boundary;
            state->leaf = leaf_of(&builder, body->stack, body->boundary);
        }
        body->frame = state->leaf;
    }
    for (uint32_t i = 0; i < trace->samples->len && !loader->refusal; i++) {
        TraceSample *sample = AT(trace->samples, TraceSample, i);
        sample->frame = innermost_of(&builder, sample->frame);
    }
}
