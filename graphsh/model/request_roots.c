#include "graphsh/model/request_roots.h"

RequestRoots *request_roots_new(const char *pattern, Bitset *invocations)
{
    RequestRoots *roots = g_rc_box_new(RequestRoots);
    *roots = (RequestRoots){g_strdup(pattern), invocations};
    return roots;
}

RequestRoots *request_roots_ref(RequestRoots *roots)
{
    return roots ? g_rc_box_acquire(roots) : NULL;
}

static void clear_roots(void *data)
{
    RequestRoots *roots = data;
    g_free(roots->pattern);
    g_free(roots->invocations);
}

void request_roots_unref(RequestRoots *roots)
{
    if (roots)
        g_rc_box_release_full(roots, clear_roots);
}
