/* The largest changes between two profiles, as an outline of their call paths. */
#pragma once

#include "graphsh/profile/diff.h"
#include "graphsh/view/picture.h"

/* Each takes up to seven boxes. */
enum { DIFF_VIEW_DEFAULT_CHANGES = 12, DIFF_VIEW_MAX_CHANGES = VIEW_MAX_BOXES / 7 };

/* Draws those that diff_show() marked, at most DIFF_VIEW_MAX_CHANGES. `summary` goes on top. */
json_t *diff_view_build(const Diff *diff, const char *title, const char *summary);
