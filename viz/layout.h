/* Each layout adds a drawing's arrows and leaves it laid out. */
#pragma once

#include "viz/drawing.h"

/* A forest, one box a row, indented under its parent, in as many columns as fit a page best. */
bool layout_outline(Drawing *drawing, GError **error);

/* Any graph, in layers, downward or rightward as fits a page best. */
bool layout_network(Drawing *drawing, GError **error);

/* Lanes of steps in the rows that the view gives, at most 1,200 points wide. */
bool layout_sequence(Drawing *drawing, GError **error);
