/* What stands above the lanes: the title, and for a request where its time went. */
#pragma once

#include "viz/chart.h"
#include "viz/drawing.h"

/* The width that it would like. */
int chart_head_width(const Chart *chart);
/* Returns the top of what follows. */
int chart_head_draw(Drawing *drawing, const Chart *chart, int width);
