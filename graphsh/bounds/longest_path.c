#include "graphsh/bounds/longest_path.h"

/* The costliest path from `first` that goes only forwards, and stays before `end`. It ends at a
 * block for which `is_goal` is set. The result has no negative factor. */
static const Polynomial *walk(const Summary *summary, const Polynomial **costs, uint32_t first,
                              uint32_t end, const bool *is_goal)
{
    g_autofree const Polynomial **before = g_new0(const Polynomial *, end - first);
    const Polynomial *longest = polynomial_constant(0);
    before[0] = polynomial_ref(longest);
    for (uint32_t at = first; at < end; at++) {
        g_autoptr(HeldPolynomial) after = before[at - first];
        if (!after)
            continue;
        polynomial_add(&after, costs[at]);
        if (is_goal[at - first])
            polynomial_raise(&longest, after);
        const SummaryBlock *block = &g_array_index(summary->blocks, SummaryBlock, at);
        for (uint32_t i = 0; i < block->successor_count; i++) {
            const uint32_t to = summary_successor(summary, block, i);
            if (to <= at || to >= end)
                continue;
            if (before[to - first])
                polynomial_raise(&before[to - first], after);
            else
                before[to - first] = polynomial_ref(after);
        }
    }
    return longest;
}

static const Polynomial *longest_round(const Summary *summary, const Polynomial **costs,
                                       const SummaryLoop *loop)
{
    g_autofree bool *jumps_back = g_new0(bool, loop->end - loop->head);
    for (uint32_t at = loop->head; at < loop->end; at++) {
        const SummaryBlock *block = &g_array_index(summary->blocks, SummaryBlock, at);
        for (uint32_t i = 0; i < block->successor_count; i++)
            jumps_back[at - loop->head] |= summary_successor(summary, block, i) == loop->head;
    }
    return walk(summary, costs, loop->head, loop->end, jumps_back);
}

/* A loop's whole rounds are charged to its head, and the path then leaves it by a part of one. A
 * call that never returns needs no path of its own: it comes either before the loop's test, and so
 * on the way to an exit, or after it, in a round that has been counted. */
const Polynomial *longest_path(const Summary *summary, const Polynomial **costs,
                               RoundsFunction *rounds_of, void *data)
{
    const uint32_t count = summary->blocks->len;
    g_autofree bool *is_last = g_new(bool, count);
    for (uint32_t at = 0; at < count; at++)
        is_last[at] = g_array_index(summary->blocks, SummaryBlock, at).successor_count == 0;
    for (guint i = summary->loops->len; i-- > 0;) {
        const SummaryLoop *loop = &g_array_index(summary->loops, SummaryLoop, i);
        g_autoptr(HeldPolynomial) total = longest_round(summary, costs, loop);
        is_last[loop->head] = true; /* it may have no exit, or only a tail call */
        if (polynomial_is_zero(total))
            continue;
        g_autoptr(HeldPolynomial) rounds = rounds_of(loop, data);
        polynomial_multiply(&total, rounds);
        if (loop->is_irreducible)
            polynomial_unref(g_steal_pointer(&costs[loop->head]));
        polynomial_add(&costs[loop->head], total);
    }
    return walk(summary, costs, 0, count, is_last);
}
