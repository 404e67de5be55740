/* The jobs that workers do for the requests of one connection that were read together. One entry in
 * a queue may stand for them all, so its order says little. But a job locks the mutexes of its own
 * connection, which no other connection's reads and writes do. */
#pragma once

#include "graphsh/requests/segment_label.h"

/* Shares each such job, and the connection's work between its reads and writes, among the requests
 * that the connection had open. */
void batch_jobs_share(Labelling *labelling, const Evidence *evidence, const Segments *segments);
