#include "graphsh/view/levels.h"

typedef struct {
    ListChildren *list_children;
    void *forest;
    GArray *branches;
    uint32_t boxes; /* with stubs */
} Choice;

static void clear_branch(void *data)
{
    Branch *branch = data;
    g_array_unref(branch->children);
    g_array_unref(branch->chosen);
}

static Branch new_branch(const Choice *choice, uint32_t item)
{
    Branch branch = {item, ARRAY_OF(uint32_t), ARRAY_OF(uint32_t)};
    choice->list_children(choice->forest, item, branch.children);
    return branch;
}

/* Returns whether the parent may have further children that fit. */
static bool choose_next_child(Choice *choice, guint parent_index)
{
    const Branch *parent = &g_array_index(choice->branches, Branch, parent_index);
    if (!branch_needs_stub(parent))
        return false;
    Branch child =
        new_branch(choice, g_array_index(parent->children, uint32_t, parent->chosen->len));
    bool is_last = parent->chosen->len + 1 == parent->children->len;
    uint32_t boxes = choice->boxes + !is_last + branch_needs_stub(&child);
    if (boxes > VIEW_MAX_BOXES) {
        clear_branch(&child);
        return false;
    }
    choice->boxes = boxes;
    g_array_append_val(parent->chosen, choice->branches->len);
    g_array_append_val(choice->branches, child);
    return true;
}

static void choose_level(Choice *choice, guint first_parent, guint end)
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
    Choice choice = {list_children, forest, ARRAY_OF(Branch), 0};
    g_array_set_clear_func(choice.branches, clear_branch);
    Branch top = new_branch(&choice, NO_ID);
    g_array_append_val(choice.branches, top);
    choice.boxes = branch_needs_stub(&top);
    for (guint first = 0, end = 0; first < choice.branches->len; first = end) {
        end = choice.branches->len;
        choose_level(&choice, first, end);
    }
    return choice.branches;
}
