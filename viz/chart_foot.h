#pragma once

#include "viz/chart.h"
#include "viz/drawing.h"

/* The least width that the foot needs. */
int chart_foot_width(const Chart *chart);

/* Draws the table of locks, the legend and the notes from `top` down. */
void chart_foot_draw(Drawing *drawing, const Chart *chart, int top, int width);
