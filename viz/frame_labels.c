#include "viz/frame_labels.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>

enum { POINTS_PER_CURVE = 32, MAX_PLACES = 256 };
enum { STEP_PT = 4, CLEARANCE_PT = 6, INSET_PT = 8 };

typedef struct {
    double middle, reach; /* in y */
    GArray *crossings;    /* of double: the x of each point of an arrow that lies in it */
} Band;

static pointf between(pointf a, pointf b, double share)
{
    return (pointf){a.x + (b.x - a.x) * share, a.y + (b.y - a.y) * share};
}

static pointf on_curve(const pointf controls[4], double share)
{
    const pointf middle = between(controls[1], controls[2], share);
    return between(between(between(controls[0], controls[1], share), middle, share),
                   between(middle, between(controls[2], controls[3], share), share), share);
}

static void see_point(const Band *band, pointf at)
{
    if (fabs(at.y - band->middle) <= band->reach)
        g_array_append_val(band->crossings, at.x);
}

static void see_arrow(const Band *band, const splines *arrow)
{
    for (size_t i = 0; arrow && i < (size_t)arrow->size; i++) {
        const bezier *path = &arrow->list[i];
        for (size_t first = 0; first + 3 < (size_t)path->size; first += 3)
            for (int step = 0; step <= POINTS_PER_CURVE; step++)
                see_point(band, on_curve(&path->list[first], (double)step / POINTS_PER_CURVE));
    }
}

static guint count_crossings(const Band *band, double centre, double width)
{
    guint count = 0;
    for (guint i = 0; i < band->crossings->len; i++)
        count +=
            fabs(g_array_index(band->crossings, double, i) - centre) < width / 2 + CLEARANCE_PT;
    return count;
}

void frame_label_avoid_arrows(Agraph_t *graph, Agraph_t *cluster)
{
    textlabel_t *label = GD_label(cluster);
    if (!label)
        return;
    g_autoptr(GArray) crossings = g_array_new(false, false, sizeof(double));
    const Band band = {label->pos.y, label->dimen.y / 2 + CLEARANCE_PT, crossings};
    for (Agnode_t *node = agfstnode(graph); node; node = agnxtnode(graph, node))
        for (Agedge_t *edge = agfstout(graph, node); edge; edge = agnxtout(graph, edge))
            see_arrow(&band, ED_spl(edge));

    const double width = label->dimen.x, left = label->pos.x;
    const double room = GD_bb(cluster).UR.x - INSET_PT - width / 2 - left;
    const int places = (int)fmin(room / STEP_PT, MAX_PLACES);
    guint fewest = count_crossings(&band, left, width);
    for (int place = 1; place <= places && fewest > 0; place++) {
        const double centre = left + room * place / places;
        const guint count = count_crossings(&band, centre, width);
        if (count < fewest) {
            fewest = count;
            label->pos.x = centre;
        }
    }
}
