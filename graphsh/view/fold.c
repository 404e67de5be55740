#include "graphsh/view/fold.h"

/* Also bounds the recursion, as a run inside another has at most half its period. */
enum { MAX_PERIOD = 256 };

typedef struct {
    const uint32_t *key;
    GArray *folds, *runs;
    guint max_folds;
} Folding;

Repetition fold_find_repetition(const uint32_t *key, const uint32_t *ids, uint32_t length)
{
    Repetition best = {1, 1};
    for (uint32_t period = 1; period <= MIN(MAX_PERIOD, length / 2); period++) {
        /* By the Fine and Wilf theorem such a period cannot reach further than the best. Skipping
         * it keeps a long run from being scanned once for each multiple of its period. */
        if (period + best.period <= best.period * best.count)
            continue;
        uint32_t end = period;
        while (end < length && key[ids[end]] == key[ids[end - period]])
            end++;
        uint32_t count = end / period;
        if (count > 1 && period * count > best.period * best.count)
            best = (Repetition){period, count};
    }
    return best;
}

/* Returns whether it got to the end. */
static bool fold_range(Folding *folding, const InvocationId *ids, uint32_t length)
{
    for (uint32_t at = 0; at < length;) {
        if (folding->folds->len >= folding->max_folds)
            return false;
        Repetition repetition = fold_find_repetition(folding->key, ids + at, length - at);
        if (repetition.period == 1) {
            Fold fold = {ids[at], repetition.count};
            g_array_append_val(folding->folds, fold);
        } else {
            uint32_t first = folding->folds->len;
            if (!fold_range(folding, ids + at, repetition.period))
                return false;
            FoldRun run = {first, folding->folds->len - 1, repetition.count};
            g_array_append_val(folding->runs, run);
        }
        at += repetition.period * repetition.count;
    }
    return true;
}

void fold_siblings(const Forest *forest, const Subtrees *subtrees, InvocationId first,
                   uint32_t limit, GArray *folds, GArray *runs)
{
    g_autoptr(GArray) ids = ARRAY_OF(InvocationId);
    for (InvocationId id = first; id != NO_ID; id = forest_next_sibling(forest, id))
        g_array_append_val(ids, id);
    Folding folding = {subtrees->key, folds, runs, folds->len + limit};
    fold_range(&folding, (const InvocationId *)ids->data, ids->len);
}
