#include "graphsh/causes/waits.h"

#include <errno.h>

bool wait_timed_out(const CallTree *tree, InvocationId id)
{
    /* A poll's timeout is in milliseconds, so a quicker one only looked. */
    enum { SHORTEST_TIMEOUT_NS = 1000000 };
    TreeCall call = tree_call(tree, id);
    if (call.role == ROLE_POLL)
        return call.result == 0 && call.end_ns - call.start_ns >= SHORTEST_TIMEOUT_NS;
    return role_is_wait(call.role) && call.result == -ETIMEDOUT;
}
