#include "preload/successors.h"

#include "preload/arena.h"

Successor successors[SUCCESSORS];
_Atomic bool successors_are_full;

static Arena arena = {.is_optional = true};

static const StackBranch *make_whole(const StackBranch *last)
{
    const StackBranch *root = last;
    uint32_t count = last->count;
    for (; root->parent; root = root->parent)
        count += (uint32_t)(root->from - root->parent->checks) + 1;
    StackBranch *whole = arena_take(&arena, branch_bytes(count));
    if (!whole)
        return NULL;
    *whole = (StackBranch){
        .value = root->value, .stack = last->stack, .epoch = last->epoch, .count = count};
    const WordCheck *end = branch_end(last);
    for (const StackBranch *part = last; part; end = part->from, part = part->parent) {
        for (; end > part->checks; end--)
            branch_set_check(whole, --count, end[-1].offset, end[-1].value);
        if (part->parent)
            branch_set_check(whole, --count, part->from->offset, part->value);
    }
    return whole;
}

uint32_t successors_copy_out(StackBranch *last)
{
    const StackBranch *whole = make_whole(last);
    if (whole)
        last->whole = whole;
    else
        successors_are_full = true;
    return successors_learn(last, false);
}

void successors_reset(void)
{
    for (Successor *successor = successors; successor < successors + SUCCESSORS; successor++) {
        if (RELAXED(successor->whole) || RELAXED(successor->stack)) {
            successor->whole = NULL;
            successor->stack = 0;
        }
    }
    arena_reset(&arena);
    successors_are_full = false;
}
