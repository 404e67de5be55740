/* What asks for probes of the other kinds than --at gives: options, and defaults. */
#pragma once

#include "collector/probes/probe_request.h"

/* A function has one probe: that of the first request that matches it, and a plain one only if none
 * does. These kinds never fall back to breakpoints; where one cannot be set, the trace has a note.
 */
GArray *probe_requests_list(const RecordOptions *options);
