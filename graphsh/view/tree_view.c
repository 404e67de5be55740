/* The tree view: a box for each invocation, in sequence order, with repeats folded. */
#include "graphsh/format/label.h"
#include "graphsh/view/fold.h"
#include "graphsh/view/levels.h"
#include "graphsh/view/view.h"

typedef struct {
    Picture *picture;
    const CallTree *tree;
    const Forest *forest;
    const Subtrees *subtrees;
    GArray *folds; /* the items that levels_choose() sees are indexes of these */
    GArray *runs;
    GArray *branches;
} TreeView;

static const Fold *fold_at(const TreeView *view, uint32_t item)
{
    return &g_array_index(view->folds, Fold, item);
}

static void list_folded_callees(void *data, uint32_t item, GArray *children)
{
    TreeView *view = data;
    InvocationId first = item == NO_ID ? forest_first_root(view->forest)
                                       : forest_first_callee(view->forest, fold_at(view, item)->id);
    uint32_t child = view->folds->len;
    fold_siblings(view->forest, view->subtrees, first, VIEW_MAX_BOXES + 1, view->folds, view->runs);
    for (; child < view->folds->len; child++)
        g_array_append_val(children, child);
}

static BoxId draw_invocation(const TreeView *view, const Fold *fold, BoxId caller)
{
    const TreeFunction *function =
        tree_function(view->tree, tree_function_of(view->tree, fold->id));
    TreeThreadId thread = tree_thread_of(view->tree, fold->id);
    g_autofree char *label = label_shorten(function->name);
    TreeSiteId site = tree_site_of(view->tree, fold->id);
    g_autoptr(GString) detail = g_string_new(NULL);
    g_string_printf(detail, "t%u-%u", tree_thread(view->tree, thread)->number, fold->id);
    picture_append_marks(view->picture, detail, label_marks(view->tree, site), 1);
    g_autofree char *hint = label_hint(function, function->hint);
    if (hint)
        g_string_append_printf(detail, " %s", hint);
    g_autoptr(GString) tooltip = g_string_new(NULL);
    tree_append_label(view->tree, fold->id, tooltip);
    if (*function->module)
        g_string_append_printf(tooltip, "\nin %s", function->module);
    label_append_origin(tooltip, function, tree_site(view->tree, site));

    BoxId box = picture_add_box(view->picture, &(PictureBox){.label = label,
                                                             .detail = detail->str,
                                                             .tooltip = tooltip->str,
                                                             .thread = thread,
                                                             .count = fold->count});
    if (caller != NO_ID)
        picture_add_arrow(
            view->picture,
            &(PictureArrow){caller, box, .edge = forest_edge(view->forest, fold->id)});
    return box;
}

/* One sibling as drawn. */
typedef struct {
    BoxId first_box;
    uint32_t invocations; /* that it stands for, under one invocation of its caller */
} DrawnSibling;

/* Brackets the runs that end with sibling `last`. A run that is not drawn to its end gets no
 * bracket, so its boxes stand for the first time round alone. */
static void draw_runs(const TreeView *view, uint32_t first_item, DrawnSibling *siblings,
                      uint32_t last)
{
    for (guint i = 0; i < view->runs->len; i++) {
        const FoldRun *run = &g_array_index(view->runs, FoldRun, i);
        if (run->last != first_item + last)
            continue;
        picture_add_repeat(view->picture, siblings[run->first - first_item].first_box,
                           picture_box_count(view->picture) - 1, run->count);
        for (uint32_t sibling = run->first - first_item; sibling <= last; sibling++)
            siblings[sibling].invocations *= run->count;
    }
}

/* `below` counts the invocations under the branch. Recurses at most VIEW_MAX_BOXES deep. */
static void draw_callees(const TreeView *view, const LevelItem *branch, BoxId box, uint32_t below)
{
    g_autofree DrawnSibling *siblings = g_new0(DrawnSibling, branch->chosen->len);
    for (guint i = 0; i < branch->chosen->len; i++) {
        const LevelItem *child =
            &g_array_index(view->branches, LevelItem, g_array_index(branch->chosen, uint32_t, i));
        const Fold *fold = fold_at(view, child->item);
        uint32_t size = view->subtrees->size[fold->id];
        siblings[i] = (DrawnSibling){draw_invocation(view, fold, box), size * fold->count};
        draw_callees(view, child, siblings[i].first_box, size - 1);
        draw_runs(view, child->item - i, siblings, i);
    }
    for (guint i = 0; i < branch->chosen->len; i++)
        below -= siblings[i].invocations;
    if (level_needs_stub(branch))
        picture_add_stub(view->picture, box, below);
}

void view_draw_tree(Picture *picture, const Graph *graph)
{
    g_autoptr(Forest) forest = forest_new(graph);
    g_auto(Subtrees) subtrees = subtrees_find(graph, forest);
    g_autoptr(GArray) folds = ARRAY_OF(Fold);
    g_autoptr(GArray) runs = ARRAY_OF(FoldRun);
    TreeView view = {picture, graph->tree, forest, &subtrees, folds, runs, NULL};
    g_autoptr(GArray) branches = levels_choose(list_folded_callees, &view);
    view.branches = branches;

    uint32_t members = bitset_count(graph->members);
    draw_callees(&view, &g_array_index(branches, LevelItem, 0), NO_ID, members);
    picture_explain_stubs(picture, members, "invocations");
}
