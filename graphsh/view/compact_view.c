/* The tree view of a compacted graph: its heaviest boxes, each with a bar for its weight. */
#include "graphsh/compaction/compaction.h"
#include "graphsh/view/view.h"

enum { MAX_COLOURS = 12 };

typedef struct {
    uint32_t callees; /* that are not drawn */
    uint32_t edge;    /* EdgeFlags of the calls into it */
    bool is_chosen;
    BoxId drawn;
} BoxChoice;

typedef struct {
    Picture *picture;
    const Compaction *compaction;
    const Weights *weights;
    BoxChoice *entries; /* by box, and then one that stands above the roots */
    GPtrArray *colours; /* the outermost Prefix of each */
} CompactView;

static BoxChoice *entry_above(const CompactView *view, CompactBoxId id)
{
    return &view->entries[MIN(view->compaction->boxes[id].caller, view->compaction->count)];
}

static void find_edges(const CompactView *view)
{
    const Compaction *compaction = view->compaction;
    g_autofree uint8_t *edges = compaction_edges(compaction);
    for (PathId id = 0; id < compaction->profile->count; id++) {
        const PathId caller = compaction->profile->paths[id].caller;
        if (caller != NO_ID && compaction->places[caller].box != compaction->places[id].box)
            view->entries[compaction->places[id].box].edge |= edges[id];
    }
}

/* Returns how many it chose. Each with callees left over needs a stub. */
static uint32_t choose_heaviest(const CompactView *view)
{
    const uint32_t count = view->compaction->count;
    for (CompactBoxId id = 0; id < count; id++)
        entry_above(view, id)->callees++;
    g_autofree CompactBoxId *heaviest = compaction_by_weight(view->compaction);
    uint32_t chosen = 0;
    for (uint32_t boxes = 1; chosen < count; chosen++) {
        BoxChoice *entry = &view->entries[heaviest[chosen]];
        BoxChoice *above = entry_above(view, heaviest[chosen]);
        boxes += (uint32_t)((above->callees > 1) + (entry->callees > 0));
        if (boxes > VIEW_MAX_BOXES)
            break;
        above->callees--;
        entry->is_chosen = true;
    }
    return chosen;
}

static void set_colour(const CompactView *view, const CompactBox *box, json_t *json)
{
    const Prefixes *prefixes = view->compaction->prefixes;
    const Prefix *outermost = prefixes_get(prefixes, prefixes_cut(prefixes, box->prefix, 1));
    guint colour = view->colours->len;
    if (!g_ptr_array_find(view->colours, outermost, &colour)) {
        if (colour == MAX_COLOURS)
            return;
        g_autofree char *name = label_shorten(outermost->name);
        g_ptr_array_add(view->colours, (void *)outermost);
        picture_append(view->picture, "groups", json_string(name));
    }
    json_object_set_new(json, "group", json_integer(colour));
}

static void draw_box(const CompactView *view, CompactBoxId id)
{
    const Compaction *compaction = view->compaction;
    const CompactBox *box = &compaction->boxes[id];
    const Prefix *prefix = compaction_prefix(compaction, id);
    const double share = box->total ? (double)box->total / (double)compaction->total : 0;
    g_autofree char *label = label_shorten(prefix->name);
    g_autofree char *total = weights_format(view->weights, box->total);
    g_autofree char *self = weights_format(view->weights, box->self);
    g_autoptr(GString) detail = g_string_new(NULL);
    compaction_append_label(compaction, id, "", detail);
    g_string_append_printf(detail, "  %s, %.1f%%", total, 100 * share);
    g_autoptr(GString) tooltip = g_string_new(NULL);
    compaction_append_label(compaction, id, prefix->name, tooltip);
    if (*prefix->module)
        g_string_append_printf(tooltip, "\nin %s", prefix->module);
    g_string_append_printf(tooltip, "\ntotal %s, self %s", total, self);
    if (prefix->function) {
        picture_append_marks(view->picture, detail, label_name_marks(prefix->function), 1);
        label_append_origin(tooltip, prefix->function, NULL);
    }

    json_t *more = json_pack("{s:f}", "share", share);
    set_colour(view, box, more);
    BoxChoice *entry = &view->entries[id];
    entry->drawn = picture_add_box(view->picture, &(PictureBox){.label = label,
                                                                .detail = detail->str + strlen("'"),
                                                                .tooltip = tooltip->str,
                                                                .thread = NO_ID,
                                                                .more = more});
    if (box->caller != NO_ID)
        picture_add_arrow(view->picture, &(PictureArrow){entry_above(view, id)->drawn, entry->drawn,
                                                         .edge = entry->edge, .tooltip = "calls"});
}

/* Adds the stubs of `last` and of its callers, up to but without `caller`. */
static void close_boxes(const CompactView *view, CompactBoxId last, CompactBoxId caller)
{
    for (; last != caller; last = view->compaction->boxes[last].caller)
        if (view->entries[last].callees > 0)
            picture_add_stub(view->picture, view->entries[last].drawn, view->entries[last].callees);
}

static void explain(const CompactView *view, uint32_t chosen)
{
    Picture *picture = view->picture;
    g_autofree char *whole = weights_format(view->weights, view->compaction->total);
    picture_append(picture, "notes",
                   json_sprintf("Compacted. A bar is the weight of a box and its callees, by %s: "
                                "%s in all.",
                                weights_title(view->weights), whole));
    picture_set_meaning(picture, "solid", "calls");
    picture_set_meaning(picture, "dashed", "includes calls through hidden invocations");
    picture_set_meaning(picture, "bold", "includes fused links");
    picture_set_meaning(picture, "bold-dashed", "includes fused links and hidden invocations");
    picture_set_meaning(picture, "open-dashed", "includes links that are inferred, not observed");
    if (chosen < view->compaction->count)
        picture_tell_left_out(picture,
                              json_sprintf("The heaviest %u of %u boxes are drawn, and \"+N more\" "
                                           "counts lighter callees.",
                                           chosen, view->compaction->count));
}

json_t *view_build_compacted(const Graph *graph, const Weights *weights, const char *title)
{
    g_autoptr(Compaction) compaction = compaction_new(graph, weights);
    g_autofree BoxChoice *entries = g_new0(BoxChoice, (size_t)compaction->count + 1);
    g_autoptr(GPtrArray) colours = g_ptr_array_new();
    const CompactView view = {picture_new(graph->tree, "outline", title), compaction, weights,
                              entries, colours};
    find_edges(&view);
    explain(&view, choose_heaviest(&view));

    g_autofree CompactBoxId *order = compaction_depth_first(compaction);
    CompactBoxId last = NO_ID;
    for (uint32_t row = 0; row < compaction->count; row++) {
        if (!entries[order[row]].is_chosen)
            continue;
        close_boxes(&view, last, compaction->boxes[order[row]].caller);
        last = order[row];
        draw_box(&view, last);
    }
    close_boxes(&view, last, NO_ID);
    if (entries[compaction->count].callees > 0)
        picture_add_stub(view.picture, NO_ID, entries[compaction->count].callees);
    return picture_finish(view.picture);
}
