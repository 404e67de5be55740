/* The colours and lines of a picture. Nothing is told apart by colour alone. */
#pragma once

#include "viz/view.h"

/* The fallbacks are narrower, so text stays in its box where an SVG's reader lacks the first. */
#define FONT_NAME "DejaVu Sans,Helvetica,Arial,sans-serif"
#define FIXED_FONT_NAME "DejaVu Sans Mono,Menlo,Liberation Mono,Courier New,monospace"
#define INK "#1a1a1a"
#define FAINT_INK "#5c6470"
#define COUNT_INK "#7a1fa2"
#define RULE_INK "#b9c0ca"
#define GUIDE_INK "#d3d8df"
#define CRITICAL_INK "#f5b400"
#define PALE_FILL "#eceff3"
#define SHARED_FILL "#e6e6ef"
#define HEADING_FILL "#2d3643"
#define FAINT_FONT "COLOR=\"" FAINT_INK "\" POINT-SIZE=\"9\""

typedef struct {
    char fill[8], border[8];
} GroupColours;

GroupColours style_of_group(int group);
/* Orange above 0 and blue below, which the colour-blind tell apart; deepest at 1 and -1. */
GroupColours style_of_heat(double heat);
/* Dark enough for text, and for white text on it. Grey for a negative index. */
const char *style_of_lock(int lock);
/* Likewise for a state of the critical path. Grey for an unknown one. */
const char *style_of_state(const char *name);

typedef struct {
    const char *colour, *dashes, *width, *head;
    const char *sample; /* the same arrow as text, for the legend */
} ArrowStyle;

const ArrowStyle *style_of_arrow(LineStyle style);
