#include "graphsh/causes/waits.h"

#include <errno.h>

bool wait_timed_out(const CallTree *tree, InvocationId id)
{
    TreeCall call = tree_call(tree, id);
    if (call.role == ROLE_POLL)
        return call.result == 0 && call.end_ns - call.start_ns >= SHORTEST_WAIT_NS;
    return role_is_wait(call.role) && call.result == -ETIMEDOUT;
}
