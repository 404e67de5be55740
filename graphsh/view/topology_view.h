/* The topology view of maps that are measured already. */
#pragma once

#include "graphsh/topology/growth.h"

#include <jansson.h>

json_t *topology_view_build(const Map *map, const char *title);
/* Has formulas for figures and, unless `at` is NULL, their values there. */
json_t *topology_view_build_growth(const Growth *growth, const uint64_t *at, const char *title);
