#include "collector/shim/probed_calls.h"

/* Past this many on one stack or on all coroutines' stacks, open calls are left without an end. */
enum { MAX_OPEN_CALLS = 1 << 18 };
/* How many calls at one address may be kept open without proof that one jumped to the next. */
enum { MAX_UNPROVEN_JUMPS = 8 };

typedef struct {
    uint64_t address;
    const uint32_t *numbers; /* these two as in its StackOutline */
    uint32_t depth;
    uint32_t number;    /* its probe's */
    uint32_t losses;    /* the thread's, when it began */
    CallId id, earlier; /* the thread's `latest` before it */
    StackId stack;
    uint16_t boundary;
    uint16_t jumped_to; /* 1 + the boundary whose wrapper it has jumped to, or 0 */
    bool has_result, has_jumped, is_tail_called;
    const LockFunction *lock; /* or NULL */
} ProbedCall;

/* The open calls on one stack, outermost first. */
typedef struct {
    uint64_t root; /* 0 for the thread's own */
    uint32_t count, capacity;
    ProbedCall *calls;
} CallStack;

struct ProbedCalls {
    CallStack own;
    /* Stacks that do not lead to the thread's start: coroutines' and cut ones. Each has a call. */
    GHashTable *by_root;
    GHashTable *by_address; /* the same stacks, by the address of each call */
    CallId latest;          /* if this call is open, a reader takes it for the thread's latest */
    uint32_t losses;
    bool has_died;
    Slot argument; /* the latest SLOT_PROBE_ARGUMENT */
};

static void free_stack(void *data)
{
    CallStack *stack = data;
    g_free(stack->calls);
    g_free(stack);
}

ProbedCalls *probed_calls_new(void)
{
    ProbedCalls *calls = g_new0(ProbedCalls, 1);
    calls->by_root = g_hash_table_new_full(NULL, NULL, NULL, free_stack);
    calls->by_address = g_hash_table_new(NULL, NULL);
    calls->latest = NO_ID;
    return calls;
}

void probed_calls_free(ProbedCalls *calls)
{
    g_hash_table_unref(calls->by_root);
    g_hash_table_unref(calls->by_address);
    g_free(calls->own.calls);
    g_free(calls);
}

static inline ProbedCall *innermost(const CallStack *stack)
{
    return stack->count ? &stack->calls[stack->count - 1] : NULL;
}

static inline uint64_t result_of(const ProbedCall *call, uint64_t returned)
{
    return call->lock         ? (uint64_t)lock_function_result(call->lock, returned)
           : call->has_result ? returned
                              : 0;
}

/* `result` is NULL for a bound. */
static inline void end_innermost(ProbedCalls *calls, EventBatch *batch, CallStack *stack,
                                 uint64_t time_ns, const uint64_t *result)
{
    const ProbedCall *call = &stack->calls[--stack->count];
    if (stack->root && !(stack->count && innermost(stack)->address == call->address))
        g_hash_table_remove(calls->by_address, (void *)call->address);
    /* A lock function's bound says that it went on to return. Others are left open, as libc's are.
     */
    if (call->lock && !result && (!call->has_jumped || calls->has_died))
        return;
    const bool is_latest = call->id == calls->latest;
    if (is_latest)
        calls->latest = call->earlier;
    event_batch_add(batch, (TraceEvent){time_ns, call->stack, call->boundary, PHASE_END,
                                        result ? 0 : EVENT_BOUND,
                                        is_latest ? 0 : batch->next_call - call->id,
                                        result ? result_of(call, *result) : 0});
}

static inline void bound_from(ProbedCalls *calls, EventBatch *batch, CallStack *stack,
                              uint32_t first, uint64_t time_ns)
{
    while (stack->count > first)
        end_innermost(calls, batch, stack, time_ns, NULL);
}

static inline void drop_if_empty(ProbedCalls *calls, const CallStack *stack)
{
    if (stack->root && !stack->count)
        g_hash_table_remove(calls->by_root, (void *)stack->root);
}

/* The stack of a coroutine that has a call at this address, or NULL. */
static inline CallStack *other_stack_at(const ProbedCalls *calls, uint64_t address)
{
    return g_hash_table_size(calls->by_address)
               ? g_hash_table_lookup(calls->by_address, (void *)address)
               : NULL;
}

/* How many calls there are up to the innermost at this address; 0 if there is none. */
static inline uint32_t count_through(const CallStack *stack, uint64_t address)
{
    uint32_t count = stack->count;
    while (count && stack->calls[count - 1].address != address)
        count--;
    return count;
}

/* The position of the outermost call that shares its address with the one before `count`. */
static inline uint32_t first_at_address(const CallStack *stack, uint32_t count)
{
    uint32_t first = count - 1;
    while (first && stack->calls[first - 1].address == stack->calls[first].address)
        first--;
    return first;
}

/* Whether a later stack may have the call in it: among its frames, or as its innermost after a tail
 * jump. */
static inline bool may_hold(const StackOutline *outline, const ProbedCall *call)
{
    if (outline->depth < call->depth + !call->has_jumped)
        return false;
    return !outline->numbers || !call->numbers ||
           memcmp(outline->numbers + (outline->depth - call->depth), call->numbers,
                  call->depth * sizeof *call->numbers) == 0;
}

static inline void bound_gone_calls(ProbedCalls *calls, EventBatch *batch, CallStack *stack,
                                    const StackOutline *outline, uint64_t time_ns)
{
    while (stack->count && !may_hold(outline, innermost(stack)))
        end_innermost(calls, batch, stack, time_ns, NULL);
}

/* The innermost call has jumped away, and another begins in its place. A function without a probe
 * may have jumped to that one, unless a loop has come round. */
static bool may_go_on_in(const CallStack *stack, uint32_t number)
{
    const uint64_t address = innermost(stack)->address;
    for (uint32_t back = 1; back <= MAX_UNPROVEN_JUMPS; back++) {
        if (back > stack->count || stack->calls[stack->count - back].address != address)
            return true;
        if (stack->calls[stack->count - back].number == number)
            return false;
    }
    return false;
}

/* Returns the stack that a new call belongs to. Any other that has a call at its address is stale.
 */
static CallStack *stack_for(ProbedCalls *calls, EventBatch *batch, uint64_t address,
                            const StackOutline *outline, uint64_t time_ns)
{
    const uint64_t root = outline->is_of_thread ? 0 : (address + (uint64_t)outline->extent) | 1;
    CallStack *stack = other_stack_at(calls, address);
    if (stack && stack->root != root) {
        bound_from(calls, batch, stack, first_at_address(stack, count_through(stack, address)),
                   time_ns);
        drop_if_empty(calls, stack);
    }
    if (!root)
        return &calls->own;
    if (g_hash_table_size(calls->by_address) == MAX_OPEN_CALLS) {
        g_hash_table_remove_all(calls->by_address);
        g_hash_table_remove_all(calls->by_root);
    }
    stack = g_hash_table_lookup(calls->by_root, (void *)root);
    if (!stack) {
        stack = g_new0(CallStack, 1);
        stack->root = root;
        g_hash_table_insert(calls->by_root, (void *)root, stack);
    }
    return stack;
}

/* Only an endless chain of tail jumps fills a stack. */
static ProbedCall *push_call(CallStack *stack)
{
    if (G_UNLIKELY(stack->count == stack->capacity) && stack->capacity < MAX_OPEN_CALLS) {
        stack->capacity = MAX(2 * stack->capacity, 4);
        stack->calls = g_renew(ProbedCall, stack->calls, stack->capacity);
    }
    stack->count += stack->count < stack->capacity;
    return innermost(stack);
}

/* Ends what the new call has replaced, and returns whether the innermost call jumped to it. */
static inline bool make_way(ProbedCalls *calls, EventBatch *batch, CallStack *stack,
                            const Slot *slot, const StackOutline *outline, uint64_t time_ns)
{
    const uint64_t address = probe_place_address(slot->value);
    bound_gone_calls(calls, batch, stack, outline, time_ns);
    const ProbedCall *last = innermost(stack);
    if (!last || (last->address != address && last->depth != outline->depth))
        return false;
    const bool may_follow = last->address == address && last->has_jumped;
    if (may_follow && slot->flags & SLOT_TAIL_CALLED && last->losses == calls->losses)
        return true;
    if (!may_follow || !may_go_on_in(stack, probe_place_number(slot->value)))
        bound_from(calls, batch, stack, first_at_address(stack, stack->count), time_ns);
    return false;
}

void probed_calls_note_argument(ProbedCalls *calls, const Slot *slot)
{
    calls->argument = *slot;
}

/* A wait for a predicate has no condition, so its mutex stands for both. */
static void describe_lock_call(const ProbedCalls *calls, const Slot *slot, const TracedProbe *probe,
                               TraceEvent *event)
{
    if (probe->lock->is_shared_by_argument && slot->boundary & 1)
        event->boundary = probe->shared_boundary;
    if (probe->kind == PROBE_condition_wait)
        event->value =
            calls->argument.value == probe_place_address(slot->value) ? calls->argument.object : 0;
    else
        event->value = probe->lock->role == ROLE_COND_WAIT ? slot->object : slot->boundary >> 1;
}

void probed_calls_enter(ProbedCalls *calls, EventBatch *batch, const Slot *slot,
                        const TracedProbe *probe, uint64_t time_ns, StackId stack_id,
                        const StackOutline *outline)
{
    const uint64_t address = probe_place_address(slot->value);
    const uint32_t traits = probe_kind_traits(probe->kind);
    TraceEvent event = {time_ns,      stack_id,     probe->boundary, PHASE_ENTER,
                        EVENT_PROBED, slot->object, slot->boundary};
    if (G_UNLIKELY(probe->site != NO_ID))
        event.stack =
            trace_writer_stack(batch->thread->tracee->recording->writer, stack_id, probe->site);
    if (probe->lock)
        describe_lock_call(calls, slot, probe, &event);
    if (traits & PROBE_IS_WHOLE) {
        event.phase = PHASE_WHOLE;
        event.flags = 0;
        event.value = 0;
        probed_calls_pass_call(calls, batch, event, outline);
        return;
    }
    CallStack *stack = stack_for(calls, batch, address, outline, time_ns);
    const bool is_tail_called = make_way(calls, batch, stack, slot, outline, time_ns);
    *push_call(stack) = (ProbedCall){.address = address,
                                     .numbers = outline->numbers,
                                     .depth = outline->depth,
                                     .number = probe_place_number(slot->value),
                                     .losses = calls->losses,
                                     .id = batch->next_call,
                                     .earlier = calls->latest,
                                     .stack = event.stack,
                                     .boundary = event.boundary,
                                     .has_result = traits & PROBE_TAKES_RESULT,
                                     .lock = probe->lock,
                                     .is_tail_called = is_tail_called};
    calls->latest = batch->next_call;
    if (stack->root)
        g_hash_table_insert(calls->by_address, (void *)address, stack);
    event.flags |= is_tail_called ? EVENT_TAIL_CALLED : 0;
    event_batch_add(batch, event);
}

/* Ends the innermost call, and those that led to it by tail jumps. */
static inline void return_from_innermost(ProbedCalls *calls, EventBatch *batch, CallStack *stack,
                                         uint64_t time_ns, uint64_t result)
{
    for (bool goes_on = true; goes_on && stack->count;) {
        goes_on = innermost(stack)->is_tail_called;
        end_innermost(calls, batch, stack, time_ns, &result);
    }
}

void probed_calls_leave(ProbedCalls *calls, EventBatch *batch, const Slot *slot, uint64_t time_ns)
{
    const uint64_t address = probe_place_address(slot->value);
    CallStack *stack = other_stack_at(calls, address) ?: &calls->own;
    const uint32_t count = count_through(stack, address);
    if (!count)
        return;
    bound_from(calls, batch, stack, count, time_ns);
    ProbedCall *call = innermost(stack);
    const bool is_its_own = slot->flags & SLOT_OF_TAIL_CALLEE
                                ? call->lock && call->has_jumped
                                : call->number == probe_place_number(slot->value);
    const bool is_sure =
        is_its_own && call->losses == calls->losses && !(slot->flags & SLOT_MAY_HAVE_MIGRATED);
    if (slot->kind == SLOT_PROBE_TAIL_JUMP) {
        call->has_jumped = true;
        call->losses -= !is_sure;
        return;
    }
    const uint32_t first = first_at_address(stack, count);
    if (is_sure)
        return_from_innermost(calls, batch, stack, time_ns, slot->object);
    bound_from(calls, batch, stack, first, time_ns);
    drop_if_empty(calls, stack);
}

void probed_calls_pass_call(ProbedCalls *calls, EventBatch *batch, TraceEvent event,
                            const StackOutline *outline)
{
    if (outline->is_of_thread) {
        bound_gone_calls(calls, batch, &calls->own, outline, event.time_ns);
        ProbedCall *last = innermost(&calls->own);
        if (last && last->depth == outline->depth && event.phase == PHASE_ENTER)
            last->jumped_to = event.boundary + 1;
    }
    event_batch_add(batch, event);
}

void probed_calls_pass_exit(ProbedCalls *calls, EventBatch *batch, TraceEvent event)
{
    event_batch_add(batch, event);
    CallStack *own = &calls->own;
    if (own->count && event.phase == PHASE_EXIT && innermost(own)->jumped_to == event.boundary + 1)
        bound_from(calls, batch, own, first_at_address(own, own->count), event.time_ns);
}

void probed_calls_note_loss(ProbedCalls *calls)
{
    calls->losses++;
}

/* A coroutine may go on in another thread. */
void probed_calls_end_thread(ProbedCalls *calls, TracedThread *thread, uint64_t time_ns)
{
    EventBatch batch;
    event_batch_begin(&batch, thread);
    calls->has_died = true;
    bound_from(calls, &batch, &calls->own, 0, time_ns);
    event_batch_flush(&batch);
}
