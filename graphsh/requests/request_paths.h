/* The way that a request took through its server, in forms that can be compared. Waits are left
 * out, and so is what came before its read, since both depend on the load. */
#pragma once

#include "graphsh/requests/requests.h"

typedef struct PathReader PathReader;

PathReader *path_reader_new(Context *context);
void path_reader_free(PathReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathReader, path_reader_free)

typedef struct {
    /* Of its program, its operation, its number of threads and the functions from which it acted on
     * anything outside the process. Traces of one program give the same hash for the same. */
    uint64_t outline;
    uint64_t stacks; /* of the set of all its stacks, which differs from trace to trace */
} PathHashes;

/* By request, for g_free(). */
PathHashes *path_reader_hash_all(const PathReader *reader);

/* The TreeFunctionIds on its stacks: each once, and callers first. The caller frees the array. */
GArray *path_reader_list_functions(PathReader *reader, RequestId id);
