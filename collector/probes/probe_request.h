/* What an option or a default asks to have probed. */
#pragma once

#include "collector/capture/options.h"
#include "preload/probe_kinds.h"

typedef struct ProbeRequest {
    const char *pattern; /* as --at takes it. Strings must last as long as the options. */
    ProbeKind kind;
    /* NULL if the user gave the pattern, which then chooses as --at does. For a default, the
     * pattern is tried only on the module's own symbols that have this text in their mangled name,
     * so that no debug file is read and no other name is demangled. */
    const char *symbol_part;
    const void *data; /* the requester's own */
    /* Or NULL. It is the request for the module's functions to which this one leaves by a tail
     * jump, and at whose returns it has its result. */
    const struct ProbeRequest *tail_callees;
    bool
        is_silent; /* its kind has no events, so its functions need no names unless --at has them */
} ProbeRequest;

/* Appends ProbeRequest to `requests`. Each such function is listed in probe_requests.c. */
typedef void ProbeRequester(const RecordOptions *options, GArray *requests);
