#include "preload/recognise.h"

#include "preload/arena.h"
#include "preload/bounds.h"
#include "preload/python_stacks.h"
#include "preload/successors.h"

enum { BUCKET_BITS = 15, RECENT_BITS = 9 };

static _Atomic(StackBranch *) buckets[1 << BUCKET_BITS];
/* A switch between processes empties the TLB, and each bucket in use lies in a page of its own. So
 * the branches that were found there lately are kept in one page too. */
static _Alignas(PAGE_BYTES) _Atomic(StackBranch *) recent[1 << RECENT_BITS];
static Arena arena = {.is_optional = true};
static _Atomic bool full;

static Remember add_stack;

INLINE uint64_t hash_of(const WordCheck *from, uint64_t value)
{
    return (value + ((uintptr_t)from << 8)) * 0x9e3779b97f4a7c15;
}

INLINE _Atomic(StackBranch *) *bucket_of(const WordCheck *from, uint64_t value)
{
    return &buckets[hash_of(from, value) >> (64 - BUCKET_BITS)];
}

INLINE _Atomic(StackBranch *) *recent_of(const WordCheck *from, uint64_t value)
{
    return &recent[hash_of(from, value) >> (64 - RECENT_BITS)];
}

INLINE StackBranch *look_up(const WordCheck *from, uint64_t value)
{
    _Atomic(StackBranch *) *kept = recent_of(from, value);
    StackBranch *branch = atomic_load_explicit(kept, memory_order_acquire);
    if (LIKELY(branch && branch->value == value && branch->from == from &&
               !branch_is_stale(branch)))
        return branch;
    const bool keeps = !branch || thread_may_displace(self.ring);
    branch = atomic_load_explicit(bucket_of(from, value), memory_order_acquire);
    while (branch && UNLIKELY(branch->value != value || branch->from != from))
        branch = branch->next;
    if (!branch || branch_is_stale(branch))
        return NULL;
    if (keeps)
        atomic_store_explicit(kept, branch, memory_order_release);
    return branch;
}

INLINE StackBranch *find_branch(const WordCheck *from, uint64_t value)
{
    const int32_t shortcut = from ? atomic_load_explicit(&from->shortcut, memory_order_acquire) : 0;
    StackBranch *branch = (StackBranch *)((uintptr_t)from + (uintptr_t)shortcut * sizeof *from);
    if (!shortcut || branch->value != value)
        return look_up(from, value);
    return branch_is_stale(branch) ? NULL : branch;
}

/* For a branch that reaches beyond what is known to be readable. NULL if a place is not. */
static const WordCheck *probing_difference(uintptr_t base, Window *window,
                                           const StackBranch *branch)
{
    const WordCheck *check = branch->checks;
    for (; check < branch_end(branch); check++) {
        const uintptr_t place = check_place(check, base);
        if (UNLIKELY(place - window->start >= window->end - window->start) &&
            !bounds_admit(window, place))
            return NULL;
        if (check_read(check, base) != check->value)
            break;
    }
    return check;
}

/* A module may since have been loaded where generated code was. */
static bool is_still_generated(const StackBranch *branch)
{
    return rules_is_generated(branch->count ? branch->checks[branch->count - 1].value
                                            : branch->value);
}

INLINE uint32_t with_python(const WrapperFrame *frame, uint32_t stack, uint8_t traits)
{
    return traits & HAS_INTERPRETER && stack_is_remembered(stack)
               ? python_stacks_recognise(frame, stack)
               : stack;
}

/* Goes on from `branch` with every precaution. */
HOT __attribute__((noinline)) static uint32_t recognise_slowly(const WrapperFrame *frame,
                                                               const StackBranch *branch)
{
    const uintptr_t base = (uintptr_t)frame;
    Window window = {base, bounds_end(base)};
    while (branch) {
        const WordCheck *check = probing_difference(base, &window, branch);
        if (check == branch_end(branch)) {
            if (branch->traits & ENDS_IN_GENERATED_CODE && !is_still_generated(branch))
                break;
            return with_python(frame, branch->stack, branch->traits);
        }
        branch = check ? find_branch(check, check_read(check, base)) : NULL;
    }
    uint8_t traits = 0;
    const uint32_t stack = walk_stack(frame, full ? NULL : add_stack, &traits);
    return with_python(frame, stack, traits);
}

/* It calls out only by jumping, so that it has no registers to save. */
INLINE uint32_t search_tree(const WrapperFrame *frame, bool may_be_slow)
{
    const uintptr_t base = (uintptr_t)frame;
    StackBranch *branch = find_branch(NULL, frame->return_address);
    while (LIKELY(branch && branch_is_in_stack(branch, base))) {
        const WordCheck *check = branch_find_difference(branch, base);
        if (check != branch_end(branch))
            branch = find_branch(check, check_read(check, base));
        else if (LIKELY(!branch->traits))
            return successors_learn(branch, may_be_slow);
        else if (may_be_slow && branch->traits == HAS_INTERPRETER)
            return python_stacks_recognise(frame, branch->stack);
        else
            break;
    }
    return may_be_slow ? recognise_slowly(frame, branch) : STACK_UNKNOWN;
}

HOT __attribute__((noinline)) static uint32_t recognise_unexpected(const WrapperFrame *frame)
{
    return search_tree(frame, true);
}

HOT uint32_t recognise_stack(const WrapperFrame *frame)
{
    const uint32_t stack = successors_match(frame);
    return LIKELY(stack != STACK_UNKNOWN) ? stack : recognise_unexpected(frame);
}

uint32_t recognise_known_stack(const WrapperFrame *frame)
{
    const uint32_t stack = successors_match(frame);
    return LIKELY(stack != STACK_UNKNOWN) ? stack : search_tree(frame, false);
}

static void insert(StackBranch *branch, WordCheck *from)
{
    _Atomic(StackBranch *) *bucket = bucket_of(from, branch->value);
    StackBranch *first = *bucket;
    do {
        branch->next = first;
        while (branch->next && branch_is_stale(branch->next))
            branch->next = branch->next->next;
    } while (!atomic_compare_exchange_weak(bucket, &first, branch));
    *recent_of(from, branch->value) = branch;
    if (!from)
        return;
    /* A shortcut must not keep leading to a branch that this one replaces. */
    const int32_t former = from->shortcut;
    const intptr_t distance = ((intptr_t)branch - (intptr_t)from) / (intptr_t)sizeof *from;
    if (!former || ((const StackBranch *)(from + former))->value == branch->value)
        from->shortcut = distance == (int32_t)distance ? (int32_t)distance : 0;
}

static void add_stack(const WordCheck *checks, uint32_t count, uint32_t stack, uint32_t epoch,
                      uint8_t traits)
{
    const StackBranch *parent = NULL;
    WordCheck *from = NULL;
    const WordCheck *own = checks, *end = checks + count;
    for (StackBranch *older; (older = find_branch(from, own->value));) {
        uint32_t i = 0;
        while (i < older->count && own + 1 + i < end && own[1 + i].value == older->checks[i].value)
            i++;
        /* Another thread was first, or generated code has given way to a module: replace it. */
        if (i == older->count || own + 1 + i == end)
            break;
        parent = older;
        from = &older->checks[i];
        own += 1 + i;
    }
    StackBranch *branch = arena_take(&arena, branch_bytes((size_t)(end - own - 1)));
    if (!branch) {
        full = true;
        return;
    }
    *branch = (StackBranch){.parent = parent,
                            .from = from,
                            .value = own->value,
                            .stack = stack,
                            .epoch = epoch,
                            .traits = traits};
    for (own++; own < end; own++)
        branch_set_check(branch, branch->count++, own->offset, own->value);
    insert(branch, from);
}

void recognise_reset(void)
{
    for (size_t i = 0; i < sizeof buckets / sizeof *buckets; i++)
        if (RELAXED(buckets[i]))
            buckets[i] = NULL;
    for (size_t i = 0; i < sizeof recent / sizeof *recent; i++)
        recent[i] = NULL;
    successors_reset();
    arena_reset(&arena);
    full = false;
}
