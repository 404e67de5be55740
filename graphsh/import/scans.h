/* Loads a scan beside traces, and tells which of their modules it is of. */
#pragma once

#include "graphsh/import/stream.h"
#include "graphsh/model/tree.h"
#include "trace/scan.h"

Scan *scans_read(Stream *stream, GError **error);

/* The scan's module that is the same build, or NO_ID. */
uint32_t scans_find_module(const Scan *scan, const TraceModule *module);

/* Fails if the tree's traces have only another build of the scanned program. */
bool scans_check_builds(const Scan *scan, const CallTree *tree, GPtrArray *warnings,
                        GError **error);
