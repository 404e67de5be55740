#include "graphsh/view/diff_view.h"

#include <math.h>

enum { MAX_NAMED_SKIPS = 12 };

/* A path that gets a box. */
typedef struct {
    PathId path, above; /* the nearest such path above it, or NO_ID */
    uint64_t total[DIFF_SIDES];
} DrawnPath;

typedef struct {
    Picture *picture;
    const Diff *diff;
    GArray *drawn;  /* of DrawnPath */
    double largest; /* of their changes */
} DiffView;

static void sum_totals(DiffView *view)
{
    const Diff *diff = view->diff;
    if (view->drawn->len == 0)
        return;
    DrawnPath *drawn = (DrawnPath *)view->drawn->data;
    g_autofree uint32_t *nearest =
        g_new0(uint32_t, diff->count); /* by path: in `drawn`, or NO_ID */
    uint32_t next = 0;
    for (PathId id = 0; id < diff->count; id++) {
        const DiffPath *path = diff_path(diff, id);
        if (next < view->drawn->len && drawn[next].path == id)
            nearest[id] = next++;
        else
            nearest[id] = path->caller == NO_ID ? NO_ID : nearest[path->caller];
        for (int side = 0; side < DIFF_SIDES && nearest[id] != NO_ID; side++)
            drawn[nearest[id]].total[side] += diff_self(diff, id)[side];
    }
    for (guint i = view->drawn->len; i-- > 0;) {
        view->largest = MAX(view->largest, fabs(diff_change(diff, drawn[i].total)));
        for (int side = 0; side < DIFF_SIDES && drawn[i].above != NO_ID; side++)
            drawn[nearest[drawn[i].above]].total[side] += drawn[i].total[side];
    }
}

static void choose_boxes(DiffView *view)
{
    const Diff *diff = view->diff;
    g_autoptr(Bitset) boxed = bitset_new(diff->count);
    for (PathId id = 0; id < diff->count; id++) {
        const PathId caller = diff_path(diff, id)->caller;
        const bool is_landmark = diff_is_landmark(diff, id);
        if (is_landmark || (caller == NO_ID && diff->marks[id].ways > 0))
            bitset_add(boxed, id);
        /* The function that gained or lost a callee, and the one at which paths diverge. */
        if (is_landmark && caller != NO_ID &&
            (diff->marks[caller].ways > 1 || diff->marks[caller].sides != diff->marks[id].sides))
            bitset_add(boxed, caller);
    }
    BITSET_FOR_EACH(id, boxed) {
        DrawnPath drawn = {.path = id, .above = diff_path(diff, id)->caller};
        while (drawn.above != NO_ID && !bitset_has(boxed, drawn.above))
            drawn.above = diff_path(diff, drawn.above)->caller;
        g_array_append_val(view->drawn, drawn);
    }
}

static char *format_pair(const Diff *diff, const uint64_t weights[DIFF_SIDES])
{
    g_autofree char *before =
        diff_format(diff, diff_scaled(diff, DIFF_BEFORE, weights[DIFF_BEFORE]), false);
    g_autofree char *after =
        diff_format(diff, diff_scaled(diff, DIFF_AFTER, weights[DIFF_AFTER]), false);
    return g_strdup_printf("%s → %s", before, after);
}

static BoxId draw_box(const DiffView *view, const DrawnPath *drawn)
{
    const PathId id = drawn->path;
    const Diff *diff = view->diff;
    const uint64_t *own = diff_self(diff, id);
    const double change = diff_change(diff, drawn->total);
    const char *sign = change > 0 ? "▲" : change < 0 ? "▼" : "=";
    const char *state = diff->marks[id].sides == DIFF_IN_AFTER    ? " new"
                        : diff->marks[id].sides == DIFF_IN_BEFORE ? " gone"
                                                                  : "";
    g_autofree char *amount = diff_format(diff, change, true);
    g_autofree char *name = label_shorten(diff_name(diff, id)->name);
    g_autofree char *label = g_strdup_printf("%s %s%s  %s", sign, amount, state, name);
    g_autofree char *total = format_pair(diff, drawn->total);
    g_autofree char *self = format_pair(diff, own);
    const bool has_both =
        diff->marks[id].is_shown && memcmp(own, drawn->total, sizeof drawn->total) != 0;
    g_autofree char *detail = has_both ? g_strdup_printf("%s; self %s", total, self) : NULL;
    g_autofree char *tooltip =
        g_strdup_printf("%s\ntotal %s\nself %s", diff_name(diff, id)->name, total, self);
    const double heat = change == 0 ? 0 : change / view->largest;
    return picture_add_box(view->picture, &(PictureBox){.label = label,
                                                        .detail = detail ? detail : total,
                                                        .tooltip = tooltip,
                                                        .thread = NO_ID,
                                                        .more = json_pack("{s:f}", "heat", heat)});
}

static void draw_arrow(const DiffView *view, const DrawnPath *drawn, BoxId from, BoxId to)
{
    g_autoptr(GString) tooltip = g_string_new(NULL);
    uint32_t skipped = 0;
    for (PathId id = diff_path(view->diff, drawn->path)->caller; id != drawn->above;
         id = diff_path(view->diff, id)->caller)
        if (++skipped <= MAX_NAMED_SKIPS)
            g_string_append_printf(tooltip, "%scalled by %s", skipped > 1 ? "\n" : "",
                                   diff_name(view->diff, id)->brief);
    if (skipped > MAX_NAMED_SKIPS)
        g_string_append_printf(tooltip, "\nand %u more", skipped - MAX_NAMED_SKIPS);
    const bool is_call = !skipped && view->diff->marks[drawn->path].is_direct;
    picture_add_arrow(view->picture, &(PictureArrow){from, to, .edge = is_call ? 0 : EDGE_HIDDEN,
                                                     .tooltip = skipped ? tooltip->str : NULL});
}

/* Recurses at most VIEW_MAX_BOXES deep. */
static void draw_callees(const DiffView *view, PathId above, BoxId from)
{
    for (guint i = 0; i < view->drawn->len; i++) {
        const DrawnPath *drawn = &g_array_index(view->drawn, DrawnPath, i);
        if (drawn->above != above)
            continue;
        const BoxId box = draw_box(view, drawn);
        if (from != NO_ID)
            draw_arrow(view, drawn, from, box);
        draw_callees(view, drawn->path, box);
    }
}

static void add_notes(Picture *picture, const Diff *diff, const char *summary)
{
    const CallTree *before = diff->sides[DIFF_BEFORE].graph->tree;
    if (before != diff->sides[DIFF_AFTER].graph->tree)
        picture_note_missing_events(picture, before);
    picture_append(picture, "notes", json_string(summary));
    for (guint i = 0; i < diff->rebuilt->len; i++)
        picture_append(
            picture, "notes",
            json_sprintf(
                "%s was rebuilt, so ?? stands for all of its functions that have no symbol.",
                (const char *)diff->rebuilt->pdata[i]));
    if (diff->shown < diff->changes->len)
        picture_tell_left_out(picture, json_sprintf("The largest %u of %u changes are drawn.",
                                                    diff->shown, diff->changes->len));
    picture_append(
        picture, "notes",
        json_string("▲ more (orange), ▼ less (blue). A darker colour is a larger change."));
    picture_append(picture, "notes",
                   json_string("A box counts all that lies under it, drawn or not."));
    picture_set_meaning(picture, "dashed", "through functions that are not drawn, or a link");
}

json_t *diff_view_build(const Diff *diff, const char *title, const char *summary)
{
    Picture *picture = picture_new(diff->sides[DIFF_AFTER].graph->tree, "outline", title);
    g_autoptr(GArray) drawn = ARRAY_OF(DrawnPath);
    DiffView view = {picture, diff, drawn, 0};
    add_notes(picture, diff, summary);
    choose_boxes(&view);
    sum_totals(&view);
    draw_callees(&view, NO_ID, NO_ID);
    if (diff->changes->len == 0)
        picture_add_box(picture, &(PictureBox){.label = "No call path differs", .thread = NO_ID});
    return picture_finish(picture);
}
