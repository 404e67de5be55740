/* A function's hint: that of its trace, or else the one operation that it serves. */
#pragma once

#include "graphsh/model/context.h"

/* The text lasts as long as the tree. It may have to find the requests. */
Hint function_hint(Context *context, TreeFunctionId function);
