/* What a trace says that each invocation was caused by. doc/requests.md has the rules. Finding them
 * all takes linear time, and 6 bytes an invocation. */
#pragma once

#include "graphsh/causes/channels.h"
#include "graphsh/objects/objects.h"

typedef struct Causes Causes;

typedef enum {
    CAUSE_NONE,
    CAUSE_CREATE,  /* pthread_create -> the new thread's outermost invocation */
    CAUSE_EXIT,    /* pthread_exit, or else the outermost invocation -> the join or wait for it */
    CAUSE_FORK,    /* fork, spawn or exec -> the new image's outermost invocation */
    CAUSE_SIGNAL,  /* signal or broadcast -> the condition wait that it ended */
    CAUSE_POST,    /* post -> the semaphore wait that took it */
    CAUSE_FUTEX,   /* wake -> wait */
    CAUSE_UNLOCK,  /* unlock or condition wait -> the lock that waited for it */
    CAUSE_MESSAGE, /* write -> the read whose first byte it wrote */
} CauseKind;

/* A wait begins before what ends it, so a cause may have a higher id than its effect. */
typedef struct {
    InvocationId cause; /* NO_ID with CAUSE_NONE */
    CauseKind kind;
    bool inferred;
    Doubt doubt; /* why it is inferred */
} Cause;

const Causes *context_causes(Context *context);

/* Whether the input that this invocation came from records causes at all. */
bool causes_are_recorded(const Causes *causes, InvocationId id);
/* Takes constant time. */
Cause causes_find(const Causes *causes, InvocationId effect);

const char *cause_kind_name(CauseKind kind);
