/* What tells each shape of request from the others. */
#pragma once

#include "graphsh/requests/requests.h"

/* By ShapeId: of the named functions that the server's calls for its typical request were made
 * from, the one that the fewest requests share, the first of equals. NO_ID if all share each. */
TreeFunctionId *hallmarks_find(const CallTree *tree, const Requests *requests);
