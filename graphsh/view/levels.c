#include "graphsh/view/levels.h"

typedef struct {
    ListChildren *list_children;
    void *forest;
    GArray *branches;
    uint32_t boxes; /* with stubs */
} LevelChoice;

static void clear_branch(void *data)
{
    LevelItem *branch = data;
    g_array_unref(branch->children);
    g_array_unref(branch->chosen);
}

static LevelItem new_branch(const LevelChoice *choice, uint32_t item)
{
    LevelItem branch = {item, ARRAY_OF(uint32_t), ARRAY_OF(uint32_t)};
    choice->list_children(choice->forest, item, branch.children);
    return branch;
}

/* Returns whether the parent may have further children that fit. */
static bool choose_next_child(LevelChoice *choice, guint parent_index)
{
    const LevelItem *parent = &g_array_index(choice->branches, LevelItem, parent_index);
    if (!level_needs_stub(parent))
        return false;
    LevelItem child =
        new_branch(choice, g_array_index(parent->children, uint32_t, parent->chosen->len));
    bool is_last = parent->chosen->len + 1 == parent->children->len;
    uint32_t boxes = choice->boxes + !is_last + level_needs_stub(&child);
    if (boxes > VIEW_MAX_BOXES) {
        clear_branch(&child);
        return false;
    }
    choice->boxes = boxes;
    g_array_append_val(parent->chosen, choice->branches->len);
    g_array_append_val(choice->branches, child);
    return true;
}

static void choose_level(LevelChoice *choice, guint first_parent, guint end)
{
    g_autofree bool *closed = g_new0(bool, end);
    for (guint open = end - first_parent; open > 0;) {
        for (guint parent = first_parent; parent < end; parent++) {
            if (!closed[parent] && !choose_next_child(choice, parent)) {
                closed[parent] = true;
                open--;
            }
        }
    }
}

GArray *levels_choose(ListChildren *list_children, void *forest)
{
    LevelChoice choice = {list_children, forest, ARRAY_OF(LevelItem), 0};
    g_array_set_clear_func(choice.branches, clear_branch);
    LevelItem top = new_branch(&choice, NO_ID);
    g_array_append_val(choice.branches, top);
    choice.boxes = level_needs_stub(&top);
    for (guint first = 0, end = 0; first < choice.branches->len; first = end) {
        end = choice.branches->len;
        choose_level(&choice, first, end);
    }
    return choice.branches;
}
