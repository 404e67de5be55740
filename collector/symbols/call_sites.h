/* Reads the callee from a site's call instruction. */
#pragma once

#include "collector/symbols/binary.h"

typedef struct CallSites CallSites;

/* `binary` must outlive it. */
CallSites *call_sites_new(Binary *binary);
void call_sites_free(CallSites *sites);

/* At most one is set: neither for a call through a pointer that the program could change. */
typedef struct {
    uint64_t address;   /* of a function in the same module */
    const char *symbol; /* for the loader to look up */
} CallTarget;

CallTarget call_sites_target(CallSites *sites, const CodePlace *place);
