/* Folds a row of siblings: a a a becomes a×3, and a b a b becomes (a b)×2. Runs may nest. */
#pragma once

#include "graphsh/view/subtrees.h"

typedef struct {
    InvocationId id; /* the first of those that it stands for */
    uint32_t count;
} Fold;

/* The folds from first to last, inclusive, occur count times in a row. */
typedef struct {
    uint32_t first, last, count;
} FoldRun;

/* Appends Folds for `first` and its later siblings, but stops after `limit` of them. Appends each
 * FoldRun that it got to the end of, after those inside it. */
void fold_siblings(const Forest *forest, const Subtrees *subtrees, InvocationId first,
                   uint32_t limit, GArray *folds, GArray *runs);

typedef struct {
    uint32_t period, count;
} Repetition;

/* The repetition of `key[id]` that covers most from the start of `ids`; of equals, the one with
 * the shortest period. */
Repetition fold_find_repetition(const uint32_t *key, const uint32_t *ids, uint32_t length);
