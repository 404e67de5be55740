#include "preload/recognise.h"

#include "preload/arena.h"
#include "preload/bounds.h"
#include "preload/python_stacks.h"
#include "preload/rules.h"

enum { BUCKET_BITS = 15, RECENT_BITS = 9, CALLS_PER_DISPLACEMENT = 61 };

typedef struct TreeBranch {
    struct TreeBranch *next;
    const WordCheck
        *from; /* the check that read `value` instead; NULL for the first return address */
    uint64_t value;
    uint32_t stack;
    uint32_t epoch;
    uint32_t reach; /* its largest offset */
    uint32_t count;
    bool relative; /* some check is */
    uint8_t traits;
    _Alignas(sizeof(WordCheck)) WordCheck checks[];
} TreeBranch;

static _Atomic(TreeBranch *) buckets[1 << BUCKET_BITS];
/* A switch between processes empties the TLB, and each bucket in use lies in a page of its own. So
 * the branches that were found there lately are kept in one page too. */
static _Alignas(PAGE_BYTES) _Atomic(TreeBranch *) recent[1 << RECENT_BITS];
static Arena arena = {.is_optional = true};
static _Atomic bool full;

static Remember add_stack;

INLINE uint64_t hash_of(const WordCheck *from, uint64_t value)
{
    return (value + ((uintptr_t)from << 8)) * 0x9e3779b97f4a7c15;
}

INLINE _Atomic(TreeBranch *) *bucket_of(const WordCheck *from, uint64_t value)
{
    return &buckets[hash_of(from, value) >> (64 - BUCKET_BITS)];
}

INLINE _Atomic(TreeBranch *) *recent_of(const WordCheck *from, uint64_t value)
{
    return &recent[hash_of(from, value) >> (64 - RECENT_BITS)];
}

INLINE bool is_stale(const TreeBranch *branch)
{
    return UNLIKELY(branch->epoch) && branch->epoch != RELAXED(rules_epoch);
}

INLINE TreeBranch *look_up(const WordCheck *from, uint64_t value)
{
    _Atomic(TreeBranch *) *kept = recent_of(from, value);
    TreeBranch *branch = atomic_load_explicit(kept, memory_order_acquire);
    if (LIKELY(branch && branch->value == value && branch->from == from && !is_stale(branch)))
        return branch;
    /* Seldom written, or two busy stacks would pass the line from processor to processor. */
    const Ring *ring = self.ring;
    const bool keeps = !branch || (ring && RELAXED(ring->head) % CALLS_PER_DISPLACEMENT == 0);
    branch = atomic_load_explicit(bucket_of(from, value), memory_order_acquire);
    while (branch && UNLIKELY(branch->value != value || branch->from != from))
        branch = branch->next;
    if (!branch || is_stale(branch))
        return NULL;
    if (keeps)
        atomic_store_explicit(kept, branch, memory_order_release);
    return branch;
}

INLINE TreeBranch *find_branch(const WordCheck *from, uint64_t value)
{
    const int32_t shortcut = from ? atomic_load_explicit(&from->shortcut, memory_order_acquire) : 0;
    TreeBranch *branch = (TreeBranch *)((uintptr_t)from + (uintptr_t)shortcut * sizeof *from);
    if (!shortcut || branch->value != value)
        return look_up(from, value);
    return is_stale(branch) ? NULL : branch;
}

INLINE uintptr_t place_of(uintptr_t base, const WordCheck *check)
{
    return base + (check->offset & ~(uint32_t)CHECK_RELATIVE);
}

INLINE uint64_t read_at(uintptr_t base, const WordCheck *check)
{
    return *(const uint64_t *)place_of(base, check) - (check->offset & CHECK_RELATIVE ? base : 0);
}

/* The loads depend on nothing but the branch, so the processor overlaps them. They still take
 * effect in order: none is from a place that an unequal word has ruled out. */
INLINE const WordCheck *first_difference(uintptr_t base, const WordCheck *check,
                                         const WordCheck *end)
{
#define DIFFERS(i) UNLIKELY(*(const uint64_t *)(base + check[i].offset) != check[i].value)
    for (; check + 3 < end; check += 4) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            if (DIFFERS(i))
                return check + i;
    }
    while (check < end && !DIFFERS(0))
        check++;
    return check;
#undef DIFFERS
}

INLINE const WordCheck *first_relative_difference(uintptr_t base, const WordCheck *check,
                                                  const WordCheck *end)
{
    while (check < end && LIKELY(read_at(base, check) == check->value))
        check++;
    return check;
}

/* For a branch that reaches beyond what is known to be readable. NULL if a place is not. */
static const WordCheck *probing_difference(uintptr_t base, Window *window, const TreeBranch *branch)
{
    const WordCheck *check = branch->checks;
    for (; check < branch->checks + branch->count; check++) {
        const uintptr_t place = place_of(base, check);
        if (UNLIKELY(place - window->start >= window->end - window->start) &&
            !bounds_admit(window, place))
            return NULL;
        if (read_at(base, check) != check->value)
            break;
    }
    return check;
}

/* A module may since have been loaded where generated code was. */
static bool is_still_generated(const TreeBranch *branch)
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
                                                               const TreeBranch *branch)
{
    const uintptr_t base = (uintptr_t)frame;
    Window window = {base, bounds_end(base)};
    while (branch) {
        const WordCheck *check = probing_difference(base, &window, branch);
        if (check == branch->checks + branch->count) {
            if (branch->traits & ENDS_IN_GENERATED_CODE && !is_still_generated(branch))
                break;
            return with_python(frame, branch->stack, branch->traits);
        }
        branch = check ? find_branch(check, read_at(base, check)) : NULL;
    }
    uint8_t traits = 0;
    const uint32_t stack = walk_stack(frame, full ? NULL : add_stack, &traits);
    return with_python(frame, stack, traits);
}

/* It calls out only by jumping, so that it has no registers to save. */
INLINE uint32_t recognise(const WrapperFrame *frame, bool may_be_slow)
{
    const uintptr_t base = (uintptr_t)frame;
    const uintptr_t known_end = base >= self.stack_low ? self.stack_top : 0;
    const TreeBranch *branch = find_branch(NULL, frame->return_address);
    while (LIKELY(branch && base + branch->reach < known_end)) {
        const WordCheck *end = branch->checks + branch->count;
        const WordCheck *check = branch->relative
                                     ? first_relative_difference(base, branch->checks, end)
                                     : first_difference(base, branch->checks, end);
        if (check != end)
            branch = find_branch(check, read_at(base, check));
        else if (LIKELY(!branch->traits))
            return branch->stack;
        else if (may_be_slow && branch->traits == HAS_INTERPRETER)
            return python_stacks_recognise(frame, branch->stack);
        else
            break;
    }
    return may_be_slow ? recognise_slowly(frame, branch) : STACK_UNKNOWN;
}

HOT uint32_t recognise_stack(const WrapperFrame *frame)
{
    return recognise(frame, true);
}

uint32_t recognise_known_stack(const WrapperFrame *frame)
{
    return recognise(frame, false);
}

static void insert(TreeBranch *branch, WordCheck *from)
{
    _Atomic(TreeBranch *) *bucket = bucket_of(from, branch->value);
    TreeBranch *first = *bucket;
    do {
        branch->next = first;
        while (branch->next && is_stale(branch->next))
            branch->next = branch->next->next;
    } while (!atomic_compare_exchange_weak(bucket, &first, branch));
    *recent_of(from, branch->value) = branch;
    if (!from)
        return;
    /* A shortcut must not keep leading to a branch that this one replaces. */
    const int32_t former = from->shortcut;
    const intptr_t distance = ((intptr_t)branch - (intptr_t)from) / (intptr_t)sizeof *from;
    if (!former || ((const TreeBranch *)(from + former))->value == branch->value)
        from->shortcut = distance == (int32_t)distance ? (int32_t)distance : 0;
}

static void add_stack(const WordCheck *checks, uint32_t count, uint32_t stack, uint32_t epoch,
                      uint8_t traits)
{
    WordCheck *from = NULL;
    const WordCheck *own = checks, *end = checks + count;
    for (TreeBranch *older; (older = find_branch(from, own->value));) {
        uint32_t i = 0;
        while (i < older->count && own + 1 + i < end && own[1 + i].value == older->checks[i].value)
            i++;
        /* Another thread was first, or generated code has given way to a module: replace it. */
        if (i == older->count || own + 1 + i == end)
            break;
        from = &older->checks[i];
        own += 1 + i;
    }
    TreeBranch *branch =
        arena_take(&arena, sizeof *branch + (size_t)(end - own - 1) * sizeof(WordCheck));
    if (!branch) {
        full = true;
        return;
    }
    *branch = (TreeBranch){
        .from = from, .value = own->value, .stack = stack, .epoch = epoch, .traits = traits};
    for (own++; own < end; own++) {
        branch->checks[branch->count++] = *own;
        branch->relative |= own->offset & CHECK_RELATIVE;
        branch->reach = own->offset > branch->reach ? own->offset : branch->reach;
    }
    insert(branch, from);
}

void recognise_reset(void)
{
    for (size_t i = 0; i < sizeof buckets / sizeof *buckets; i++)
        if (RELAXED(buckets[i]))
            buckets[i] = NULL;
    for (size_t i = 0; i < sizeof recent / sizeof *recent; i++)
        recent[i] = NULL;
    arena_reset(&arena);
    full = false;
}
