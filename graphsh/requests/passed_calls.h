/* Gives requests the watched calls that the passes left out, by where they lie in the call tree. */
#pragma once

#include "graphsh/requests/request_work.h"

/* Of CallRange, in ThreadCalls.passed. */
RequestLists passed_calls_assign(const Evidence *evidence, const RequestLists *ranges);
