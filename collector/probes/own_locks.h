/* Asks for probes in a program's own lock functions. */
#pragma once

#include "collector/capture/probe_table.h"
#include "collector/probes/probe_request.h"
#include "collector/symbols/binary.h"

ProbeRequester own_locks_request;

/* If the request is one of those, completes `probed` from it and from the function's module. It may
 * read much of the module, so do not hold the recording's lock. */
void own_locks_describe(ProbedFunction *probed, const ProbeRequest *request, Binary *binary);
