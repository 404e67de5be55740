/* The end of the fourth pass: of the segments that have a request's label, those that led to its
 * reply or did a job for it. A thread that was merely woken on the way is left out. */
#pragma once

#include "graphsh/model/graph.h"
#include "graphsh/requests/segment_label.h"
#include "graphsh/requests/trimming.h"

/* Request r has the items from first[r] up to first[r + 1]. */
typedef struct {
    GArray *items;
    uint32_t *first;
} RequestLists;

typedef struct {
    RequestLists ranges; /* CallRange, in order of time */
    RequestLists links;  /* Link: the hand-offs */
    RequestDoubts *doubts;
} RequestWork;

RequestWork request_work_find(const Evidence *evidence, const Segments *segments,
                              const Labelling *labelling);
void request_work_clear(RequestWork *work);

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in parentheses
#define REQUEST_FOR_EACH(Type, item, lists, id)                                    \
    for (const Type *item = (const Type *)(lists).items->data + (lists).first[id]; \
         item < (const Type *)(lists).items->data + (lists).first[(id) + 1]; item++)
// NOLINTEND(bugprone-macro-parentheses)
