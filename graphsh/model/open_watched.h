/* For the builder: a thread's probed calls that are on its open path. */
#pragma once

#include "graphsh/model/open_path.h"
#include "graphsh/model/stack_evidence.h"

typedef struct {
    InvocationId invocation;
    uint32_t depth; /* of its frame */
    uint32_t flags; /* CallFlags */
    bool is_cut;
    uint64_t end_ns; /* UINT64_MAX if nothing showed it to be over */
} OpenWatched;

/* `open` is of OpenWatched, outermost first. Adds the call that the evidence has just begun. */
void open_watched_add(GArray *open, InvocationId id, const StackFrame *frame,
                      const Evidence *evidence);

/* Takes the calls that are over by `now_ns` off the paths. */
void open_watched_close(GArray *open, OpenPath *whole, OpenPath *cut, uint64_t now_ns);

/* A new stack continues only `kept` frames. Forgets the calls that it has left, but for those that
 * began before invocation `floor`. Returns the call that jumped to its first new frame, or NO_ID.
 */
InvocationId open_watched_leave(GArray *open, CallTree *tree, const Evidence *evidence,
                                uint32_t kept, bool is_cut, InvocationId floor);
