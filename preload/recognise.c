#include "preload/recognise.h"

#include "preload/arena.h"
#include "preload/walk.h"

_Atomic(Branch *) branch_buckets[1 << BRANCH_BUCKET_BITS];

static Arena arena;
static _Atomic bool full;

INLINE uint64_t read_at(uintptr_t base, const Check *check)
{
    return *(const uint64_t *)(base + check->offset) - (base & (uintptr_t)check->relative);
}

/* The loads depend on nothing but the branch, so the processor overlaps them. They still take
 * effect in order: none is from a place that an unequal word has ruled out. */
INLINE const Check *first_difference(uintptr_t base, const Check *check, const Check *end)
{
#define DIFFERS(i) UNLIKELY(*(const uint64_t *)(base + check[i].offset) != check[i].value)
    for (; end - check >= 4; check += 4) {
        if (DIFFERS(0))
            return check;
        if (DIFFERS(1))
            return check + 1;
        if (DIFFERS(2))
            return check + 2;
        if (DIFFERS(3))
            return check + 3;
    }
    while (check < end && !DIFFERS(0))
        check++;
    return check;
#undef DIFFERS
}

INLINE const Check *first_relative_difference(uintptr_t base, const Check *check, const Check *end)
{
    while (check < end && LIKELY(read_at(base, check) == check->value))
        check++;
    return check;
}

/* For a branch that reaches beyond what is known to be readable. NULL if a place is not. */
__attribute__((noinline)) static const Check *
probing_difference(uintptr_t base, uintptr_t known_end, const Branch *branch)
{
    Window window = {base, known_end};
    const Check *check = branch->checks;
    for (; check < branch->checks + branch->count; check++) {
        if (!bounds_admit(&window, base + check->offset))
            return NULL;
        if (read_at(base, check) != check->value)
            break;
    }
    return check;
}

uint32_t recognise_stack(const Frame *frame)
{
    const uintptr_t base = (uintptr_t)frame, known_end = bounds_end(base);
    const Branch *branch = branch_find(NULL, frame->return_address);
    while (LIKELY(branch)) {
        const Check *check = branch->checks, *end = check + branch->count;
        if (UNLIKELY(base + branch->reach >= known_end))
            check = probing_difference(base, known_end, branch);
        else if (branch->flags & BRANCH_RELATIVE)
            check = first_relative_difference(base, check, end);
        else
            check = first_difference(base, check, end);
        if (LIKELY(check == end)) {
            /* A module may since have been loaded where generated code was. */
            if (UNLIKELY(branch->flags & BRANCH_GENERATED) &&
                !rules_is_generated(branch->count ? end[-1].value : branch->value))
                break;
            return branch->stack;
        }
        branch = check ? branch_find(check, read_at(base, check)) : NULL;
    }
    return walk_stack(frame);
}

static void insert(Branch *branch)
{
    _Atomic(Branch *) *bucket = branch_bucket(branch->from, branch->value);
    Branch *first = *bucket;
    do {
        branch->next = first;
        while (branch->next && branch_is_stale(branch->next))
            branch->next = branch->next->next;
    } while (!atomic_compare_exchange_weak(bucket, &first, branch));
}

void recognise_add(const Check *checks, uint32_t count, uint32_t stack, uint32_t epoch,
                   bool generated)
{
    const Check *from = NULL, *own = checks, *end = checks + count;
    for (const Branch *older; (older = branch_find(from, own->value));) {
        uint32_t i = 0;
        while (i < older->count && own + 1 + i < end && own[1 + i].value == older->checks[i].value)
            i++;
        /* Another thread was first, or generated code has given way to a module: replace it. */
        if (i == older->count || own + 1 + i == end)
            break;
        from = &older->checks[i];
        own += 1 + i;
    }
    const size_t rest = (size_t)(end - own - 1);
    Branch *branch = arena_take(&arena, sizeof *branch + rest * sizeof(Check));
    if (!branch) {
        full = true;
        return;
    }
    *branch = (Branch){.from = from, .value = own->value, .stack = stack, .epoch = epoch};
    branch->flags = generated ? BRANCH_GENERATED : 0;
    for (own++; own < end; own++) {
        branch->checks[branch->count++] = *own;
        branch->flags |= own->relative ? BRANCH_RELATIVE : 0;
        branch->reach = own->offset > branch->reach ? own->offset : branch->reach;
    }
    insert(branch);
}

bool recognise_has_room(void)
{
    return !full;
}
