/* What the user has asked to record. */
#pragma once

#include "collector/symbols/debug_search.h"

#include <glib.h>
#include <stdint.h>

enum { MAX_ALLOWED_USERS = 256 };

/* The running processes to attach to. */
typedef struct {
    GArray *pids;         /* pid_t */
    GArray *ports;        /* uint16_t */
    GStrv units, cgroups; /* NULL if there are none */
} TargetOptions;

typedef struct {
    const char *output;
    bool has_output;      /* it was given, and is not the default */
    uint32_t groups;      /* Group bits */
    uint32_t sample_hz;   /* 0 for no sampling */
    uint64_t max_bytes;   /* 0 for no limit */
    double duration_s;    /* likewise */
    double last_s;        /* likewise */
    const char *start_at; /* or NULL */
    TargetOptions target;
    /* explain's. */
    const char *page;         /* or NULL */
    uint64_t enough_requests; /* 0 if it was not given */
    bool wants_slowest;
    bool is_for_latency;       /* so the fastest way is worth more than every lock */
    bool samples_are_optional; /* the user did not ask for them */
    /* replay's and confirm's. */
    const char *input;        /* the trace to follow */
    const char *chosen_locks; /* a file, or NULL */
    double patience_s;        /* 0 if it was not given */
    uint64_t runs;            /* likewise */
    bool keeps_going;
    /* The daemon's. */
    const char *socket, *folder;
    uid_t allowed_users[MAX_ALLOWED_USERS];
    size_t allowed_count;
    bool stopped, advertises;
    double lease_s; /* 0 if it was not given */

    GStrv at, at_types;        /* NULL if there are none */
    GPtrArray *lock_functions; /* LockFunction: the user's, and then the defaults */
    bool without_default_locks;
    DebugSearch *debug;
    bool verify_stacks, shows_interpreter;
    bool from_outside;
    bool keeps_paths, without_protocols;
    bool help;
    char **operands; /* what follows the options; ends with NULL */
} RecordOptions;
