/* A recording's requests for the HTML page, in a size that does not depend on their number.
 * viz/page/profile.js defines the fields. */
#pragma once

#include "graphsh/model/context.h"
#include "graphsh/model/graph.h"
#include "graphsh/requests/request.h"

#include <jansson.h>

/* If the graph has the end of any request, adds "requests" to a view, and the sequence views of a
 * few typical and slow ones as "views". */
void page_add_requests(json_t *view, Context *context, const Graph *graph);

/* The same for all requests. One, whose sequence view is given, comes first. */
void page_add_requests_around(json_t *view, Context *context, RequestId id, json_t *sequence);
