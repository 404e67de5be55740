/* dot does not route edges around a cluster's label, so the label is moved instead. */
#pragma once

#include <graphviz/gvc.h>

/* Slides a cluster's label along its top, to the place furthest left that the fewest arrows cross.
 * The graph is laid out. */
void frame_label_avoid_arrows(Agraph_t *graph, Agraph_t *cluster);
