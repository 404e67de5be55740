/* The paths from some functions to the boundaries that they can reach. */
#pragma once

#include "graphsh/reach/reach.h"

#include <jansson.h>

json_t *reach_view_build(const StaticGraph *graph, const Reach *reach, const char *title);
