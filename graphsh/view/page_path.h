/* A request's critical path as rows for the HTML page. */
#pragma once

#include "graphsh/model/context.h"
#include "graphsh/requests/request.h"

#include <jansson.h>

/* In order, and without a gap. Brief steps that follow each other are one row, so there are at
 * most about a hundred. */
json_t *page_path_list(Context *context, RequestId id);
