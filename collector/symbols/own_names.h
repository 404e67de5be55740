/* Tells a function's own __func__ from that of a function that was inlined into it. */
#pragma once

#include "collector/symbols/contents.h"

typedef struct {
    const char *name; /* as shown, or NULL if the function holds none that is particular to it */
    bool is_certain;  /* otherwise it may be an inlined callee's, or lack its class */
} OwnName;

typedef struct OwnNames OwnNames;

/* It borrows its arguments. */
OwnNames *own_names_new(Binary *binary, const Literals *literals, Contents *contents);
void own_names_free(OwnNames *names);

/* The name is borrowed until own_names_free(). */
OwnName own_names_find(OwnNames *names, uint64_t start);
