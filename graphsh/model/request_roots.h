/* The invocations that the user has made requests. Once made they do not change, and are shared. */
#pragma once

#include "graphsh/model/bitset.h"

typedef struct {
    char *pattern; /* that chose them, as typed */
    Bitset *invocations;
} RequestRoots;

/* Takes the set over. */
RequestRoots *request_roots_new(const char *pattern, Bitset *invocations);
/* Both take NULL too. */
RequestRoots *request_roots_ref(RequestRoots *roots);
void request_roots_unref(RequestRoots *roots);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RequestRoots, request_roots_unref)
