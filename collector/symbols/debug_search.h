/* The user's options for debug information. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    GStrv folders;       /* searched before the system's; NULL if there are none */
    const char *sysroot; /* stands for the traced program's "/"; or NULL */
    bool without_inlined;
    struct Downloads *downloads; /* asked last; NULL in a recording, which never waits for one */
} DebugSearch;
