/* Chooses the outer levels of a forest: as much as fits in VIEW_MAX_BOXES boxes, counting a stub
 * for each box whose children are not all chosen. The last level is shared out evenly. */
#pragma once

#include "graphsh/view/picture.h"

/* Appends the items under `item`, or the roots for NO_ID, to an array of uint32_t. It may stop
 * once there are more than VIEW_MAX_BOXES. */
typedef void ListChildren(void *forest, uint32_t item, GArray *children);

typedef struct {
    uint32_t item;
    GArray *children; /* as listed */
    GArray *chosen;   /* the first few of them, as indexes of branches */
} LevelItem;

/* An array of LevelItem, level by level. The first stands above the roots, with the item NO_ID. */
GArray *levels_choose(ListChildren *list_children, void *forest);

static inline bool level_needs_stub(const LevelItem *branch)
{
    return branch->chosen->len < branch->children->len;
}
